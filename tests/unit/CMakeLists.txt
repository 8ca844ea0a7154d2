# The protocol's parts alone, and the whole of it over a simulated link: no socket, thread or clock.
add_library(simulation STATIC sim_network.c sim_verbs.c)
target_link_libraries(simulation PUBLIC anyverbs_objects ${CMOCKA_LIBRARY})

foreach(subject bad_link bad_peer fine_clock flow formats moving patience timers unreliable xrc)
  add_executable(unit_${subject} ${subject}.c)
  target_link_libraries(unit_${subject} PRIVATE simulation anyverbs_objects)
  add_test(NAME unit.${subject} COMMAND unit_${subject})
  set_tests_properties(unit.${subject} PROPERTIES LABELS unit)
endforeach()

add_test(NAME unit.bad_link.soak COMMAND unit_bad_link 400)
set_tests_properties(unit.bad_link.soak PROPERTIES LABELS "unit;slow")
