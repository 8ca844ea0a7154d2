# Finds what the build needs. Neither libibverbs nor libpcap is linked: we implement the first,
# and the raw backend loads the second when it is used.

set(THREADS_PREFER_PTHREAD_FLAG ON)
find_package(Threads REQUIRED)

find_path(IBVERBS_INCLUDE_DIR infiniband/verbs.h)
if(NOT IBVERBS_INCLUDE_DIR)
  message(FATAL_ERROR "rdma-core's header infiniband/verbs.h is missing. "
                      "Install libibverbs-dev (Debian, Ubuntu) or rdma-core-devel (Fedora).")
endif()

find_path(PCAP_INCLUDE_DIR pcap/pcap.h)
find_library(PCAP_LIBRARY NAMES libpcap.so)
if(NOT PCAP_INCLUDE_DIR OR NOT PCAP_LIBRARY)
  message(FATAL_ERROR "libpcap or its header is missing. "
                      "Install libpcap-dev (Debian, Ubuntu) or libpcap-devel (Fedora).")
endif()

# Distributions disagree: libpcap.so.0.8 on Debian, libpcap.so.1 elsewhere.
if(NOT PCAP_SONAME)
  execute_process(COMMAND ${CMAKE_OBJDUMP} -p ${PCAP_LIBRARY} OUTPUT_VARIABLE pcap_headers)
  if(NOT pcap_headers MATCHES "SONAME +([^ \n]+)")
    message(FATAL_ERROR "Can't read the soname of ${PCAP_LIBRARY} with objdump. "
                        "Install binutils, or pass -DPCAP_SONAME=libpcap.so.1.")
  endif()
  set(PCAP_SONAME ${CMAKE_MATCH_1})
endif()

include_directories(SYSTEM ${IBVERBS_INCLUDE_DIR} ${PCAP_INCLUDE_DIR})

find_path(CMOCKA_INCLUDE_DIR cmocka.h)
find_library(CMOCKA_LIBRARY cmocka)
