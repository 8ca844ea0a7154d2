if(NOT TARGET sched_parts)
  add_test(NAME sched/all
           COMMAND sh -c "echo 'skipped: this build has no jansson, no librdmacm or no zlib'; exit 77")
  set_tests_properties(sched/all PROPERTIES SKIP_RETURN_CODE 77)
  return()
endif()

# test_NAME.c is the test sched/NAME. Any other NAME.c is a program for the scripts to run.
add_custom_target(sched_programs)
file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.c)
foreach(source ${sources})
  string(REGEX REPLACE "^(test_)?(.*)\\.c$" "\\2" name ${source})
  add_executable(sched_${name} ${source})
  target_link_libraries(sched_${name} PRIVATE sched_parts test_support)
  set_target_properties(sched_${name} PROPERTIES
                        RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  if(source MATCHES "^test_")
    add_test(NAME sched/${name} COMMAND sched_${name})
    set_tests_properties(sched/${name} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 120)
  else()
    add_dependencies(sched_programs sched_${name})
  endif()
endforeach()

file(GLOB scripts CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.sh slow/*.sh)
foreach(script ${scripts})
  string(REGEX REPLACE "\\.sh$" "" script ${script})
  if(script MATCHES "^slow/")
    add_script_tests(sched ${script} slow)
  else()
    add_script_tests(sched ${script})
  endif()
endforeach()

add_subdirectory(policy)

add_library(sched_brake MODULE guest/brake.c)
target_link_libraries(sched_brake PRIVATE ${CMAKE_DL_LIBS})
set_target_properties(sched_brake PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
