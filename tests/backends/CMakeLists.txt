# What is particular to one backend, or to the choice among them.
add_scenarios(backends direct BACKENDS shm auto)
add_scenarios(backends finality BACKENDS shm)
add_scenarios(backends confinement BACKENDS shm)
add_scenarios(backends bad_neighbour BACKENDS shm)
target_include_directories(backends_bad_neighbour PRIVATE ${PROJECT_SOURCE_DIR}/src
                                                          ${PROJECT_SOURCE_DIR}/include)
add_scenarios(backends choice BACKENDS auto)
add_scenarios(backends ipv6 BACKENDS tcp udp auto)
add_scenarios(backends datagrams BACKENDS udp)
add_scenarios(backends scale BACKENDS tcp raw udp shm auto)
