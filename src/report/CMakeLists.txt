# The program behind `anyverbs top` and `anyverbs report`. It alone links ncurses.
if(NOT can_build_report)
  return()
endif()

# The parts need neither a terminal nor running processes.
add_inner_program(report MAIN live.c watch.c
                  PARTS bars.c efficiency.c files.c findings.c grouping.c html.c json.c links.c
                        listing.c matrix.c nameless.c options.c phrases.c prometheus.c reader.c
                        recent.c rows.c run.c snapshot.c summary.c traffic.c)
target_include_directories(report_parts SYSTEM PUBLIC ${JANSSON_INCLUDE_DIR})
target_link_libraries(report_parts PUBLIC tool_parts anyverbs_archive ${JANSSON_LIBRARY}
                                          Threads::Threads ${CMAKE_DL_LIBS})

target_compile_definitions(anyverbs_report PRIVATE NCURSES_WIDECHAR=1)
target_include_directories(anyverbs_report SYSTEM PRIVATE ${NCURSES_INCLUDE_DIR})
target_link_libraries(anyverbs_report PRIVATE ${NCURSES_LIBRARY})
if(TINFO_LIBRARY)
  target_link_libraries(anyverbs_report PRIVATE ${TINFO_LIBRARY})
endif()
