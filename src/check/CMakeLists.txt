# The checker: a library with the verbs' own interface, which `--check` preloads before the device.
file(GLOB check_sources CONFIGURE_DEPENDS *.c)
add_library(anyverbs_check SHARED ${check_sources})

# It borrows a few functions of these files, and the linker drops the others.
target_sources(anyverbs_check PRIVATE ../view/symbols.c ../core/log.c ../core/system.c ../core/text.c)
target_compile_options(anyverbs_check PRIVATE -ffunction-sections)
target_link_options(anyverbs_check PRIVATE -Wl,--gc-sections)

target_include_directories(anyverbs_check PRIVATE ..)
target_compile_options(anyverbs_check PRIVATE -fno-semantic-interposition
                                              -fasynchronous-unwind-tables)
target_link_libraries(anyverbs_check PRIVATE Threads::Threads ${CMAKE_DL_LIBS})

set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
target_link_options(anyverbs_check PRIVATE -Wl,--version-script=${exports} -Wl,--hash-style=gnu
                                           -Wl,-z,nodelete -Wl,-z,now)
if(NOT ANYVERBS_SANITIZE)
  target_link_options(anyverbs_check PRIVATE -Wl,-z,defs)
endif()
set_target_properties(anyverbs_check PROPERTIES OUTPUT_NAME anyverbs-check SOVERSION 0
                                                VERSION ${PROJECT_VERSION} LINK_DEPENDS ${exports})
install(TARGETS anyverbs_check LIBRARY DESTINATION lib NAMELINK_SKIP)

# A sanitizer frees and maps memory before it can run instrumented code.
set_source_files_properties(libc_calls.c next.c ../view/symbols.c PROPERTIES
                            COMPILE_OPTIONS "-fno-sanitize=all;-fno-builtin")
# ThreadSanitizer does so again at the start of each thread, and then the whole check runs.
target_compile_options(anyverbs_check PRIVATE -fno-sanitize=thread)
