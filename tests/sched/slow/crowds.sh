# shellcheck shell=bash disable=SC2154,SC2016 # harness.sh sets the variables; jobs expand their own
# Many nodes, many jobs, and much output.

# shellcheck source=tests/sched/nodes.bash
source "$here/../sched/nodes.bash"

# burst N COUNT COMMAND...   submits them all at once, and leaves their ids in $ids
burst() {
    local i submitters=()
    for ((i = 0; i < $2; i++)); do
        sched "$1" submit "${@:3}" >"id.$i" &
        submitters+=($!)
    done
    for i in "${submitters[@]}"; do
        wait "$i"
    done
    mapfile -t ids < <(cat id.*)
    rm id.*
    equals "$(printf '%s\n' "${ids[@]}" | sort -u | wc -l)" "$2"
}

test_a_burst_spreads_over_the_nodes() {
    make_cluster 4
    burst 1 100 sleep 1000
    sched 2 status --json | jq -c '[.jobs | group_by(.node)[] | length]'
    status_is 2 '[.jobs | group_by(.node)[] | length] | length == 4 and min >= 10' ||
        fail "the jobs are not spread"
    expect 0 sched 3 cancel "${ids[@]}"
    status_is 4 '.jobs | length == 100 and all(.state == "cancelled")' || fail "$(sched 4 status)"
}

test_sleepers_spread_over_the_nodes() {
    make_cluster 4
    local count
    for count in 1 2 3 4; do
        await "all to be known as idle" status_is 1 '.nodes | all(.load < 0.1)'
        sched 1 submit sleep 1000
        # Until its node has measured it, and node 1 has heard.
        sleep 3
        status_is 1 "[.jobs[].node] | unique | length == $count" || fail "$(sched 1 status)"
    done
}

test_status_shows_the_load_that_the_policy_sees() {
    make_cluster 2
    on 1 timeout 90 sh -c 'while :; do :; done' &
    sleep 2
    await "the other program to be left out" status_is 1 '[.nodes[].load] == [0, 0]'
}

test_32_agents() {
    needs_plain_build
    make_cluster 32
    expect 0 sched 17 policy round-robin
    status_is 32 '.nodes | all(.policy == "round-robin")' || fail "$(sched 32 status)"
    burst 5 64 hostname
    expect 0 sched 23 wait "${ids[@]}"
    equals "$(sort -V <<<"$out")" "$(printf 'host%d\n' {1..32} {1..32} | sort -V)"
}

test_status_lists_more_jobs_than_a_page() {
    make_cluster 2
    on 1 sh -ec 'for i in $(seq 1100); do "$0" sched submit --node node2 true; done' "$anyverbs" >ids
    equals "$(sched 1 status --json | jq --raw-output '.jobs[].id')" "$(<ids)"
}

test_much_output_and_a_long_command() {
    make_cluster 2
    local word
    word=$(printf %0100000d 7)
    equals "$(sched 1 wait "$(sched 1 submit --node node2 seq 20000000)" | cksum)" "$(seq 20000000 | cksum)"
    equals "$(sched 1 wait "$(sched 1 submit --node node2 echo "$word"{0..9})" | cksum)" \
        "$(echo "$word"{0..9} | cksum)"
}
