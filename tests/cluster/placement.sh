# shellcheck shell=bash disable=SC2154 # harness.sh, rig.sh and loop.sh set the variables
# From probe and trace to a job that runs where `place` says. scripts/prove-placement judges the times.

# shellcheck source=tests/cluster/loop.sh
source "$here/../cluster/loop.sh"

# graph_has TRACE RANKS
graph_has() {
    expect 0 "$anyverbs" graph "$1" --json
    equals "$(jq '.ranks | length' <<<"$out")" "$2"
}

# follows_placement PATTERN METHOD   the simple methods take turns, since every job costs seconds
follows_placement() {
    echo "== $1"
    trace_by_slot "$1" $ranks ./patterns "$1" 3
    equals "$landed" "node1 node1 node2 node2 node3 node3"
    graph_has "$1" $ranks

    place "$1" "$2"
    run_as_placed "$1.$2" "$planned" -- ./patterns "$1" 1

    place "$1"
    equals "$(jq '[.candidates[].predicted_seconds] | min' <<<"$out")" "$predicted"
    equals "$(xargs -n 1 <<<"$planned" | sort | uniq --count | awk "\$1 > $slots")" ""
    run_as_placed "$1.chosen" "$planned" -- ./patterns "$1" 1
}

follows_placement_of_verbs_program() {
    echo "== ibv_rc_pingpong"
    trace_by_slot verbs 2 bash "$here/../cluster/pingpong.sh"
    graph_has verbs 2
    place verbs round-robin
    equals "$planned" "node1 node2"
    run_as_placed verbs.round-robin "$planned" -- bash "$here/../cluster/pingpong.sh"
    place verbs
    run_as_placed verbs.chosen "$planned" -- bash "$here/../cluster/pingpong.sh"
}

follows_placements() {
    needs ibv_rc_pingpong
    local i
    build_patterns
    probe_hosts
    for i in "${!patterns[@]}"; do
        follows_placement "${patterns[i]}" "${simple_methods[i]}"
    done
    follows_placement_of_verbs_program
}

test_open_mpi() {
    use_open_mpi
    follows_placements
}

test_slurm() {
    use_slurm
    follows_placements
}
