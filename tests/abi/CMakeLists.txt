find_library(IBVERBS_LIBRARY ibverbs REQUIRED)

function(add_abi_test name)
  add_test(NAME abi.${name} COMMAND ${ARGN})
  set_tests_properties(abi.${name} PROPERTIES LABELS abi SKIP_RETURN_CODE 77 TIMEOUT 120)
endfunction()

function(add_abi_program name)
  add_executable(abi_${name} ${name}_test.c)
  target_link_libraries(abi_${name} PRIVATE ${ARGN} ${CMOCKA_LIBRARY} Threads::Threads)
  target_include_directories(abi_${name} PRIVATE ${PROJECT_SOURCE_DIR}/src)
endfunction()

# Linked with us alone, as a VAPI program is.
function(add_linked_test name)
  add_abi_program(${name} anyverbs ${ARGN})
  add_abi_test(${name} abi_${name})
endfunction()

# Linked with the system's libraries alone, as an unmodified program is.
function(add_preloaded_test name)
  add_abi_program(${name} ${ARGN} ${IBVERBS_LIBRARY})
  add_dependencies(abi_${name} anyverbs)
  add_abi_test(${name} ${CMAKE_CURRENT_SOURCE_DIR}/preload.sh $<TARGET_FILE:anyverbs>
               $<TARGET_FILE:abi_${name}>)
endfunction()

add_linked_test(device)
add_linked_test(query test_support)
add_linked_test(helpers ${CMAKE_DL_LIBS})
target_compile_definitions(abi_helpers PRIVATE SYSTEM_IBVERBS="${IBVERBS_LIBRARY}")
add_preloaded_test(first_abi ${CMAKE_DL_LIBS})

foreach(vendor mlx5 mlx4 efa mana)
  find_library(VENDOR_${vendor}_LIBRARY ${vendor})
  if(VENDOR_${vendor}_LIBRARY)
    add_preloaded_test(${vendor} ${VENDOR_${vendor}_LIBRARY})
  endif()
endforeach()

add_abi_program(mapping)
target_sources(abi_mapping PRIVATE ${PROJECT_SOURCE_DIR}/src/core/mapping.c)
target_link_options(abi_mapping PRIVATE -Wl,--wrap=ioctl,--wrap=open,--wrap=read)
target_compile_options(abi_mapping PRIVATE -U_FORTIFY_SOURCE) # it would rename those calls
add_abi_test(mapping abi_mapping)

add_abi_test(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.sh $<TARGET_FILE:anyverbs>
             ${IBVERBS_LIBRARY})
foreach(program ibv_devices ibv_devinfo ib_write_bw rping ucx_info fi_info)
  add_abi_test(stock.${program} ${CMAKE_CURRENT_SOURCE_DIR}/stock.sh $<TARGET_FILE:anyverbs>
               ${program})
endforeach()

foreach(backend shm tcp udp raw)
  add_abi_test(pyverbs.${backend} ${CMAKE_CURRENT_SOURCE_DIR}/pyverbs.sh $<TARGET_FILE:anyverbs_cli>
               ${backend} ${PROJECT_SOURCE_DIR}/docs/verbs.md)
  set_tests_properties(abi.pyverbs.${backend} PROPERTIES LABELS "abi;slow" TIMEOUT 900)
endforeach()

find_library(RDMACM_LIBRARY rdmacm)
if(RDMACM_LIBRARY)
  add_executable(abi_probe table/absent_calls.c table/capabilities.c table/cm_calls.c
                 table/device_calls.c table/object_calls.c table/probe.c table/rsocket_calls.c
                 table/undeclared_calls.c)
  target_link_libraries(abi_probe PRIVATE test_verbs ${RDMACM_LIBRARY} ${CMAKE_DL_LIBS})
  target_include_directories(abi_probe PRIVATE ${PROJECT_SOURCE_DIR}/src)
  add_abi_test(table ${CMAKE_CURRENT_SOURCE_DIR}/table/check.sh ${PROJECT_SOURCE_DIR}
               $<TARGET_FILE:abi_probe> $<TARGET_FILE:anyverbs> ${IBVERBS_LIBRARY}
               ${RDMACM_LIBRARY} ${CMAKE_C_COMPILER})
else()
  message(STATUS "docs/verbs.md is not tested: librdmacm is missing (Debian: librdmacm-dev)")
endif()
