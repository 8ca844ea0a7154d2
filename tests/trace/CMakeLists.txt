set(src ${PROJECT_SOURCE_DIR}/src)

add_executable(trace_dump dump.c ${src}/trace/coding.c)
target_include_directories(trace_dump PRIVATE ${src})

if(TARGET anyverbs_view)
  add_script_tests(trace mock_mpi)
  add_script_tests(trace real_mpi slow)
endif()

add_library(own_trace STATIC own_trace.c ${src}/trace/coding.c)
target_include_directories(own_trace PUBLIC ${src})
target_link_libraries(own_trace PUBLIC test_verbs)

add_scenarios(trace events BACKENDS shm tcp udp roce)
add_scenarios(trace work BACKENDS shm LABELS slow)
add_scenarios(trace survival BACKENDS shm)
foreach(subject events work survival)
  target_link_libraries(trace_${subject} PRIVATE own_trace)
endforeach()

add_executable(trace_on_mock on_mock.c)
target_link_libraries(trace_on_mock PRIVATE anyverbs)
add_dependencies(trace_on_mock native_mock)
add_executable(trace_late_verbs late_verbs.c)
target_link_libraries(trace_late_verbs PRIVATE anyverbs_objects)
add_script_tests(trace command)
