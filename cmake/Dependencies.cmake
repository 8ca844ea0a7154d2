# Finds what the build needs. The library links none of it: we implement libibverbs, and load
# libpcap and libsodium when they are used.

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

find_path(SODIUM_INCLUDE_DIR sodium.h)
find_library(SODIUM_LIBRARY NAMES libsodium.so)
if(NOT SODIUM_INCLUDE_DIR OR NOT SODIUM_LIBRARY)
  message(FATAL_ERROR "libsodium or its header is missing. "
                      "Install libsodium-dev (Debian, Ubuntu) or libsodium-devel (Fedora).")
endif()

# Distributions disagree: libpcap.so.0.8 on Debian, libpcap.so.1 elsewhere.
function(find_soname variable library example)
  if(${variable})
    return()
  endif()
  execute_process(COMMAND ${CMAKE_OBJDUMP} -p ${library} OUTPUT_VARIABLE headers)
  if(NOT headers MATCHES "SONAME +([^ \n]+)")
    message(FATAL_ERROR "Can't read the soname of ${library} with objdump. "
                        "Install binutils, or pass -D${variable}=${example}.")
  endif()
  set(${variable} ${CMAKE_MATCH_1} PARENT_SCOPE)
endfunction()
find_soname(PCAP_SONAME ${PCAP_LIBRARY} libpcap.so.1)
find_soname(SODIUM_SONAME ${SODIUM_LIBRARY} libsodium.so.23)

include_directories(SYSTEM ${IBVERBS_INCLUDE_DIR} ${PCAP_INCLUDE_DIR} ${SODIUM_INCLUDE_DIR})

find_path(NCURSES_INCLUDE_DIR curses.h PATH_SUFFIXES ncursesw)
find_library(NCURSES_LIBRARY ncursesw)
find_library(TINFO_LIBRARY NAMES tinfow tinfo) # where it is not a part of ncursesw
find_path(JANSSON_INCLUDE_DIR jansson.h)
find_library(JANSSON_LIBRARY jansson)
if(NCURSES_INCLUDE_DIR AND NCURSES_LIBRARY AND JANSSON_INCLUDE_DIR AND JANSSON_LIBRARY)
  set(can_build_report ON)
else()
  set(can_build_report OFF)
  message(STATUS "`anyverbs top` and `anyverbs report` are left out: ncurses or jansson is missing "
                 "(Debian: libncurses-dev, libjansson-dev)")
endif()

find_path(SCOTCH_INCLUDE_DIR scotch.h PATH_SUFFIXES scotch)
find_library(SCOTCH_LIBRARY scotch)
find_library(SCOTCH_ERROR_LIBRARY scotcherr)
if(JANSSON_INCLUDE_DIR AND JANSSON_LIBRARY AND SCOTCH_INCLUDE_DIR AND SCOTCH_LIBRARY AND SCOTCH_ERROR_LIBRARY)
  set(can_build_place ON)
else()
  set(can_build_place OFF)
  message(STATUS "`anyverbs graph` and `anyverbs place` are left out: jansson or Scotch is missing "
                 "(Debian: libjansson-dev, libscotch-dev)")
endif()

find_path(RDMACM_INCLUDE_DIR rdma/rdma_cma.h)
find_library(RDMACM_LIBRARY rdmacm)
find_package(ZLIB QUIET)
if(JANSSON_INCLUDE_DIR AND JANSSON_LIBRARY AND RDMACM_INCLUDE_DIR AND RDMACM_LIBRARY AND ZLIB_FOUND)
  set(can_build_sched ON)
else()
  set(can_build_sched OFF)
  message(STATUS "`anyverbs agent` and `anyverbs sched` are left out: jansson, librdmacm or zlib "
                 "is missing (Debian: libjansson-dev, librdmacm-dev, zlib1g-dev)")
endif()

find_path(CMOCKA_INCLUDE_DIR cmocka.h)
find_library(CMOCKA_LIBRARY cmocka)
