add_compile_options(-Wconversion -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wcast-qual
                    -Wformat=2 -Wundef -Wvla -Wwrite-strings)

file(GLOB device_sources CONFIGURE_DEPENDS util/*.c core/*.c link/*.c backend_*/*.c verbs/*.c)
add_library(anyverbs_objects OBJECT ${device_sources})
target_include_directories(anyverbs_objects PUBLIC . ${PROJECT_SOURCE_DIR}/include)
target_compile_options(anyverbs_objects PRIVATE -fno-semantic-interposition)
target_link_libraries(anyverbs_objects PUBLIC Threads::Threads ${CMAKE_DL_LIBS})

add_library(anyverbs SHARED)
target_link_libraries(anyverbs PRIVATE anyverbs_objects)
target_link_options(anyverbs PRIVATE
                    -Wl,--version-script=${CMAKE_CURRENT_SOURCE_DIR}/verbs/exports.map)
set_target_properties(anyverbs PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0)

add_subdirectory(vapi)
add_subdirectory(cli)
