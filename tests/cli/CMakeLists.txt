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

# Each function test_NAME of a script in the calling folder is a test of its own.
function(add_script_tests folder script)
  set(path ${CMAKE_CURRENT_SOURCE_DIR}/${script}.sh)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${path})
  file(STRINGS ${path} definitions REGEX "^test_[a-z0-9_]+\\(\\)")
  foreach(definition ${definitions})
    string(REGEX REPLACE "^test_([a-z0-9_]+).*" "\\1" name ${definition})
    add_test(NAME ${folder}/${script}/${name}
             COMMAND bash ${PROJECT_SOURCE_DIR}/tests/cli/harness.sh ${PROJECT_BINARY_DIR}
                     ../${folder}/${script} ${name} "${ANYVERBS_SANITIZE}")
    set_tests_properties(${folder}/${script}/${name} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 300
                                                                LABELS "${ARGN}")
  endforeach()
endfunction()

foreach(script usage environment network programs tools install)
  add_script_tests(cli ${script})
endforeach()
