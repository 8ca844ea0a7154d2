cmake_minimum_required(VERSION 3.16)
project(anyverbs VERSION 0.1.0 LANGUAGES C
        DESCRIPTION "RDMA programs on machines with no RDMA hardware")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

# The build tree has the shape of an installed prefix, so both are usable in the same way.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(CMAKE_ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

find_package(Threads REQUIRED)
add_compile_definitions(_GNU_SOURCE ANYVERBS_VERSION="${PROJECT_VERSION}")
add_compile_options(-Wall -Wextra)

add_subdirectory(src)

enable_testing()
add_subdirectory(tests)
