# shellcheck shell=bash disable=SC2154 # harness.sh sets the variables
# Open MPI and Slurm start MPI jobs over our device on the test hosts, with only what `run --mpi` sets.

# shellcheck source=tests/cluster/rig.sh
source "$here/../cluster/rig.sh"

sent_by() {
    on_host "$1" "$anyverbs" run cat /sys/class/infiniband/anyverbs0/ports/1/hw_counters/sent_bytes
}

# runs_collectives LAUNCHER-OPTION...
runs_collectives() {
    needs mpicc
    OMPI_CC=cc mpicc -O1 -o collectives "$here/../stacks/mpi_collectives.c" ||
        skip "mpicc can't build a program"
    launch_by_slot 8
    OWN_VARIABLE=passed expect 0 "${on_head[@]}" "$anyverbs" run --mpi --wait sleep -- \
        "${launch[@]}" "$@" ./collectives
    equals "$out" "8 ranks on 4 hosts agree"
    # mpirun warns when its agent has started before it could move that to a process group.
    equals "$(sed '/plm:rsh: Warning: setpgid/d' <<<"$err")" ""
    local host
    for host in "${hosts[@]}"; do
        # The longest all-to-all alone sends 256 KiB from each of 2 ranks to 7 others.
        (($(sent_by "$host") >= 2 * 7 * 256 * 1024)) || fail "$host sent $(sent_by "$host") bytes"
    done
}

test_open_mpi() {
    use_open_mpi
    runs_collectives -x OWN_VARIABLE
}

test_slurm() {
    use_slurm
    runs_collectives
}

# Under Slurm's default barrier, the ranks of other hosts would have gone by then.
test_slurm_finalize_waits_for_a_late_rank() {
    use_slurm
    needs mpicc
    OMPI_CC=cc mpicc -o late "$here/../cluster/mpi_late.c" || skip "mpicc can't build a program"
    launch_by_slot 4
    expect 0 "${on_head[@]}" "$anyverbs" run --mpi --wait sleep -- "${launch[@]}" ./late
    equals "$err" ""
}
