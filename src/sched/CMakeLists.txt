# The program behind `anyverbs agent` and `anyverbs sched`, and each job's keeper. It uses the
# library as any other program does.
if(NOT can_build_sched)
  return()
endif()

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
# A job gets the environment that `anyverbs run` would give it.
list(APPEND sources ../cli/environment.c ../cli/prefix.c ../cli/program.c ../cli/vetting.c)
add_inner_program(sched LOADS_LIBRARY PARTS ${sources} ../cosched/files.c)
target_compile_definitions(sched_parts PRIVATE FOLDERS_BELOW_PREFIX=2
                           LIBRARY_SONAME="$<TARGET_SONAME_FILE_NAME:anyverbs>"
                           CHECKER_SONAME="$<TARGET_SONAME_FILE_NAME:anyverbs_check>")
target_include_directories(sched_parts SYSTEM PUBLIC ${JANSSON_INCLUDE_DIR} ${RDMACM_INCLUDE_DIR})
# The archive comes after the library, so it gives only private calls, such as monitor/survey.h's.
target_link_libraries(sched_parts PUBLIC tool_parts anyverbs ${RDMACM_LIBRARY} anyverbs_archive
                                         ${JANSSON_LIBRARY} ZLIB::ZLIB Threads::Threads ${CMAKE_DL_LIBS})
