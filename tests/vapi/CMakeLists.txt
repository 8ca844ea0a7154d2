# These programs link libvapi alone, and so never see libibverbs' API.
add_library(test_vapi STATIC end.c)
target_link_libraries(test_vapi PUBLIC test_support vapi)

foreach(subject adapters blocking datagrams handlers handles keys process queue_pairs queues
                shared_receives transfers)
  add_executable(vapi_${subject} ${subject}.c)
  target_link_libraries(vapi_${subject} PRIVATE test_vapi)
  foreach(backend tcp raw roce)
    add_test(NAME vapi.${subject}.${backend} COMMAND vapi_${subject})
    set_tests_properties(vapi.${subject}.${backend} PROPERTIES
                         ENVIRONMENT ANYVERBS_BACKEND=${backend}
                         LABELS "vapi;${backend}" SKIP_RETURN_CODE 77)
  endforeach()
endforeach()

add_executable(vapi_definitions definitions.c)
target_link_libraries(vapi_definitions PRIVATE vapi ${CMOCKA_LIBRARY})
add_test(NAME vapi.definitions COMMAND vapi_definitions)

add_test(NAME vapi.headers
         COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/headers.sh ${CMAKE_C_COMPILER}
                 ${PROJECT_BINARY_DIR}/lib/anyverbs/mthome)
add_test(NAME vapi.linking
         COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/linking.sh ${CMAKE_C_COMPILER} ${PROJECT_BINARY_DIR}
                 ${ANYVERBS_SANITIZE})
set_tests_properties(vapi.definitions vapi.headers vapi.linking PROPERTIES LABELS vapi)

# The first of these builds LAM/MPI, which takes minutes.
foreach(backend shm tcp udp raw)
  add_test(NAME vapi.lam.${backend}
           COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/lam.sh ${PROJECT_BINARY_DIR} ${ANYVERBS_SANITIZE})
  set_tests_properties(vapi.lam.${backend} PROPERTIES
                       ENVIRONMENT ANYVERBS_BACKEND=${backend} LABELS "lam;slow"
                       SKIP_RETURN_CODE 77 TIMEOUT 1800 RUN_SERIAL ON)
endforeach()
