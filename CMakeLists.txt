cmake_minimum_required(VERSION 3.16)
project(anyverbs VERSION 0.1.0 LANGUAGES C
        DESCRIPTION "RDMA programs on machines with no RDMA hardware")

# Inside another project, the build type, the tests and CPack are that project's.
string(COMPARE EQUAL "${PROJECT_SOURCE_DIR}" "${CMAKE_SOURCE_DIR}" anyverbs_is_top_level)

option(ANYVERBS_TESTS "Build the tests, if cmocka is installed" ${anyverbs_is_top_level})
option(ANYVERBS_WERROR "Treat compiler warnings as errors" OFF)
option(ANYVERBS_LTO "Optimise the shared library across files, if the compiler can" ON)
set(ANYVERBS_SANITIZE "" CACHE STRING "Sanitizers to build with: address,undefined or thread")

if(anyverbs_is_top_level AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_EXTENSIONS ON)
set(CMAKE_C_VISIBILITY_PRESET default) # the version scripts choose what is exported
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

# The build tree has the shape of an installed prefix, so both are usable in the same way.
# That shape is fixed, because the command finds the libraries from its own place.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(CMAKE_ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(CMAKE_INSTALL_BINDIR bin)
set(CMAKE_INSTALL_LIBDIR lib)
set(CMAKE_INSTALL_INCLUDEDIR include)

include(cmake/Dependencies.cmake)
include(cmake/Programs.cmake)

add_compile_definitions(_GNU_SOURCE ANYVERBS_VERSION="${PROJECT_VERSION}")
add_compile_options(-Wall -Wextra $<$<BOOL:${ANYVERBS_WERROR}>:-Werror>)
if(ANYVERBS_SANITIZE)
  add_compile_options(-fsanitize=${ANYVERBS_SANITIZE} -fno-sanitize-recover=all
                      -fno-omit-frame-pointer -UNDEBUG)
  add_link_options(-fsanitize=${ANYVERBS_SANITIZE})
endif()

add_subdirectory(src)
add_subdirectory(bench)
include(cmake/Packaging.cmake)

if(ANYVERBS_TESTS AND CMOCKA_LIBRARY AND CMOCKA_INCLUDE_DIR)
  enable_testing()
  add_subdirectory(tests)
elseif(ANYVERBS_TESTS)
  message(STATUS "The tests are left out: cmocka is missing (Debian: libcmocka-dev)")
endif()
