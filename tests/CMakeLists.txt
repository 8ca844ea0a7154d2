# A test exits with 77 to say that it can't run here, and prints why.
# Tests labelled "slow" are left to scripts/test-slow.

include_directories(SYSTEM ${CMOCKA_INCLUDE_DIR})

# Their programs stay in their own folders, and out of the prefix.
unset(CMAKE_RUNTIME_OUTPUT_DIRECTORY)
unset(CMAKE_ARCHIVE_OUTPUT_DIRECTORY)

foreach(suite support unit behaviour backends wire roce cm vapi cli capture view stacks bench abi
              native storage guest explain check inject seal survival monitor report cosched trace
              place probe sched cluster moving fuzz package)
  add_subdirectory(${suite})
endforeach()
