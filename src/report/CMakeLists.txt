# The program behind `anyverbs top` and `anyverbs report`. It alone links ncurses and jansson.
if(NOT can_build_report)
  return()
endif()

# All that needs neither a terminal nor running processes, for the tests too.
add_library(report_parts STATIC bars.c efficiency.c files.c findings.c grouping.c html.c json.c
            links.c listing.c matrix.c nameless.c options.c phrases.c prometheus.c reader.c recent.c
            rows.c run.c snapshot.c summary.c traffic.c)
target_include_directories(report_parts SYSTEM PUBLIC ${JANSSON_INCLUDE_DIR})
target_link_libraries(report_parts PUBLIC tool_parts anyverbs_archive ${JANSSON_LIBRARY}
                                          Threads::Threads ${CMAKE_DL_LIBS})
set_target_properties(report_parts PROPERTIES ARCHIVE_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

add_executable(anyverbs_report main.c live.c watch.c)
target_compile_definitions(anyverbs_report PRIVATE NCURSES_WIDECHAR=1)
target_include_directories(anyverbs_report SYSTEM PRIVATE ${NCURSES_INCLUDE_DIR})
target_link_libraries(anyverbs_report PRIVATE report_parts ${NCURSES_LIBRARY})
if(TINFO_LIBRARY)
  target_link_libraries(anyverbs_report PRIVATE ${TINFO_LIBRARY})
endif()
set_target_properties(anyverbs_report PROPERTIES OUTPUT_NAME anyverbs-report
                      RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/anyverbs)
install(TARGETS anyverbs_report DESTINATION lib/anyverbs)
