# cpack reads this once for each generator. The others pack the prefix as it is.

if(NOT CPACK_GENERATOR STREQUAL DEB)
  return()
endif()

set(CPACK_PACKAGING_INSTALL_PREFIX /usr/lib/anyverbs)
list(APPEND CPACK_INSTALL_CMAKE_PROJECTS ${CPACK_ANYVERBS_BUILD} anyverbs debian /)

find_program(shlibdeps_program dpkg-shlibdeps)
find_program(file_program file)
if(shlibdeps_program AND file_program)
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
else()
  if(CPACK_ANYVERBS_LINKED_PACKAGES)
    string(APPEND CPACK_DEBIAN_PACKAGE_DEPENDS ", ${CPACK_ANYVERBS_LINKED_PACKAGES}")
  endif()
  # This machine's release of libc is enough.
  execute_process(COMMAND getconf GNU_LIBC_VERSION OUTPUT_VARIABLE libc)
  if(NOT libc MATCHES "glibc ([0-9.]+)")
    message(FATAL_ERROR "Can't tell which libc the package needs. Install dpkg-dev and file.")
  endif()
  string(PREPEND CPACK_DEBIAN_PACKAGE_DEPENDS "libc6 (>= ${CMAKE_MATCH_1}), ")
endif()
