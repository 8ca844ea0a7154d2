# Sanitizers change nothing that these tests look at.
if(NOT ANYVERBS_SANITIZE)
  add_script_tests(package manuals)
  add_script_tests(package completion)
  add_script_tests(package pages)
  add_script_tests(package contents slow)
  add_script_tests(package routes slow)
  get_property(tests DIRECTORY PROPERTY TESTS)
  list(FILTER tests INCLUDE REGEX /routes/)
  set_tests_properties(${tests} PROPERTIES TIMEOUT 1200) # each builds the whole product
endif()
