# The program behind `anyverbs probe`. It uses the library as any other program does.

file(GLOB sources CONFIGURE_DEPENDS *.c)
add_inner_program(probe LOADS_LIBRARY PARTS ${sources})
target_link_libraries(probe_parts PUBLIC tool_parts anyverbs Threads::Threads ${CMAKE_DL_LIBS})
# Speeds must agree between builds.
set_source_files_properties(speed.c PROPERTIES COMPILE_OPTIONS "-O2;-fno-tree-vectorize;-ffp-contract=off")
