# What the programs that `anyverbs` hands over to share. It needs no library.
file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(tool_parts STATIC ${sources} ../util/spelling.c)
target_include_directories(tool_parts PUBLIC .. ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(tool_parts PUBLIC m)
set_target_properties(tool_parts PROPERTIES ARCHIVE_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
