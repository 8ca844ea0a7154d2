# scripts/fuzz links each target with libFuzzer. Here each gets driver.c, and is a quick test.
option(ANYVERBS_LIBFUZZER "Link the fuzz targets with libFuzzer, as scripts/fuzz does" OFF)
include_directories(.. ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/include)

add_executable(fuzz_write_seeds write_seeds.c)
add_library(fuzz_driver OBJECT driver.c)
add_library(fuzz_base OBJECT target.c input.c keys.c)
add_library(fuzz_rig OBJECT rig.c program.c memory.c peer.c)

# The library's calls of each function under WRAPS go to the target's __wrap_FUNCTION.
function(add_fuzz_target name)
  cmake_parse_arguments(PARSE_ARGV 1 with "RIG" "" "SOURCES;WRAPS")
  add_executable(fuzz_${name} ${name}.c ${with_SOURCES})
  target_link_libraries(fuzz_${name} PRIVATE fuzz_base anyverbs_objects)
  if(with_RIG)
    target_link_libraries(fuzz_${name} PRIVATE fuzz_rig)
    list(APPEND with_WRAPS av_mapping_check)
  endif()
  foreach(function av_random av_draw_secret av_write_quietly ${with_WRAPS})
    target_link_options(fuzz_${name} PRIVATE -Wl,--wrap=${function})
  endforeach()
  if(ANYVERBS_LIBFUZZER)
    target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  else()
    target_link_libraries(fuzz_${name} PRIVATE fuzz_driver)
    add_test(NAME fuzz.${name} COMMAND fuzz_${name})
    set_tests_properties(fuzz.${name} PROPERTIES LABELS fuzz SKIP_RETURN_CODE 77 TIMEOUT 120)
  endif()
endfunction()

add_fuzz_target(pieces RIG SOURCES bare_stream.c tcp.c multicast.c)
add_fuzz_target(frames RIG SOURCES link_peer.c sealed_frames.c)
add_fuzz_target(packets RIG)
add_fuzz_target(rings RIG SOURCES shm_calls.c peer_memory.c tables.c
                WRAPS syscall shmat av_process_is_halted)

add_library(fuzz_cm OBJECT cm_program.c cm_commands.c cm_messages.c)
add_fuzz_target(connections)
add_fuzz_target(lookups SOURCES sealed_notes.c WRAPS av_cm_check_local)
target_link_libraries(fuzz_connections PRIVATE fuzz_cm)
target_link_libraries(fuzz_lookups PRIVATE fuzz_cm)

add_library(fuzz_playpen OBJECT playpen.c)
set(playpen_wraps exit _exit execv execvp setenv)
add_fuzz_target(options WRAPS ${playpen_wraps}
                SOURCES option_values.c "$<FILTER:$<TARGET_OBJECTS:anyverbs_cli>,EXCLUDE,/main\\.c>")
add_dependencies(fuzz_options anyverbs_cli)
target_link_libraries(fuzz_options PRIVATE fuzz_playpen)

if(TARGET report_parts)
  add_fuzz_target(reports)
  target_link_libraries(fuzz_reports PRIVATE report_parts)
endif()

if(TARGET place_parts)
  set(block_wraps calloc realloc reallocarray free format_text)
  add_fuzz_target(place_files SOURCES blocks.c WRAPS ${playpen_wraps} ${block_wraps})
  add_fuzz_target(traces SOURCES blocks.c trace_events.c
                  WRAPS ${playpen_wraps} ${block_wraps} pthread_create remark)
  target_link_libraries(fuzz_traces PRIVATE fuzz_playpen place_parts)
  target_link_libraries(fuzz_place_files PRIVATE fuzz_playpen place_parts)
endif()

if(TARGET sched_parts)
  add_fuzz_target(policies)
  add_fuzz_target(gossip WRAPS engine_receive)
  add_fuzz_target(sched_files WRAPS ${playpen_wraps} fsync)
  target_link_libraries(fuzz_policies PRIVATE sched_simulator)
  target_link_libraries(fuzz_gossip PRIVATE sched_simulator)
  target_link_libraries(fuzz_sched_files PRIVATE fuzz_playpen sched_parts)
endif()

# The view, which only 64-bit systems have, comes without the calls that it takes from libc.
if(TARGET anyverbs_view)
  set(walking "/(walk|tree|contents|status|mark|next|symbols)\\.c")
  add_fuzz_target(files WRAPS ${playpen_wraps} open fopen opendir socket av_kernel_stat
                  SOURCES key_files.c kernel_texts.c view_paths.c bench.c
                          "$<FILTER:$<TARGET_OBJECTS:anyverbs_view>,INCLUDE,${walking}>")
  target_include_directories(fuzz_files PRIVATE ${PROJECT_SOURCE_DIR}/bench)
  add_dependencies(fuzz_files anyverbs_view bench_parts)
  target_link_libraries(fuzz_files PRIVATE fuzz_playpen $<TARGET_FILE:bench_parts> vapi_objects m)
endif()
