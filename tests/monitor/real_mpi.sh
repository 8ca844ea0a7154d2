# shellcheck shell=bash disable=SC2154,SC2016 # harness.sh sets the variables
# Real MPIs and languages get exact times.

export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 TMPDIR=$scratch
export OMPI_MCA_rmaps_base_oversubscribe=1

# is_timed ARGUMENT...   of `anyverbs run`
is_timed() {
    needs jq
    needs_plain_build
    rm -rf folder
    expect 0 "$anyverbs" run --report folder "$@"
    equals "$(jq --compact-output --slurp 'map(select(.elapsed_ns > 0)) | sort_by(.rank) |
        map([.rank, .timing, .has_exited, .mpi_calls >= 2,
             .elapsed_ns - .waiting_ns > 0.99e8 + 2e8 * .rank])' folder/*)" \
        '[[0,"exact",true,true,true],[1,"exact",true,true,true]]'
    expect 0 "$anyverbs" report --json folder
    equals "$(jq '.load_balance > 0 and .load_balance <= 1' <<<"$out")" true
}

build_loads() {
    needs "$1"
    "$1" -o loads "$here/../monitor/mpi_loads.$2" || skip "$1 can't build a program"
}

test_open_mpi_on_its_own_transports() {
    build_loads mpicc.openmpi c
    is_timed mpirun.openmpi -np 2 --mca pml ob1 --mca btl self,vader ./loads
}

test_open_mpi_on_the_device() {
    build_loads mpicc.openmpi c
    is_timed --mpi mpirun.openmpi -np 2 ./loads
    equals "$(jq --slurp 'map(.flows[].sent.messages) | add > 0' folder/*)" true
}

test_fortran() {
    build_loads mpifort.openmpi f90
    is_timed mpirun.openmpi -np 2 ./loads
}

test_mpich() {
    build_loads mpicc.mpich c
    is_timed mpirun.mpich -np 2 ./loads
    build_loads mpifort.mpich f90
    is_timed mpirun.mpich -np 2 ./loads
}

test_python() {
    /usr/bin/python3 -c 'import mpi4py' || skip "python3-mpi4py is not installed"
    is_timed mpirun.openmpi -np 2 /usr/bin/python3 -c '
import time
from mpi4py import MPI
time.sleep(0.1 + 0.2 * MPI.COMM_WORLD.rank)
assert MPI.COMM_WORLD.allreduce(MPI.COMM_WORLD.rank) == 1
MPI.COMM_WORLD.Barrier()'
}
