# shellcheck shell=bash disable=SC2154,SC2016 # harness.sh sets the variables; jobs expand their own
# Partitions and killed agents lose no job, and run none twice.

# shellcheck source=tests/sched/nodes.bash
source "$here/../sched/nodes.bash"

test_a_start_that_has_not_left_goes_elsewhere() {
    make_cluster 2 --policy round-robin
    cut_off 2
    local first second
    first=$(sched 1 submit hostname)
    second=$(sched 1 submit hostname)
    equals "$(sched 1 wait "$first" "$second")" $'host1\nhost1'
    expect 125 sched 1 submit --node node2 touch ran
    contains "$err" "can't start the job on node2"

    plug_in 2
    await "the nodes to meet again" sees_nodes 1 2
    status_is 2 '[.jobs[].node] == ["node1", "node1"]' || fail "$(sched 2 status)"
    [[ ! -e ran ]] || fail "a job that was refused has run"
}

# has_carried N BYTES
has_carried() {
    (($(tc -statistics -json qdisc show dev "node$1" | jq '.[0].bytes') > $2))
}

test_a_start_that_may_have_arrived_waits_for_its_node() {
    needs tc
    make_cluster 2
    # The start leaves whole, but takes seconds on this link, which is cut meanwhile.
    tc qdisc add dev node2 root tbf rate 40kbit burst 5000 limit 20000 ||
        skip "the kernel can't limit a link's rate"
    local id
    sched 1 submit --node node2 sh -c 'hostname >>runs' "$(printf %040000d 0)" >id 2>remark &
    await "the start to leave" has_carried 2 8000
    cut_off 2
    wait $!
    id=$(<id)
    contains "$(<remark)" "job $id waits for its node"
    kill_agent 1
    start_agent 1
    await "the job to show as unreachable" status_is 1 '.jobs[0].state == "unreachable"'
    [[ ! -e runs ]] || fail "it has run on $(<runs)"

    tc qdisc delete dev node2 root
    plug_in 2
    expect 0 sched 1 wait "$id"
    equals "$(<runs)" host2
}

test_wait_outlasts_a_partition() {
    make_cluster 3
    local id waiter
    id=$(sched 1 submit --node node2 sh -c 'seq 100000; until [ -e go ]; do sleep 0.05; done
        seq 100001 200000; exit 5')
    sched 3 wait "$id" >output &
    waiter=$!
    await "the first output" grep -qx 100000 output
    cut_off 2
    await "the partition to show" status_is 3 '.nodes[1].state == "unreachable" and
        .jobs[0].state == "unreachable" and .jobs[0].node == "node2"'
    equals "$(job_field 1 "$id" state)" unreachable
    expect 125 sched 1 cancel "$id"
    contains "$err" "is on node2, which is unreachable"
    touch go
    expect 5 sched 2 wait "$id"

    plug_in 2
    expect 5 wait $waiter
    seq 200000 | cmp - output
}

test_cancel_kills_what_ignores_sigterm() {
    make_cluster 2
    local id
    id=$(sched 1 submit --node node2 sh -c 'trap "" TERM; : >up; sleep 1000')
    await "the job" test -e up
    expect 0 sched 1 cancel "$id"
    expect 137 sched 1 wait "$id"
}

# submit_until_told N   notes "ID TOKEN" for each job that gets an id
submit_until_told() {
    local i id
    for ((i = 0; i < 2000; i++)); do
        [[ ! -e enough ]] || break
        if id=$(sched "$1" submit sh -c 'echo $0 >>runs; echo $0' "$1.$i" 2>/dev/null); then
            echo "$id $1.$i" >>accepted
        else
            sleep 0.02
        fi
    done
}

test_agents_are_killed_amid_submissions() {
    make_cluster 3 --policy round-robin
    local node round submitters=() ids
    for node in 1 2 3; do
        submit_until_told $node &
        submitters+=($!)
    done
    RANDOM=${TEST_SEED:-1}
    for ((round = 0; round < 30; round++)); do
        sleep "0.$((RANDOM % 4))$((RANDOM % 10))"
        node=$((RANDOM % 3 + 1))
        if ((round % 10 == 5)); then
            cut_off $node
            sleep $((RANDOM % 6))
            plug_in $node
        else
            kill_agent $node
            start_agent $node
        fi
    done
    touch enough
    wait "${submitters[@]}"

    mapfile -t ids < <(cut -d ' ' -f 1 accepted)
    ((${#ids[@]} >= 30)) || fail "only ${#ids[@]} jobs were accepted"
    expect 0 sched 1 wait "${ids[@]}"
    equals "$out" "$(cut -d ' ' -f 2 accepted)"
    await "all jobs to end" status_is 2 '.jobs | all(.state == "done")'
    equals "$(sort runs | uniq -d)" ""
    status_is 3 ".jobs | length == $(wc -l <runs)" || fail "the runs are not those of the status"
    echo "${#ids[@]} jobs were accepted, and $(wc -l <runs) ran"
}

test_jobs_of_a_silent_node_are_seen_and_can_be_given_up() {
    make_cluster 3
    local own sent waiter
    own=$(sched 2 submit --node node2 sleep 1000)
    sent=$(sched 1 submit --node node2 sleep 1000)
    await "the jobs to run" status_is 3 '[.jobs[].state] == ["running", "running"]'
    sched 3 wait "$sent" 2>remark &
    waiter=$!
    kill_agent 2
    status_is 1 '[.jobs[].state] == ["unreachable", "unreachable"]' || fail "$(sched 1 status)"
    expect 125 sched 1 cancel "$own"
    contains "$err" "--force gives it up"

    expect 0 sched 1 cancel --force "$own" "$sent"
    contains "$err" "job $own is given up" "job $sent is given up"
    expect 125 wait $waiter
    contains "$(<remark)" "job $sent is lost: it was given up"
    kill_agent 3
    start_agent 3
    status_is 3 '[.jobs[].state] == ["lost", "lost"]' || fail "$(sched 3 status)"
    expect 0 sched 3 cancel "$own"

    start_agent 2
    await "the jobs to end" status_is 1 '[.jobs[].state] == ["cancelled", "cancelled"]'
    expect 143 sched 3 wait "$own"
}

test_a_node_that_is_only_remembered_holds_up_no_start() {
    make_cluster 2 --policy round-robin
    kill_agent 1
    cut_off 2
    start_agent 1
    # A start that is tried there takes 3 s.
    on 1 timeout 2.5 sh -c '"$0" sched submit hostname && "$0" sched submit hostname' "$anyverbs" >ids
    equals "$(sched 1 wait "$(head -1 ids)" "$(tail -1 ids)")" $'host1\nhost1'
}

test_a_command_may_follow_the_agent_s_start_at_once() {
    make_nodes 2
    start_agent 1
    sched 2 submit --node node1 hostname >id &
    local submitter=$!
    launch_agent 2 --join $subnet.1
    wait $submitter
    equals "$(sched 2 wait "$(<id)")" host1
}

test_status_waits_little_for_a_node_that_has_vanished() {
    needs script
    make_cluster 3
    local id
    id=$(sched 1 submit --node node2 sleep 1000)
    cut_off 2
    # The mesh takes 4 s.
    expect 0 on 1 timeout 3.5 script --quiet --return --command "$anyverbs sched status" /dev/null </dev/null
    grep -q '^node2 .* unreachable' <<<"$out" || fail "$out"
    await "the loss" grep -q "node2 is unreachable" agent1.log
    expect 0 on 1 timeout 3 "$anyverbs" sched status "$id"
    grep -q "^$id .* unreachable" <<<"$out" || fail "$out"
}
