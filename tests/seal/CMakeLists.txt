add_executable(seal_formats formats.c)
target_include_directories(seal_formats PRIVATE ..)
target_link_libraries(seal_formats PRIVATE anyverbs_objects ${CMOCKA_LIBRARY})
add_test(NAME seal.formats COMMAND seal_formats)
set_tests_properties(seal.formats PROPERTIES LABELS "seal;unit")

add_test(NAME seal.key_file COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/key_file.sh $<TARGET_FILE:anyverbs_cli>)
set_tests_properties(seal.key_file PROPERTIES LABELS "seal;cli")

add_library(test_seal STATIC keys.c recording.c)
target_link_libraries(test_seal PUBLIC test_support)

add_scenarios(seal mismatch BACKENDS tcp udp raw auto)
add_scenarios(seal wire BACKENDS tcp udp raw)
add_scenarios(seal multicast BACKENDS udp)
foreach(subject mismatch wire multicast)
  target_link_libraries(seal_${subject} PRIVATE test_seal)
endforeach()
if(TARGET test_cm)
  add_scenarios(seal lookup BACKENDS udp)
  target_link_libraries(seal_lookup PRIVATE test_seal test_cm anyverbs ${RDMACM_LIBRARY})
endif()

# The other suites' programs, under a key.
file(WRITE ${CMAKE_CURRENT_BINARY_DIR}/draft/key "a key that only these tests use\n")
file(COPY ${CMAKE_CURRENT_BINARY_DIR}/draft/key DESTINATION ${CMAKE_CURRENT_BINARY_DIR}
     FILE_PERMISSIONS OWNER_READ OWNER_WRITE)

set(quick behaviour.xrc.udp behaviour.xrc.tcp cm.endpoints.auto)
foreach(suite behaviour cm)
  get_directory_property(tests DIRECTORY ../${suite} TESTS)
  foreach(test IN LISTS tests)
    if(NOT test MATCHES "^${suite}\\.([a-z_]+)\\.(tcp|udp|raw|auto)$")
      continue()
    endif()
    set(labels seal ${CMAKE_MATCH_2})
    if(NOT test IN_LIST quick)
      list(APPEND labels slow)
    endif()
    set(pattern *)
    if(test STREQUAL cm.lookup.udp)
      set(pattern other_protocol*) # some of the rest write plain notes themselves
    endif()
    add_test(NAME seal.${test} COMMAND ${suite}_${CMAKE_MATCH_1} ${pattern})
    set_tests_properties(
      seal.${test} PROPERTIES LABELS "${labels}" SKIP_RETURN_CODE 77
      ENVIRONMENT "ANYVERBS_BACKEND=${CMAKE_MATCH_2};ANYVERBS_KEY_FILE=${CMAKE_CURRENT_BINARY_DIR}/key")
  endforeach()
endforeach()
