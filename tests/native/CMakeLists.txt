# Real devices: a mock libibverbs for the quick tests, and the guest's Soft-RoCE for the slow ones.
find_library(IBVERBS_LIBRARY ibverbs REQUIRED)
find_library(RDMACM_LIBRARY rdmacm)

set(mock_exports ${CMAKE_CURRENT_SOURCE_DIR}/mock/adapter.map)
add_library(native_mock SHARED mock/adapter.c mock/queues.c)
target_link_options(native_mock PRIVATE -Wl,--version-script=${mock_exports})
set_target_properties(native_mock PROPERTIES OUTPUT_NAME ibverbs SOVERSION 1
                      LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/mock
                      LINK_DEPENDS ${mock_exports})

function(add_native_program name)
  add_executable(native_${name} ${name}.c)
  target_link_libraries(native_${name} PRIVATE ${ARGN})
  add_dependencies(native_${name} product native_mock)
endfunction()

add_native_program(call_each anyverbs ${CMAKE_DL_LIBS})
set_target_properties(native_call_each PROPERTIES ENABLE_EXPORTS ON)
add_native_program(call_cost anyverbs ${CMAKE_DL_LIBS})
add_native_program(data_path_cost anyverbs)
add_native_program(figures anyverbs ${CMOCKA_LIBRARY} ${CMAKE_DL_LIBS})
add_native_program(flows anyverbs)
add_native_program(listing anyverbs ${CMOCKA_LIBRARY} ${CMAKE_DL_LIBS})
add_native_program(races anyverbs ${CMOCKA_LIBRARY} Threads::Threads)
add_native_program(twins anyverbs ${CMOCKA_LIBRARY} ${CMAKE_DL_LIBS})
set_target_properties(native_twins PROPERTIES ENABLE_EXPORTS ON)
add_native_program(vapi_addresses vapi ${CMOCKA_LIBRARY} ${CMAKE_DL_LIBS})
add_native_program(vapi_traffic vapi ${CMOCKA_LIBRARY})

add_script_tests(native mock native)
add_test(NAME native/dispatch
         COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/dispatch.sh ${CMAKE_C_COMPILER}
                 $<TARGET_FILE:anyverbs> $<TARGET_FILE:native_call_each>)
set_tests_properties(native/dispatch PROPERTIES LABELS native)

set(guest_tests stock counts mixed vapi netpipe netpipe_across)
if(RDMACM_LIBRARY)
  add_native_program(side_by_side ${RDMACM_LIBRARY} ${IBVERBS_LIBRARY} ${CMOCKA_LIBRARY})
  list(APPEND guest_tests side_by_side)
endif()
if(TARGET anyverbs_sched)
  list(APPEND guest_tests agents)
endif()
foreach(name ${guest_tests})
  add_test(NAME native/guest/${name} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/guest.sh
                                             ${PROJECT_BINARY_DIR} ${name} "${ANYVERBS_SANITIZE}")
  set_tests_properties(native/guest/${name} PROPERTIES
                       ENVIRONMENT GUEST_CACHE=${PROJECT_BINARY_DIR}/tests/guest/cache
                       LABELS "native;guest;slow" SKIP_RETURN_CODE 77 TIMEOUT 1200 RUN_SERIAL ON)
endforeach()
