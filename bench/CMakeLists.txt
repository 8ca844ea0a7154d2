# The program behind `anyverbs bench`. It uses the libraries as any other program does.

get_directory_property(strict_options DIRECTORY ../src COMPILE_OPTIONS)
set_directory_properties(PROPERTIES COMPILE_OPTIONS "${strict_options}")

# All but main, for the tests too.
file(GLOB sources CONFIGURE_DEPENDS */*.c)
add_library(bench_parts STATIC help.c options.c values.c ${sources})
target_include_directories(bench_parts PUBLIC .)
target_link_libraries(bench_parts PUBLIC vapi anyverbs Threads::Threads m)
set_target_properties(bench_parts PROPERTIES ARCHIVE_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

add_executable(anyverbs_bench main.c)
target_link_libraries(anyverbs_bench PRIVATE bench_parts)
set_target_properties(anyverbs_bench PROPERTIES OUTPUT_NAME anyverbs-bench
                      RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/anyverbs
                      INSTALL_RPATH "$ORIGIN/.." BUILD_WITH_INSTALL_RPATH ON)
install(TARGETS anyverbs_bench DESTINATION lib/anyverbs)
add_dependencies(product anyverbs_bench)
