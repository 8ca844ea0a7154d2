# The program behind `anyverbs bench`. It uses the libraries as any other program does.

get_directory_property(strict_options DIRECTORY ../src COMPILE_OPTIONS)
set_directory_properties(PROPERTIES COMPILE_OPTIONS "${strict_options}")

file(GLOB sources CONFIGURE_DEPENDS */*.c)
add_inner_program(bench LOADS_LIBRARY PARTS help.c options.c values.c ${sources})
target_include_directories(bench_parts PUBLIC .)
target_link_libraries(bench_parts PUBLIC vapi anyverbs Threads::Threads m)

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
