# Somebody else's project, which fetches anyverbs from the git URL in ANYVERBS_URL.
cmake_minimum_required(VERSION 3.16)
project(parent LANGUAGES C)

set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_C_EXTENSIONS OFF)

include(FetchContent)
FetchContent_Declare(anyverbs GIT_REPOSITORY ${ANYVERBS_URL} GIT_TAG ${ANYVERBS_COMMIT})
FetchContent_MakeAvailable(anyverbs)

if(CMAKE_BUILD_TYPE OR TARGET cli_settings OR EXISTS ${PROJECT_BINARY_DIR}/CPackConfig.cmake)
  message(FATAL_ERROR "anyverbs has set the build type, or added its tests or its package")
endif()

add_executable(open_hca ../../cli/consumer/open_hca.c)
target_link_libraries(open_hca PRIVATE anyverbs::vapi)

add_executable(describe ../../cli/consumer/describe.c)
target_link_libraries(describe PRIVATE anyverbs::anyverbs)

add_executable(move_data ../../cli/programs/move_data.c)
target_link_libraries(move_data PRIVATE ibverbs)

enable_testing()
add_test(NAME open_hca COMMAND open_hca)
add_test(NAME describe COMMAND describe)
add_test(NAME move_data COMMAND anyverbs::cli run -- $<TARGET_FILE:move_data>)
