# The program behind `anyverbs graph` and `anyverbs place`.
if(NOT can_build_place)
  return()
endif()

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
add_inner_program(place PARTS ${sources} ../trace/coding.c)
target_include_directories(place_parts SYSTEM PUBLIC ${JANSSON_INCLUDE_DIR} ${SCOTCH_INCLUDE_DIR})
target_link_libraries(place_parts PUBLIC tool_parts ${JANSSON_LIBRARY} ${SCOTCH_LIBRARY}
                                         ${SCOTCH_ERROR_LIBRARY} Threads::Threads)
