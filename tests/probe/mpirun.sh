# shellcheck shell=bash disable=SC2154 # harness.sh sets the variables
# Under the real mpirun.

# shellcheck source=tests/probe/hosts.sh
source "$here/../probe/hosts.sh"

needs_plain_build # libpmix leaks

export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 TMPDIR=$scratch

# In place of ssh, `remote` takes a host's name or address, and starts with an empty environment.
add_remote_hosts() {
    needs mpirun
    add_hosts "$@"
    local name
    {
        # shellcheck disable=SC2016 # for the script
        echo '#!/bin/sh'$'\n''case $1 in'
        for name; do
            echo "$name | $name.* | ${addresses[$name]}) holder=${holders[$name]} ;;"
        done
        cat <<END
esac
shift
exec nsenter --target \$holder --net --uts env -i PATH="$PATH" HOME="$HOME" TMPDIR="$scratch" sh -c "\$*"
END
    } >remote
    chmod +x remote
    export OMPI_MCA_plm_rsh_agent=$scratch/remote PRTE_MCA_plm_ssh_agent=$scratch/remote
    export OMPI_MCA_plm_rsh_no_tree_spawn=1 PRTE_MCA_plm_ssh_no_tree_spawn=1
    mpirun=(timeout 120 mpirun --hostfile machines)
}

probes_under_mpirun() {
    add_remote_hosts ash birch cedar
    printf '%s\n' "birch slots=3" "ash slots=1" "cedar slots=2" >machines
    expect 0 "${mpirun[@]}" --bind-to none "$anyverbs" probe --quick --output hosts
    describes hosts birch ash cedar
    equals "$(awk '/ slots=/ { print $2 }' hosts | xargs)" "slots=3 slots=1 slots=2"

    # One process on each, bound to a core.
    expect 0 "$anyverbs" probe --quick --name alone --output alone
    expect 0 "${mpirun[@]}" --map-by ppr:1:node --bind-to core "$anyverbs" probe --quick
    echo "$out" >hosts
    describes hosts birch ash cedar
    equals "$(figure hosts ash cores) $(figure hosts ash slots)" \
        "$(figure alone alone cores) $(figure alone alone cores)"

    expect 125 "${mpirun[@]}" --bind-to none "$anyverbs" probe --output missing/hosts
    contains "$err" "can't write missing/hosts on birch"

    # mpirun must find the names that the probe wrote among those of its own file.
    printf '%s slots=1\n' "${addresses[ash]}" "${addresses[birch]}" >machines
    expect 0 "${mpirun[@]}" "$anyverbs" probe --quick --output hosts
    awk '/ slots=/ { print "rank " (1 - count++) "=" $1 " slot=0" }' hosts | sort >ranks
    # shellcheck disable=SC2016 # for the ranks
    expect 0 "${mpirun[@]}" -n 2 --rankfile ranks sh -c 'echo $OMPI_COMM_WORLD_RANK $(hostname)'
    equals "$(sort <<<"$out" | xargs)" "0 birch 1 ash"
}

test_open_mpi() {
    probes_under_mpirun
}

test_newer_open_mpi() {
    [[ -x ${TEST_NEWER_PREFIX:-}/bin/mpirun && -n ${TEST_NEWER_PREFIX:-} ]] ||
        skip "TEST_NEWER_PREFIX names no prefix that has bin/mpirun"
    PATH=$TEST_NEWER_PREFIX/bin:$PATH
    probes_under_mpirun
}

test_absent_rank() {
    add_remote_hosts ash birch
    printf '%s slots=1\n' ash birch >machines
    expect 125 "${mpirun[@]}" -n 1 "$anyverbs" probe --timeout 2 : -n 1 sleep 30
    contains "$err" "rank 1 of 2 did not reach ash within 2 s; no process came from birch"
    expect 125 "${mpirun[@]}" -n 1 sleep 30 : -n 1 "$anyverbs" probe --timeout 2
    contains "$err" "rank 0 on ash did not answer within 2 s"
}
