# The backends on Debian's own kernel, which lacks calls that newer ones offer them.

function(add_guest_test name backend seconds)
  add_test(NAME guest.${name} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/run-in-guest ${ARGN})
  set(environment GUEST_CACHE=${CMAKE_CURRENT_BINARY_DIR}/cache GUEST_TIMEOUT=${seconds}
                  ANYVERBS_BACKEND=${backend} TEST_TIME_SCALE=10)
  math(EXPR with_download "${seconds} + 300")
  set_tests_properties(guest.${name} PROPERTIES ENVIRONMENT "${environment}" LABELS "guest;slow"
                       SKIP_RETURN_CODE 77 TIMEOUT ${with_download} RUN_SERIAL ON)
endfunction()

add_guest_test(pingpong raw 300 ${CMAKE_CURRENT_SOURCE_DIR}/pingpong.sh
               $<TARGET_FILE:anyverbs_cli> raw)
add_guest_test(mapping raw 300 $<TARGET_FILE:abi_mapping>)

if(can_build_sched AND NOT ANYVERBS_SANITIZE)
  add_guest_test(checkpoint auto 900 --criu ${CMAKE_CURRENT_SOURCE_DIR}/three-hosts
                 $<TARGET_FILE:sched_ghosts>)
  add_guest_test(migration auto 1200 --criu bash ${PROJECT_SOURCE_DIR}/tests/cli/harness.sh
                 ${PROJECT_BINARY_DIR} ../sched/guest/migration all)
endif()

# The subjects in which the kernel has a part. Emulation is too slow for all of them.
function(add_guest_scenarios backend)
  list(TRANSFORM ARGN REPLACE "(.+)" "$<TARGET_FILE:\\1>" OUTPUT_VARIABLE programs)
  add_guest_test(${backend} ${backend} 1800 ${CMAKE_CURRENT_SOURCE_DIR}/each.sh ${programs})
endfunction()

set(anywhere behaviour_transfers behaviour_landing behaviour_local_errors behaviour_peer_exit)
add_guest_scenarios(raw ${anywhere} behaviour_bad_link wire_fragment_order wire_framing)
add_guest_scenarios(udp ${anywhere} behaviour_bad_link wire_framing)
add_guest_scenarios(shm ${anywhere} behaviour_deregistration behaviour_fork)

# The behaviour tests' objects, linked a second time: with the system's libibverbs in place of ours.
find_library(SYSTEM_IBVERBS_LIBRARY ibverbs)
if(NOT SYSTEM_IBVERBS_LIBRARY)
  return()
endif()
add_library(test_system_verbs OBJECT soft-roce/runner.c)
target_link_libraries(test_system_verbs PUBLIC test_support ${SYSTEM_IBVERBS_LIBRARY})
add_custom_target(soft_roce_programs)
get_property(behaviour_programs DIRECTORY ../behaviour PROPERTY BUILDSYSTEM_TARGETS)
foreach(program IN LISTS behaviour_programs)
  string(REPLACE behaviour_ "" subject ${program})
  add_executable(system_${subject} $<TARGET_OBJECTS:${program}> $<TARGET_OBJECTS:test_verbs>)
  target_link_libraries(system_${subject} PRIVATE test_system_verbs)
  set_target_properties(system_${subject} PROPERTIES OUTPUT_NAME ${subject}
                        RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/system)
  add_dependencies(soft_roce_programs system_${subject})
endforeach()

add_test(NAME guest.soft_roce COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/soft-roce/compare.py
                                      ${CMAKE_CURRENT_BINARY_DIR}/system)
set_tests_properties(guest.soft_roce PROPERTIES
                     ENVIRONMENT GUEST_CACHE=${CMAKE_CURRENT_BINARY_DIR}/cache
                     LABELS "guest;slow" SKIP_RETURN_CODE 77 TIMEOUT 1800 RUN_SERIAL ON)
