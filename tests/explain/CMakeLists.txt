add_library(test_log STATIC log.c)
target_link_libraries(test_log PUBLIC test_support)

foreach(subject refused_requests unanswered_requests drops)
  add_scenarios(explain ${subject} BACKENDS shm tcp udp raw roce)
  target_link_libraries(explain_${subject} PRIVATE test_log)
endforeach()

foreach(subject calls levels local_errors)
  add_scenarios(explain ${subject} BACKENDS tcp)
  target_link_libraries(explain_${subject} PRIVATE test_log)
endforeach()
add_test(NAME explain.local_errors.roce COMMAND explain_local_errors)
set_tests_properties(explain.local_errors.roce PROPERTIES
                     ENVIRONMENT ANYVERBS_BACKEND=roce LABELS "explain;roce" SKIP_RETURN_CODE 77)

add_scenarios(explain vapi BACKENDS tcp)
target_link_libraries(explain_vapi PRIVATE test_log test_vapi)

if(TARGET test_cm)
  add_scenarios(explain cm BACKENDS auto)
  # After libanyverbs, as under LD_PRELOAD.
  target_link_libraries(explain_cm PRIVATE test_log test_cm anyverbs ${RDMACM_LIBRARY})
endif()
