add_library(sched_simulator STATIC simulator.c jobs.c workloads.c)
target_link_libraries(sched_simulator PUBLIC sched_parts)
set_target_properties(sched_simulator PROPERTIES ARCHIVE_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

add_executable(sched_simulate simulate.c)
target_link_libraries(sched_simulate PRIVATE sched_simulator)
set_target_properties(sched_simulate PROPERTIES OUTPUT_NAME simulate
                      RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

# The example is built from the page that shows it, against the public header alone.
set(page ${PROJECT_SOURCE_DIR}/docs/policies.md)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${page})
file(READ ${page} text)
string(REGEX MATCH "```c\n([^`]*)" block "${text}")
file(GENERATE OUTPUT example_plugin.c CONTENT "${CMAKE_MATCH_1}")
add_library(example_plugin MODULE ${CMAKE_CURRENT_BINARY_DIR}/example_plugin.c)
foreach(plugin faulty future unloadable)
  add_library(${plugin}_plugin MODULE faulty_plugin.c)
endforeach()
target_compile_definitions(future_plugin PRIVATE BUILT_FOR=99)
target_compile_definitions(unloadable_plugin PRIVATE CRASHES_AT_LOAD)

file(GLOB units CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} test_*.c)
foreach(source ${units})
  string(REGEX REPLACE "^test_(.*)\\.c$" "\\1" unit ${source})
  add_executable(policy_${unit} ${source})
  target_link_libraries(policy_${unit} PRIVATE sched_simulator ${CMOCKA_LIBRARY})
  set_target_properties(policy_${unit} PROPERTIES
                        RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  add_test(NAME sched/policy/${unit} COMMAND policy_${unit})
  set_tests_properties(sched/policy/${unit} PROPERTIES TIMEOUT 120)
endforeach()

target_compile_definitions(policy_config PRIVATE PLUGIN_FOLDER="${CMAKE_CURRENT_BINARY_DIR}")
foreach(plugin example faulty future unloadable)
  target_include_directories(${plugin}_plugin PRIVATE ${PROJECT_SOURCE_DIR}/include)
  set_target_properties(${plugin}_plugin PROPERTIES
                        LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  add_dependencies(policy_config ${plugin}_plugin)
endforeach()

foreach(unit claims config)
  add_test(NAME sched/policy/${unit}_in_full COMMAND policy_${unit} --full)
  set_tests_properties(sched/policy/${unit}_in_full PROPERTIES LABELS slow TIMEOUT 900)
endforeach()
