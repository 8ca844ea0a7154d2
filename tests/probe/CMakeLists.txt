add_executable(probe_parts_test test_parts.c)
target_link_libraries(probe_parts_test PRIVATE probe_parts ${CMOCKA_LIBRARY})
add_test(NAME probe/parts COMMAND probe_parts_test)

add_script_tests(probe command)
add_script_tests(probe meeting)
foreach(script failures mpirun uneven)
  add_script_tests(probe ${script} slow)
endforeach()

# These measure time.
get_directory_property(timed TESTS)
list(FILTER timed INCLUDE REGEX "^probe/uneven/")
set_tests_properties(${timed} PROPERTIES RUN_SERIAL ON)
