# The program behind `anyverbs probe`. It uses the library as any other program does.

# All but main, for the tests too.
file(GLOB sources CONFIGURE_DEPENDS *.c)
list(REMOVE_ITEM sources ${CMAKE_CURRENT_SOURCE_DIR}/main.c)
add_library(probe_parts STATIC ${sources})
target_link_libraries(probe_parts PUBLIC tool_parts anyverbs Threads::Threads ${CMAKE_DL_LIBS})
set_target_properties(probe_parts PROPERTIES ARCHIVE_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
# Speeds must agree between builds.
set_source_files_properties(speed.c PROPERTIES COMPILE_OPTIONS "-O2;-fno-tree-vectorize;-ffp-contract=off")

add_executable(anyverbs_probe main.c)
target_link_libraries(anyverbs_probe PRIVATE probe_parts)
set_target_properties(anyverbs_probe PROPERTIES OUTPUT_NAME anyverbs-probe
                      RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/anyverbs
                      INSTALL_RPATH "$ORIGIN/.." BUILD_WITH_INSTALL_RPATH ON)
install(TARGETS anyverbs_probe DESTINATION lib/anyverbs)
