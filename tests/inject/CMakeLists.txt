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
