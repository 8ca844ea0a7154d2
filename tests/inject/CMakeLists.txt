set(backends shm tcp udp raw roce)

add_library(episodes STATIC episode.c flow.c)
target_link_libraries(episodes PUBLIC test_verbs)

add_scenarios(inject simulation BACKENDS ${backends})
target_link_libraries(inject_simulation PRIVATE episodes)
foreach(backend IN LISTS backends)
  add_test(NAME inject.ten_million.${backend} COMMAND inject_simulation)
  set_tests_properties(inject.ten_million.${backend} PROPERTIES
                       ENVIRONMENT "ANYVERBS_BACKEND=${backend};TEST_REQUESTS=10000000;TEST_TIME_SCALE=30"
                       LABELS "inject;${backend};slow" SKIP_RETURN_CODE 77 TIMEOUT 1800)
endforeach()

add_scenarios(inject faults BACKENDS ${backends})

add_script_tests(inject command)
if(TARGET test_cm)
  add_scenarios(inject rdma_cm BACKENDS shm udp)
  target_link_libraries(inject_rdma_cm PRIVATE test_cm anyverbs ${RDMACM_LIBRARY})
endif()

foreach(subject spec wire)
  add_executable(inject_${subject} ${subject}.c)
  target_link_libraries(inject_${subject} PRIVATE anyverbs_objects ${CMOCKA_LIBRARY})
  add_test(NAME inject.${subject} COMMAND inject_${subject})
endforeach()

add_executable(inject_soak soak.c)
target_link_libraries(inject_soak PRIVATE episodes)
add_test(NAME inject.soak COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/soak.sh $<TARGET_FILE:inject_soak> ${backends})
set_tests_properties(inject.soak PROPERTIES LABELS "inject;slow" SKIP_RETURN_CODE 77 TIMEOUT 1800)
