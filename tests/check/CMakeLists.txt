find_library(IBVERBS_LIBRARY ibverbs REQUIRED)

# Linked with the system's library, as an unmodified program is, and with the device itself.
add_library(check_cases OBJECT cases.c pair.c buffers.c queues.c lives.c processes.c)
add_library(check_registrar SHARED registrar.c)
target_compile_options(check_registrar PRIVATE -fno-optimize-sibling-calls)
target_link_libraries(check_registrar PRIVATE ${IBVERBS_LIBRARY})
target_link_libraries(check_cases PUBLIC test_support check_registrar)
target_compile_options(check_cases PRIVATE -g -O1 -fno-optimize-sibling-calls)
add_library(check_plugin MODULE plugin.c)
target_link_libraries(check_plugin PRIVATE ${IBVERBS_LIBRARY})
target_compile_definitions(check_cases PRIVATE PLUGIN="$<TARGET_FILE:check_plugin>")
add_executable(check_mistakes)
target_link_libraries(check_mistakes PRIVATE check_cases ${IBVERBS_LIBRARY} ${CMAKE_DL_LIBS})
add_executable(check_linked)
target_link_libraries(check_linked PRIVATE check_cases anyverbs ${CMAKE_DL_LIBS})

add_executable(check_ranges ranges_test.c ${PROJECT_SOURCE_DIR}/src/check/ranges.c)
target_include_directories(check_ranges PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(check_ranges PRIVATE test_support)
add_test(NAME check.ranges COMMAND check_ranges)

set_target_properties(check_plugin check_registrar PROPERTIES
                      LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
add_dependencies(check_mistakes anyverbs_cli check_plugin)

add_script_tests(check kinds)
add_script_tests(check manners)
add_script_tests(check limits slow)
if(TARGET anyverbs_view)
  add_script_tests(check stock slow)
endif()
