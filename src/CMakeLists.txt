add_compile_options(-Wconversion -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wcast-qual
                    -Wformat=2 -Wundef -Wvla -Wwrite-strings)

file(GLOB device_sources CONFIGURE_DEPENDS util/*.c core/*.c link/*.c roce/*.c backend_*/*.c verbs/*.c
     cm/*.c control/*.c capture/*.c inject/*.c seal/*.c monitor/*.c wait/*.c trace/*.c check/setting.c)

function(compile_device target)
  target_sources(${target} PRIVATE ${device_sources})
  target_include_directories(${target} PRIVATE . ${PROJECT_SOURCE_DIR}/include)
  target_compile_definitions(${target} PRIVATE AV_PCAP_SONAME="${PCAP_SONAME}"
                                               AV_SODIUM_SONAME="${SODIUM_SONAME}")
  target_compile_options(${target} PRIVATE -fno-semantic-interposition)
endfunction()

# For the static libraries and the unit tests.
add_library(anyverbs_objects OBJECT)
compile_device(anyverbs_objects)
target_include_directories(anyverbs_objects INTERFACE . ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(anyverbs_objects PUBLIC Threads::Threads ${CMAKE_DL_LIBS})

if(ANYVERBS_LTO AND NOT ANYVERBS_SANITIZE AND NOT CMAKE_BUILD_TYPE STREQUAL Debug)
  include(CheckIPOSupported)
  check_ipo_supported(RESULT use_lto)
endif()

add_library(anyverbs SHARED)
if(use_lto)
  # Compiled a second time: an archive of such objects would link only with this very compiler.
  compile_device(anyverbs)
  set_target_properties(anyverbs PROPERTIES INTERPROCEDURAL_OPTIMIZATION ON)
else()
  target_sources(anyverbs PRIVATE $<TARGET_OBJECTS:anyverbs_objects>)
endif()
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/verbs/exports.map)
target_include_directories(anyverbs INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                                              $<INSTALL_INTERFACE:include>)
target_link_libraries(anyverbs PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
# nodelete: our threads and fork handlers may outlive a dlclose.
target_link_options(anyverbs PRIVATE -Wl,--version-script=${exports} -Wl,-z,nodelete)
if(NOT ANYVERBS_SANITIZE)
  target_link_options(anyverbs PRIVATE -Wl,-z,defs)
endif()
set_target_properties(anyverbs PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0
                                          LINK_DEPENDS ${exports})
install(TARGETS anyverbs EXPORT anyverbs-targets LIBRARY DESTINATION lib)

if(CMAKE_SIZEOF_VOID_P EQUAL 8)
  add_subdirectory(view)
endif()
add_subdirectory(check)
add_subdirectory(vapi)
add_subdirectory(cli)
add_subdirectory(tool)

# All that is installed, without the tests.
get_directory_property(vapi_targets DIRECTORY vapi BUILDSYSTEM_TARGETS)
add_custom_target(product)
add_dependencies(product anyverbs anyverbs_cli ${vapi_targets})

foreach(program report cosched place probe sched)
  add_subdirectory(${program})
  if(TARGET anyverbs_${program})
    add_dependencies(anyverbs_cli anyverbs_${program})
  endif()
endforeach()
