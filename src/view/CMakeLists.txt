# The calls that we take from libc and MPI. Only the shared library has them.
file(GLOB view_sources CONFIGURE_DEPENDS *.c ../pmpi/*.c)
add_library(anyverbs_view OBJECT ${view_sources})
target_include_directories(anyverbs_view PRIVATE .. ${PROJECT_SOURCE_DIR}/include)
target_compile_options(anyverbs_view PRIVATE -fno-semantic-interposition)
target_sources(anyverbs PRIVATE $<TARGET_OBJECTS:anyverbs_view>)
target_link_options(anyverbs PRIVATE -Wl,--hash-style=gnu)

# A sanitizer calls dlsym before it can run instrumented code. dlopen and dlsym look at their return
# address, so ours must end in a jump to them, whatever the build type.
set(loader_options -O2 -foptimize-sibling-calls -fno-sanitize=all -fno-builtin -fno-profile-arcs)
set_source_files_properties(loader_calls.c next.c symbols.c PROPERTIES
                            COMPILE_OPTIONS "${loader_options}")
# The wrappers of MPI's calls read beyond their callers' arguments.
set_source_files_properties(../pmpi/wrappers.c PROPERTIES COMPILE_OPTIONS -fno-sanitize=address)
