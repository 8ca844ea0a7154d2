# The connection manager alone, over a simulated link.
foreach(subject formats protocol)
  add_executable(cm_${subject} ${subject}.c)
  target_include_directories(cm_${subject} PRIVATE ..)
  target_link_libraries(cm_${subject} PRIVATE anyverbs_objects ${CMOCKA_LIBRARY})
  add_test(NAME cm.${subject} COMMAND cm_${subject})
  set_tests_properties(cm.${subject} PROPERTIES LABELS "cm;unit")
endforeach()
target_sources(cm_protocol PRIVATE sim.c)

# The rest goes through the system's librdmacm.
find_library(RDMACM_LIBRARY rdmacm)
find_path(RDMACM_INCLUDE_DIR rdma/rdma_cma.h)
if(NOT RDMACM_LIBRARY OR NOT RDMACM_INCLUDE_DIR)
  message(STATUS "Most rdma_cm tests are left out: librdmacm is missing (Debian: librdmacm-dev)")
  return()
endif()

add_library(test_cm STATIC party.c)
target_include_directories(test_cm SYSTEM PUBLIC ${RDMACM_INCLUDE_DIR})
target_link_libraries(test_cm PUBLIC test_support)

function(add_cm_scenarios subject)
  add_scenarios(cm ${subject} ${ARGN})
  # After libanyverbs, as under LD_PRELOAD.
  target_link_libraries(cm_${subject} PRIVATE test_cm anyverbs ${RDMACM_LIBRARY})
endfunction()

add_cm_scenarios(connections BACKENDS shm udp tcp raw roce)
add_cm_scenarios(departures BACKENDS shm udp tcp raw roce)
add_cm_scenarios(datagrams BACKENDS shm udp tcp roce)
add_cm_scenarios(endpoints BACKENDS auto roce)
add_cm_scenarios(rsockets BACKENDS auto roce)
add_cm_scenarios(addresses BACKENDS auto roce)
add_cm_scenarios(channels BACKENDS auto roce)
add_cm_scenarios(lookup BACKENDS udp tcp)
add_cm_scenarios(crowds BACKENDS auto roce)
add_cm_scenarios(bystanders BACKENDS roce)

foreach(backend shm udp tcp)
  add_test(NAME cm.crowds.soak.${backend} COMMAND cm_crowds "listener_does_not_grow*")
  set_tests_properties(cm.crowds.soak.${backend} PROPERTIES
                       ENVIRONMENT "ANYVERBS_BACKEND=${backend};TEST_CONNECTIONS=100000"
                       LABELS "cm;${backend};slow" SKIP_RETURN_CODE 77)
endforeach()
