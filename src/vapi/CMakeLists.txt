# The four libraries of Mellanox's VAPI, their headers, and the prefix that old makefiles expect.

# Makes libNAME.so (target NAME) and libNAME.a (target NAME_static) from one set of objects.
function(add_vapi_library name)
  set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports/${name}.map)
  add_library(${name}_objects OBJECT ${ARGN})
  target_include_directories(${name}_objects PRIVATE ${PROJECT_SOURCE_DIR}/include)
  target_compile_options(${name}_objects PRIVATE -fno-semantic-interposition)

  add_library(${name} SHARED $<TARGET_OBJECTS:${name}_objects>)
  target_link_options(${name} PRIVATE -Wl,--version-script=${exports})
  set_target_properties(${name} PROPERTIES
                        VERSION ${PROJECT_VERSION} SOVERSION 0 LINK_DEPENDS ${exports}
                        INSTALL_RPATH "$ORIGIN" BUILD_WITH_INSTALL_RPATH ON)

  add_library(${name}_static STATIC $<TARGET_OBJECTS:${name}_objects>)
  set_target_properties(${name}_static PROPERTIES OUTPUT_NAME ${name})

  foreach(target ${name} ${name}_static)
    target_include_directories(${target} INTERFACE
                               $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                               $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include/vapi>
                               $<INSTALL_INTERFACE:include> $<INSTALL_INTERFACE:include/vapi>)
  endforeach()
  install(TARGETS ${name} ${name}_static EXPORT anyverbs-targets DESTINATION lib)
endfunction()

add_vapi_library(vapi
                 address.c async.c backlog.c block.c cq.c dispatcher.c explain.c fmr.c handles.c
                 hca.c hca_query.c mr.c mtl_common.c multicast.c mw.c notify.c pd.c poll.c post.c
                 post_receive.c qp.c qp_state.c queue.c region.c roce.c srq.c srq_room.c store.c
                 text_masks.c text_names.c text_results.c transitions.c unsupported.c watcher.c)
add_vapi_library(mtl_common mtl_common.c)
add_vapi_library(mosal mosal.c)
add_vapi_library(mpga mpga.c)

# Both forms bring the device along, so that a program works by linking alone.
target_link_libraries(vapi PRIVATE anyverbs Threads::Threads)
target_sources(vapi_static PRIVATE $<TARGET_OBJECTS:anyverbs_objects>)
target_link_libraries(vapi_static INTERFACE -pthread ${CMAKE_DL_LIBS})
# The table of handles lasts as long as the process.
target_link_options(vapi PRIVATE -Wl,-z,nodelete)

set(header_root ${PROJECT_SOURCE_DIR}/include/vapi)
file(GLOB_RECURSE headers CONFIGURE_DEPENDS RELATIVE ${header_root} ${header_root}/*.h)
foreach(header ${headers})
  configure_file(${header_root}/${header} ${PROJECT_BINARY_DIR}/include/vapi/${header} COPYONLY)
endforeach()
install(DIRECTORY ${header_root} DESTINATION include)

# MTHOME: relative links into the prefix, so that the two move together.
set(mthome lib/anyverbs/mthome)
function(link_into_mthome folder path)
  get_filename_component(name ${path} NAME)
  file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/${mthome}/${folder})
  file(CREATE_LINK ../../../../${path} ${PROJECT_BINARY_DIR}/${mthome}/${folder}/${name} SYMBOLIC)
endfunction()

file(GLOB top_entries RELATIVE ${PROJECT_SOURCE_DIR} ${header_root}/*)
foreach(entry include/vapi ${top_entries})
  link_into_mthome(include ${entry})
endforeach()
foreach(name vapi mtl_common mosal mpga)
  foreach(suffix a so so.0)
    link_into_mthome(lib lib/lib${name}.${suffix})
  endforeach()
endforeach()
# $ORIGIN is the folder in which a library was found, not the one that the link leads to.
link_into_mthome(lib lib/libanyverbs.so.0)
install(DIRECTORY ${PROJECT_BINARY_DIR}/${mthome}/include ${PROJECT_BINARY_DIR}/${mthome}/lib
        DESTINATION ${mthome})

add_executable(vstat vstat.c)
target_link_libraries(vstat PRIVATE vapi)
set_target_properties(vstat PROPERTIES
                      RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${mthome}/bin
                      INSTALL_RPATH "$ORIGIN/../../.." BUILD_WITH_INSTALL_RPATH ON)
install(TARGETS vstat DESTINATION ${mthome}/bin)
