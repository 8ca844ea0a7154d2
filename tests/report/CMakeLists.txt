if(NOT TARGET report_parts)
  add_test(NAME report/all
           COMMAND sh -c "echo 'skipped: this build has no ncurses or no jansson'; exit 77")
  set_tests_properties(report/all PROPERTIES SKIP_RETURN_CODE 77)
  return()
endif()

foreach(unit efficiency jobs reading metrics)
  add_executable(report_${unit} test_${unit}.c)
  target_link_libraries(report_${unit} PRIVATE report_parts ${CMOCKA_LIBRARY})
  add_test(NAME report/${unit} COMMAND report_${unit})
  set_tests_properties(report/${unit} PROPERTIES TIMEOUT 120)
endforeach()

add_script_tests(report files)
add_script_tests(report top)
add_script_tests(report browser slow)
