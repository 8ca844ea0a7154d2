# Jobs on four uneven hosts, started by Open MPI and by Slurm.
if(TARGET anyverbs_view)
  add_script_tests(cluster launch slow)
  add_script_tests(cluster placement slow)
endif()
