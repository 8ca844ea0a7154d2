# The raw backend on Debian's own kernel, which lacks calls that newer ones offer it.

function(add_guest_test name seconds)
  add_test(NAME guest.${name} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/run-in-guest ${ARGN})
  set(environment GUEST_CACHE=${CMAKE_CURRENT_BINARY_DIR}/cache GUEST_TIMEOUT=${seconds}
                  ANYVERBS_BACKEND=raw TEST_TIME_SCALE=10)
  math(EXPR with_download "${seconds} + 300")
  set_tests_properties(guest.${name} PROPERTIES ENVIRONMENT "${environment}" LABELS "guest;slow"
                       SKIP_RETURN_CODE 77 TIMEOUT ${with_download} RUN_SERIAL ON)
endfunction()

add_guest_test(pingpong 300 ${CMAKE_CURRENT_SOURCE_DIR}/pingpong.sh
               ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/anyverbs raw)
add_guest_test(mapping 300 $<TARGET_FILE:abi_mapping>)

get_directory_property(programs DIRECTORY ../behaviour BUILDSYSTEM_TARGETS)
get_directory_property(wire_programs DIRECTORY ../wire BUILDSYSTEM_TARGETS)
list(APPEND programs ${wire_programs})
list(REMOVE_ITEM programs behaviour_huge_messages) # more than the guest's memory
list(TRANSFORM programs REPLACE "(.+)" "$<TARGET_FILE:\\1>")
add_guest_test(behaviour 3600 ${CMAKE_CURRENT_SOURCE_DIR}/each.sh ${programs})
