# The programs in lib/anyverbs, which the command and the library start.

# Makes the program anyverbs-NAME (target anyverbs_NAME) from main.c and the MAIN sources, and the
# archive NAME_parts, which the tests link too, from the PARTS.
function(add_inner_program name)
  cmake_parse_arguments(PARSE_ARGV 1 with "LOADS_LIBRARY" "" "MAIN;PARTS")
  list(REMOVE_ITEM with_PARTS ${CMAKE_CURRENT_SOURCE_DIR}/main.c)
  add_library(${name}_parts STATIC ${with_PARTS})
  set_target_properties(${name}_parts PROPERTIES
                        ARCHIVE_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

  add_executable(anyverbs_${name} main.c ${with_MAIN})
  target_link_libraries(anyverbs_${name} PRIVATE ${name}_parts)
  set_target_properties(anyverbs_${name} PROPERTIES OUTPUT_NAME anyverbs-${name}
                        RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/anyverbs)
  if(with_LOADS_LIBRARY)
    set_target_properties(anyverbs_${name} PROPERTIES
                          INSTALL_RPATH "$ORIGIN/.." BUILD_WITH_INSTALL_RPATH ON)
  endif()
  install(TARGETS anyverbs_${name} DESTINATION lib/anyverbs)
endfunction()
