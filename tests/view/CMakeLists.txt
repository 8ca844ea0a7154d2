if(NOT TARGET anyverbs_view)
  return()
endif()
find_library(IBVERBS_LIBRARY ibverbs REQUIRED)
find_library(RDMACM_LIBRARY rdmacm)

# Linked with the system's libraries alone, as an unmodified program is.
string(REPLACE "," "+" sanitizers "${ANYVERBS_SANITIZE}") # a comma would split an expression

function(add_view_test name)
  add_executable(view_${name} ${name}_test.c)
  target_link_libraries(view_${name} PRIVATE ${ARGN} ${CMOCKA_LIBRARY} ${CMAKE_DL_LIBS})
  target_include_directories(view_${name} PRIVATE ..)
  target_compile_definitions(view_${name} PRIVATE IS_SANITIZED=$<BOOL:${sanitizers}>)
  add_dependencies(view_${name} anyverbs)
  add_test(NAME view.${name} COMMAND ${PROJECT_SOURCE_DIR}/tests/abi/preload.sh
                                     $<TARGET_FILE:anyverbs> $<TARGET_FILE:view_${name}>)
  set_tests_properties(view.${name} PROPERTIES TIMEOUT 120)
endfunction()

add_view_test(calls)
add_view_test(listing)
add_view_test(manners Threads::Threads)
add_view_test(newer ${IBVERBS_LIBRARY})
add_script_tests(view tools)

# A sanitizer's own wrappers come first, and rename calls.
if(NOT sanitizers)
  add_library(view_neighbour SHARED plugins/neighbour.c)
  target_link_libraries(view_neighbour PRIVATE ${CMAKE_DL_LIBS})
  set_target_properties(view_neighbour PROPERTIES
                        LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  add_view_test(neighbours view_neighbour)
endif()

set(plugins ${CMAKE_CURRENT_BINARY_DIR}/plugins)
function(add_plugin name source folder)
  add_library(view_${name} SHARED plugins/${source}.c)
  target_link_libraries(view_${name} PRIVATE ${ARGN} ${CMAKE_DL_LIBS})
  set_target_properties(view_${name} PROPERTIES PREFIX "" OUTPUT_NAME ${name}
                                                LIBRARY_OUTPUT_DIRECTORY ${plugins}/${folder})
  add_dependencies(view_loader view_${name})
endfunction()

if(RDMACM_LIBRARY)
  add_view_test(loader)
  target_compile_definitions(view_loader PRIVATE PLUGINS="${plugins}"
                                                 SYSTEM_IBVERBS="${IBVERBS_LIBRARY}")
  add_plugin(user_lazy user . -Wl,-z,lazy ${RDMACM_LIBRARY} ${IBVERBS_LIBRARY})
  add_plugin(user_now user . -Wl,-z,now,-z,relro ${RDMACM_LIBRARY} ${IBVERBS_LIBRARY})
  target_compile_options(view_user_now PRIVATE -fno-plt)
  add_plugin(by_runpath inner inner)
  add_plugin(by_origin inner inner)
  add_plugin(needed inner inner)
  add_plugin(outer outer . -Wl,--no-as-needed view_needed ${IBVERBS_LIBRARY})
else()
  message(STATUS "The test of dlopen is left out: librdmacm is missing (Debian: librdmacm-dev)")
endif()
