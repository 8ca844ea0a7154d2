# The helper of --cosched, which the library finds beside itself.
add_library(cosched_parts STATIC files.c group.c place.c process.c threads.c traffic.c weight.c)
target_include_directories(cosched_parts PUBLIC .. ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(cosched_parts PUBLIC anyverbs_archive Threads::Threads ${CMAKE_DL_LIBS})
set_target_properties(cosched_parts PROPERTIES ARCHIVE_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

add_executable(anyverbs_cosched main.c)
target_link_libraries(anyverbs_cosched PRIVATE cosched_parts)
set_target_properties(anyverbs_cosched PROPERTIES OUTPUT_NAME anyverbs-cosched
                      RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/anyverbs)
install(TARGETS anyverbs_cosched DESTINATION lib/anyverbs)
