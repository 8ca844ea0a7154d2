set(backends shm tcp udp raw roce)
set(src ${PROJECT_SOURCE_DIR}/src)

# The tests read a sheet as `anyverbs top` does.
add_library(sheet_reader STATIC reading.c ${src}/monitor/survey.c ${src}/monitor/stopwatch.c
            ${src}/monitor/run_queue.c ${src}/monitor/figures.c ${src}/core/system.c)
target_include_directories(sheet_reader PUBLIC ${src})
target_link_libraries(sheet_reader PUBLIC test_verbs)

add_scenarios(monitor flows BACKENDS ${backends})
add_scenarios(monitor times BACKENDS tcp)
add_scenarios(monitor waiting BACKENDS ${backends} auto)
foreach(subject flows times)
  target_link_libraries(monitor_${subject} PRIVATE sheet_reader)
endforeach()
target_link_libraries(monitor_waiting PRIVATE ${CMAKE_DL_LIBS})

add_script_tests(monitor command)
if(TARGET anyverbs_view)
  add_script_tests(monitor pmpi)
  add_script_tests(monitor real_mpi slow)
endif()

add_scenarios(monitor parting BACKENDS shm)
