# `cpack` in the build folder makes a Debian package.
#
# The package holds an ordinary prefix in /usr/lib/anyverbs, and links to it from the usual places.
# With /usr as the prefix, `anyverbs run` would put all of /usr/lib in LD_LIBRARY_PATH, ahead of
# each program's own RUNPATH, and our <vapi/vapi.h> would take the place of VPP's.

set(CPACK_GENERATOR DEB)
set(CPACK_SOURCE_GENERATOR TGZ)
set(CPACK_SOURCE_IGNORE_FILES "/\\.git(/|$)" "/\\.cache/" "/__pycache__/")
foreach(folder "${PROJECT_BINARY_DIR}/" "${PROJECT_SOURCE_DIR}/build")
  string(REGEX REPLACE "[][.+*?^$()|\\]" "\\\\\\0" pattern "${folder}")
  list(APPEND CPACK_SOURCE_IGNORE_FILES "^${pattern}")
endforeach()
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_VENDOR "The anyverbs authors")
set(CPACK_PACKAGE_CONTACT "${CPACK_PACKAGE_VENDOR}" CACHE STRING
    "The package's maintainer, as NAME <ADDRESS>")
set(CPACK_RESOURCE_FILE_LICENSE ${PROJECT_SOURCE_DIR}/LICENSE)
set(CPACK_PROJECT_CONFIG_FILE ${CMAKE_CURRENT_SOURCE_DIR}/at_cpack_time.cmake)

set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_COMPRESSION_TYPE xz)
set(CPACK_DEBIAN_PACKAGE_SECTION net)
file(COPY triggers DESTINATION . FILE_PERMISSIONS OWNER_READ OWNER_WRITE GROUP_READ WORLD_READ)
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${CMAKE_CURRENT_BINARY_DIR}/triggers)
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
"anyverbs runs libibverbs and librdmacm programs unchanged, and legacy Mellanox
VAPI programs after a recompile, with no adapter, kernel module or root. It
carries their traffic in shared memory, UDP, TCP, Ethernet frames or RoCEv2.

This package has the command, the libraries and their headers.")

# dpkg-shlibdeps can't see what dlopen loads. Debian names a library's package after its soname,
# and added "t64" to some of them when time_t grew.
function(packages_of_sonames result)
  set(choices)
  foreach(soname ${ARGN})
    string(REPLACE ".so." "" package ${soname})
    if(package MATCHES "^lib(pcap0.8|dw1|rdmacm1)$")
      set(package "${package}t64 | ${package}")
    endif()
    list(APPEND choices "${package}")
  endforeach()
  list(JOIN choices ", " field)
  set(${result} "${field}" PARENT_SCOPE)
endfunction()

# Options fail without these.
packages_of_sonames(CPACK_DEBIAN_PACKAGE_DEPENDS ${PCAP_SONAME} ${SODIUM_SONAME})
# For a machine with no dpkg-shlibdeps.
if(TARGET anyverbs_report)
  find_soname(JANSSON_SONAME ${JANSSON_LIBRARY} libjansson.so.4)
  # The linker's name for ncurses is a script, which has no soname to read.
  list(APPEND linked_sonames ${JANSSON_SONAME} libncursesw.so.6 libtinfo.so.6)
endif()
if(TARGET anyverbs_place)
  find_soname(JANSSON_SONAME ${JANSSON_LIBRARY} libjansson.so.4)
  find_soname(SCOTCH_SONAME ${SCOTCH_LIBRARY} libscotch-7.0.so)
  list(APPEND linked_sonames ${JANSSON_SONAME} ${SCOTCH_SONAME})
endif()
if(TARGET anyverbs_sched)
  find_soname(JANSSON_SONAME ${JANSSON_LIBRARY} libjansson.so.4)
  list(APPEND linked_sonames ${JANSSON_SONAME} librdmacm.so.1)
endif()
if(linked_sonames)
  list(REMOVE_DUPLICATES linked_sonames)
  packages_of_sonames(CPACK_ANYVERBS_LINKED_PACKAGES ${linked_sonames})
endif()
# For real adapters, the checker's line numbers, and a faster checksum on the roce backend.
packages_of_sonames(CPACK_DEBIAN_PACKAGE_RECOMMENDS
                    libibverbs.so.1 librdmacm.so.1 libdw.so.1 libdeflate.so.0)
string(APPEND CPACK_DEBIAN_PACKAGE_RECOMMENDS ", ibverbs-providers, ibverbs-utils, iproute2")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS
    "libibverbs-dev, perftest, ethtool, nftables, gnuplot-nox, ucx-utils, libfabric-bin")

set(system_libraries lib)
set(way_to_prefix ../anyverbs)
if(CMAKE_LIBRARY_ARCHITECTURE)
  set(system_libraries lib/${CMAKE_LIBRARY_ARCHITECTURE})
  set(way_to_prefix ../../anyverbs)
endif()
foreach(package anyverbs vapi)
  configure_file(${PROJECT_SOURCE_DIR}/cmake/${package}.pc.in ${package}.pc @ONLY)
endforeach()
configure_file(arrange.cmake.in arrange.cmake @ONLY)
install(SCRIPT ${CMAKE_CURRENT_BINARY_DIR}/arrange.cmake COMPONENT debian EXCLUDE_FROM_ALL)

set(CPACK_MONOLITHIC_INSTALL ON)
set(CPACK_ANYVERBS_BUILD ${PROJECT_BINARY_DIR})
include(CPack)
