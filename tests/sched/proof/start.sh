# shellcheck shell=bash disable=SC2154 # harness.sh sets the variables
# The time from the fork of `anyverbs sched submit` until the job's main function runs.

# shellcheck source=tests/sched/nodes.bash
source "$here/../sched/nodes.bash"

test_start() {
    needs_plain_build
    # The state is on a disk, where the default is too.
    local disk rounds=${PROOF_STARTS:-200} round kind
    needs_own_network
    disk=$(mktemp -d /var/tmp/anyverbs-proof.XXXXXX)
    scratch_too+=("$disk")
    make_cluster 2 --state "$disk"
    local clock=$build/tests/sched/sched_start_clock
    mkfifo stamps
    for ((round = 0; round < rounds; round++)); do
        on 1 "$clock" stamps >>bare
        on 1 "$clock" stamps "$anyverbs" run -- >>with-run
        on 1 "$clock" stamps "$anyverbs" sched submit --node node1 -- >>local
        on 1 "$clock" stamps "$anyverbs" sched submit --node node2 -- >>remote
    done
    status_is 2 "[.jobs[] | select(.node == \"node2\")] | length == $rounds" || fail "jobs are missing"

    echo "Starts, $rounds of each kind in turn, with the state on $(findmnt -no FSTYPE --target "$disk"):"
    printf '%-8s %10s %10s %10s\n' kind "median ms" "90% ms" "99% ms"
    for kind in bare with-run local remote; do
        sort -n $kind | awk -v kind=$kind '{ time[NR] = $1 / 1e6 } END {
            printf "%-8s %10.2f %10.2f %10.2f\n", kind, time[int((NR + 1) / 2)],
                time[int(NR * 0.9 + 0.5)], time[int(NR * 0.99 + 0.5)] }'
    done | tee table
    awk '$1 == "remote" { exit !($2 < 10) }' table || fail "the median remote start takes 10 ms or more"
}
