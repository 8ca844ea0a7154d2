# The helper of --cosched, which the library finds beside itself.
add_inner_program(cosched PARTS files.c group.c place.c process.c threads.c traffic.c weight.c)
target_include_directories(cosched_parts PUBLIC .. ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(cosched_parts PUBLIC anyverbs_archive Threads::Threads ${CMAKE_DL_LIBS})
