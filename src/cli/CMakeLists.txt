# The command carries its own copy of the calls that it uses. So it starts, and can say what is
# wrong, where the loader would not find libanyverbs: moved away from it, or given capabilities.
add_library(anyverbs_archive STATIC $<TARGET_OBJECTS:anyverbs_objects>)
set_target_properties(anyverbs_archive PROPERTIES
                      ARCHIVE_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

add_executable(anyverbs_cli main.c arguments.c commands.c environment.c hand_over.c help.c
                            info.c mpi.c prefix.c program.c vetting.c ../tool/ending.c)
target_include_directories(anyverbs_cli PRIVATE .. ${PROJECT_SOURCE_DIR}/include)
target_compile_definitions(anyverbs_cli PRIVATE
                           HAS_REPORT_PROGRAM=$<BOOL:${can_build_report}>
                           HAS_PLACE_PROGRAM=$<BOOL:${can_build_place}>
                           HAS_SCHED_PROGRAM=$<BOOL:${can_build_sched}>
                           FOLDERS_BELOW_PREFIX=1
                           LIBRARY_SONAME="$<TARGET_SONAME_FILE_NAME:anyverbs>"
                           CHECKER_SONAME="$<TARGET_SONAME_FILE_NAME:anyverbs_check>")
target_link_libraries(anyverbs_cli PRIVATE anyverbs_archive Threads::Threads ${CMAKE_DL_LIBS})
add_dependencies(anyverbs_cli anyverbs anyverbs_check)
set_target_properties(anyverbs_cli PROPERTIES OUTPUT_NAME anyverbs EXPORT_NAME cli)
install(TARGETS anyverbs_cli EXPORT anyverbs-targets RUNTIME DESTINATION bin)
