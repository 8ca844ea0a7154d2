foreach(unit settings lids hosts_file)
  add_executable(cli_${unit} test_${unit}.c)
  target_link_libraries(cli_${unit} PRIVATE anyverbs_archive Threads::Threads ${CMAKE_DL_LIBS}
                                            ${CMOCKA_LIBRARY})
  target_include_directories(cli_${unit} PRIVATE ${PROJECT_SOURCE_DIR}/src
                                                 ${PROJECT_SOURCE_DIR}/include)
  add_test(NAME cli/${unit} COMMAND cli_${unit})
endforeach()

# Linked with the system's libibverbs, as a user's program is.
find_library(IBVERBS_LIBRARY ibverbs)
add_executable(cli_move_data programs/move_data.c)
target_link_libraries(cli_move_data PRIVATE ${IBVERBS_LIBRARY})
set_target_properties(cli_settings cli_lids cli_hosts_file cli_move_data PROPERTIES
                      RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

# Each function test_NAME of a script is a test of its own.
foreach(script usage environment network programs tools install)
  set(path ${CMAKE_CURRENT_SOURCE_DIR}/${script}.sh)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${path})
  file(STRINGS ${path} definitions REGEX "^test_[a-z0-9_]+\\(\\)")
  foreach(definition ${definitions})
    string(REGEX REPLACE "^test_([a-z0-9_]+).*" "\\1" name ${definition})
    add_test(NAME cli/${script}/${name}
             COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/harness.sh ${PROJECT_BINARY_DIR} ${script}
                     ${name} "${ANYVERBS_SANITIZE}")
    set_tests_properties(cli/${script}/${name} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 300)
  endforeach()
endforeach()
