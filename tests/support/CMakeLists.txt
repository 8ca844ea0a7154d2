# Hosts, the bad link and the scenario runner. Calls no verbs. Include as "support/NAME.h".
add_library(test_support STATIC
            channel.c check.c host.c interface.c link.c memory.c network.c partner.c port.c
            process.c run.c scenario.c)
target_include_directories(test_support PUBLIC ..)
target_link_libraries(test_support PUBLIC ${CMOCKA_LIBRARY} Threads::Threads)

# Connected QPs and work on them, on our device.
add_library(test_verbs STATIC
            access.c builder.c connection.c end.c message.c objects.c traffic.c window.c work.c)
target_link_libraries(test_verbs PUBLIC test_support anyverbs)

# Builds SUBJECT.c as GROUP_SUBJECT, and adds the test GROUP.SUBJECT.BACKEND for each backend.
function(add_scenarios group subject)
  cmake_parse_arguments(PARSE_ARGV 2 arg "" "" "BACKENDS;LABELS")
  set(program ${group}_${subject})
  add_executable(${program} ${subject}.c)
  target_link_libraries(${program} PRIVATE test_verbs)
  foreach(backend IN LISTS arg_BACKENDS)
    add_test(NAME ${group}.${subject}.${backend} COMMAND ${program})
    set_tests_properties(${group}.${subject}.${backend} PROPERTIES
                         ENVIRONMENT ANYVERBS_BACKEND=${backend}
                         LABELS "${group};${backend};${arg_LABELS}"
                         SKIP_RETURN_CODE 77)
  endforeach()
endfunction()
