set(src ${PROJECT_SOURCE_DIR}/src)

add_executable(trace_dump dump.c ${src}/trace/coding.c)
target_include_directories(trace_dump PRIVATE ${src})

if(TARGET anyverbs_view)
  add_script_tests(trace mock_mpi)
  add_script_tests(trace real_mpi slow)
endif()
