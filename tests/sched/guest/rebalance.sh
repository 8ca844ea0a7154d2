# shellcheck shell=bash disable=SC2154 # harness.sh and nodes.bash set the variables
# For proof/rebalance.sh, in the guest.

# shellcheck source=tests/sched/nodes.bash
source "$here/../sched/nodes.bash"
# shellcheck source=tests/cluster/verdicts.sh
source "$here/../cluster/verdicts.sh"

burn=$build/tests/sched/sched_burn
repeats=$TEST_REPEATS
long_seconds=$TEST_SECONDS
declare -A sums

seconds_since() {
    calculate "$EPOCHREALTIME - $1"
}

# steps_for SHARE   of a long job
steps_for() {
    printf '%.0f' "$(calculate "$1 * $long_seconds * $steps_in_a_second")"
}

open_nodes() {
    local node start=$EPOCHREALTIME
    "$burn" 300 0 >/dev/null
    steps_in_a_second=$(calculate "300 / $(seconds_since "$start")")
    make_nodes 2
    for node in 1 2; do
        taskset --pid --cpu-list $((node - 1)) $$ >/dev/null
        start_agent $node --join "$subnet.1"
    done
    taskset --pid --cpu-list 0,1 $$ >/dev/null
    await "the nodes to meet" sees_nodes 1 2
    (await "CRIU on both nodes" status_is 1 'all(.nodes[]; .criu and .cpus == 1)') ||
        fail "$(sched 1 status --json)"
}

test_move_costs() {
    local mebibytes id node
    open_nodes
    echo "What a move costs"
    for mebibytes in 1 16; do
        id=$(sched 1 submit --node node1 -- "$burn" "$(steps_for 100)" $mebibytes)
        sleep 2
        for node in 2 1; do
            sched 1 migrate "$id" node$node 2>&1 | sed 's/^/  /'
        done
        sched 1 cancel "$id" >/dev/null
        sched 1 wait "$id" &>/dev/null || true
    done
}

# run_jobs POLICY SHARE...   sets $seconds and $moves. Nothing polls while the jobs run.
run_jobs() {
    local share steps=() ids=() start i sum
    for share in "${@:2}"; do
        steps+=("$(steps_for "$share")")
    done
    sched 1 policy "$1" >/dev/null
    sleep 3
    start=$EPOCHREALTIME
    for i in "${!steps[@]}"; do
        ids[i]=$(sched 1 submit -- "$burn" "${steps[i]}" 1)
    done
    for i in "${!ids[@]}"; do
        sum=$(sched 1 wait "${ids[i]}")
        equals "$sum" "${sums[${steps[i]}]:=$sum}"
    done
    seconds=$(seconds_since "$start")
    moves=0
    for i in "${ids[@]}"; do
        moves=$((moves + $(job_field 1 "$i" moves)))
    done
}

# compare NAME SHARE...   sets $saving, in percent, and $fewest_moves. The order turns, so that a
# drift of the machine's speed touches both alike.
compare() {
    local -A total=([round-robin]=0 [rebalance]=0)
    local order=(round-robin rebalance) repeat policy
    fewest_moves=$#
    echo "$1: jobs of ${*:2} times about $long_seconds s"
    for ((repeat = 0; repeat < repeats; repeat++)); do
        for policy in "${order[@]}"; do
            run_jobs "$policy" "${@:2}"
            printf '  %-12s %6.1f s, moves: %d\n' "$policy" "$seconds" "$moves"
            [[ $policy != rebalance ]] || ((moves >= fewest_moves)) || fewest_moves=$moves
            total[$policy]=$(calculate "${total[$policy]} + $seconds")
        done
        order=("${order[1]}" "${order[0]}")
    done
    saving=$(calculate "100 * (1 - ${total[rebalance]} / ${total[round-robin]})")
}

test_policies() {
    open_nodes
    compare uneven 1 0.1 1 0.1
    judge "time saved, in percent" "$saving" ">= 25"
    judge "moves in each run" "$fewest_moves" ">= 1"
    compare even 0.5 0.5 0.5 0.5
    judge "time lost, in percent" "-($saving)" "< 3"
    ((misses == 0)) || fail "$misses missed"
}
