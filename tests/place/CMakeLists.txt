if(NOT TARGET place_parts)
  add_test(NAME place/all
           COMMAND sh -c "echo 'skipped: this build has no jansson or no Scotch'; exit 77")
  set_tests_properties(place/all PROPERTIES SKIP_RETURN_CODE 77)
  return()
endif()

add_executable(place_write_trace write_trace.c)
target_link_libraries(place_write_trace PRIVATE place_parts)

file(GLOB units CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} test_*.c)
foreach(source ${units})
  string(REGEX REPLACE "^test_(.*)\\.c$" "\\1" unit ${source})
  add_executable(place_${unit} ${source})
  target_link_libraries(place_${unit} PRIVATE place_parts ${CMOCKA_LIBRARY})
  add_test(NAME place/${unit} COMMAND place_${unit})
  set_tests_properties(place/${unit} PROPERTIES TIMEOUT 120)
endforeach()

file(GLOB scripts CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.sh)
foreach(script ${scripts})
  get_filename_component(script ${script} NAME_WE)
  add_script_tests(place ${script})
endforeach()

add_executable(place_dag_scale dag_scale.c)
target_link_libraries(place_dag_scale PRIVATE place_parts ${CMOCKA_LIBRARY})
add_test(NAME place/dag_scale COMMAND place_dag_scale ${PROJECT_BINARY_DIR}/bin/anyverbs)
set_tests_properties(place/dag_scale PROPERTIES LABELS slow TIMEOUT 900)
