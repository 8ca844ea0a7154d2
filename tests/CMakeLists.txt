# A test exits with 77 to say that it can't run here, and prints why.
# Tests labelled "slow" are left to scripts/test-slow.

include_directories(SYSTEM ${CMOCKA_INCLUDE_DIR})

foreach(suite support unit behaviour backends wire roce cm vapi cli capture view stacks bench abi
              native storage guest explain check inject seal survival monitor report cosched trace
              place probe sched cluster moving fuzz package)
  if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/${suite}/CMakeLists.txt)
    add_subdirectory(${suite})
  endif()
endforeach()
