add_executable(anyverbs_cli main.c arguments.c commands.c environment.c help.c info.c prefix.c
                            privilege.c program.c report.c vetting.c ../util/spelling.c)
target_include_directories(anyverbs_cli PRIVATE ..)
target_compile_definitions(anyverbs_cli PRIVATE
                           LIBRARY_SONAME="$<TARGET_SONAME_FILE_NAME:anyverbs>")
target_link_libraries(anyverbs_cli PRIVATE anyverbs ${CMAKE_DL_LIBS})
# RPATH, unlike RUNPATH, comes before LD_LIBRARY_PATH: we ask the library that we will preload.
target_link_options(anyverbs_cli PRIVATE -Wl,--disable-new-dtags)
set_target_properties(anyverbs_cli PROPERTIES OUTPUT_NAME anyverbs EXPORT_NAME cli
                                              INSTALL_RPATH "$ORIGIN/../lib"
                                              BUILD_WITH_INSTALL_RPATH ON)
install(TARGETS anyverbs_cli EXPORT anyverbs-targets RUNTIME DESTINATION bin)
