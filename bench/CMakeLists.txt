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

# Not installed, so that the package needs no MPI.
if(anyverbs_is_top_level AND NOT ANYVERBS_SANITIZE)
  find_package(MPI QUIET COMPONENTS C)
endif()
if(anyverbs_is_top_level AND MPI_C_FOUND)
  add_executable(anyverbs_bench_mpi mpi_lockstep.c)
  target_include_directories(anyverbs_bench_mpi PRIVATE .)
  target_link_libraries(anyverbs_bench_mpi PRIVATE anyverbs MPI::MPI_C)
  set_target_properties(anyverbs_bench_mpi PROPERTIES OUTPUT_NAME anyverbs-bench-mpi
                        RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/anyverbs)
  add_dependencies(anyverbs_bench anyverbs_bench_mpi)
endif()
