find_library(CMOCKA_LIBRARY cmocka REQUIRED)

# Hosts, the bad link and the scenario runner. Calls no verbs. Include as "support/NAME.h".
add_library(test_support STATIC
            channel.c check.c interface.c link.c network.c port.c process.c run.c scenario.c)
target_include_directories(test_support PUBLIC ..)
target_link_libraries(test_support PUBLIC ${CMOCKA_LIBRARY} Threads::Threads)
