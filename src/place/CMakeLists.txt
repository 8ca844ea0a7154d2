# The program behind `anyverbs graph` and `anyverbs place`.
if(NOT can_build_place)
  return()
endif()

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
list(REMOVE_ITEM sources ${CMAKE_CURRENT_SOURCE_DIR}/main.c)
add_library(place_parts STATIC ${sources} ../trace/coding.c)
target_include_directories(place_parts SYSTEM PUBLIC ${JANSSON_INCLUDE_DIR} ${SCOTCH_INCLUDE_DIR})
target_link_libraries(place_parts PUBLIC tool_parts ${JANSSON_LIBRARY} ${SCOTCH_LIBRARY}
                                         ${SCOTCH_ERROR_LIBRARY} Threads::Threads)
set_target_properties(place_parts PROPERTIES ARCHIVE_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

add_executable(anyverbs_place main.c)
target_link_libraries(anyverbs_place PRIVATE place_parts)
set_target_properties(anyverbs_place PROPERTIES OUTPUT_NAME anyverbs-place
                      RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/anyverbs)
install(TARGETS anyverbs_place DESTINATION lib/anyverbs)
