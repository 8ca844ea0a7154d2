foreach(unit weight place)
  add_executable(cosched_${unit} ${unit}.c)
  target_link_libraries(cosched_${unit} PRIVATE cosched_parts ${CMOCKA_LIBRARY})
  add_test(NAME cosched/${unit} COMMAND cosched_${unit})
endforeach()

add_executable(cosched_talker talker.c)
target_link_libraries(cosched_talker PRIVATE ${IBVERBS_LIBRARY} Threads::Threads)

foreach(script boost leaving rights)
  add_script_tests(cosched ${script})
endforeach()

add_test(NAME cosched/guest COMMAND ${PROJECT_SOURCE_DIR}/tests/guest/run-in-guest
         ${CMAKE_CURRENT_SOURCE_DIR}/on_v2.sh ${PROJECT_BINARY_DIR} "${ANYVERBS_SANITIZE}")
set(environment GUEST_CACHE=${PROJECT_BINARY_DIR}/tests/guest/cache GUEST_TIMEOUT=1200
                TEST_TIME_SCALE=10)
set_tests_properties(cosched/guest PROPERTIES ENVIRONMENT "${environment}" LABELS "guest;slow"
                     SKIP_RETURN_CODE 77 TIMEOUT 1500 RUN_SERIAL ON)
