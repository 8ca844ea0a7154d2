# Somebody else's project, which install.sh builds against an installed prefix.
cmake_minimum_required(VERSION 3.16)
project(consumer LANGUAGES C)

find_package(anyverbs 0.1 REQUIRED)

add_executable(describe describe.c)
target_link_libraries(describe PRIVATE anyverbs::anyverbs)

add_executable(move_data ../programs/move_data.c)
target_link_libraries(move_data PRIVATE anyverbs::anyverbs)

add_executable(open_hca open_hca.c)
target_link_libraries(open_hca PRIVATE anyverbs::vapi)

add_executable(open_hca_static open_hca.c)
target_link_libraries(open_hca_static PRIVATE anyverbs::vapi_static)
