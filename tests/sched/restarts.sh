# shellcheck shell=bash disable=SC2154,SC2016 # harness.sh sets the variables; jobs expand their own
# Agents that come late, end, or are killed.

# shellcheck source=tests/sched/nodes.bash
source "$here/../sched/nodes.bash"

# submit_gated N NODE NAME   the job notes each of its runs, and ends once there is a file NAME.go
submit_gated() {
    sched "$1" submit --node "$2" sh -c 'echo before; echo run >>$0.runs
        until [ -e $0.go ]; do sleep 0.02; done; echo after; : >$0.over; exit 3' "$3"
    await "job $3" test -e "$3.runs"
}

test_joining_waits_for_the_other_and_is_remembered() {
    make_nodes 3
    echo "$subnet.1 first" >hosts
    on 2 mount --no-mtab --bind hosts /etc/hosts
    start_agent 2 --join first --port 7500
    await "the remark" grep -q "can't join first:7500 yet" agent2.log
    stop_agent 2
    start_agent 2 --port 7500
    start_agent 1 --port 7500
    start_agent 3 --join $subnet.2:7500
    await "all to meet" sees_nodes 1 3
    await "all to meet" sees_nodes 3 3
    equals "$(sched 3 wait "$(sched 3 submit --node $subnet.1 hostname)")" host1
}

test_a_wrong_key_is_reported() {
    make_cluster 2
    stop_agent 2
    (umask 077 && head -c 32 /dev/urandom >other)
    start_agent 2 --key-file other --join $subnet.1
    await "the remark" grep -q "wrong key" agent2.log
    status_is 2 '.nodes | length == 1' || fail "$(sched 2 status)"
}

test_agents_on_roce_prove_the_key_themselves() {
    make_cluster 2 --backend roce
    equals "$(sched 1 wait "$(sched 1 submit --node node2 hostname)")" host2
    sched 1 wait "$(sched 1 submit --node node2 env)" >environment
    contains "$(<environment)" ANYVERBS_INTERFACE=eth0
    ! grep -F "$scratch/key" environment || fail "a job was told where the agent's key is"
    stop_agent 2
    start_agent 2 --backend roce
    equals "$(sched 2 wait "$(sched 2 submit --node node1 hostname)")" host1
    stop_agent 2
    (umask 077 && head -c 32 /dev/urandom >other)
    start_agent 2 --backend roce --key-file other --join $subnet.1
    await "the remark" grep -q "wrong key" agent2.log
    status_is 2 '.nodes | length == 1' || fail "$(sched 2 status)"
}

test_a_restarted_agent_takes_its_jobs_back() {
    make_cluster 3
    local first second waiter
    first=$(submit_gated 1 node2 first)
    second=$(submit_gated 1 node2 second)
    sched 3 wait "$second" >second.out &
    waiter=$!
    await "the first output" test -s second.out

    kill_agent 2
    touch first.go
    await "the first job to end" test -e first.over
    start_agent 2
    expect 3 sched 2 wait "$first"
    equals "$out" $'before\nafter'
    equals "$(job_field 2 "$second" state)" running

    # With its home gone too, and the agent of the one who waits.
    kill_agent 1
    stop_agent 2
    kill_agent 3
    start_agent 2
    start_agent 3
    touch second.go
    expect 3 wait $waiter
    equals "$(<second.out)" $'before\nafter'
    start_agent 1
    await "the home to hear of it" status_is 1 '[.jobs[].exit_status] == [3, 3]'
    equals "$(cat first.runs second.runs)" $'run\nrun'
}

test_a_job_is_lost_with_its_node_s_folder() {
    make_cluster 2
    local id
    id=$(submit_gated 1 node2 job)
    kill_agent 2
    start_agent 2 --state other --join $subnet.1
    await "the loss" status_is 1 '.jobs[0].state == "lost"'
    expect 125 sched 1 wait "$id"
    contains "$err" "has forgotten it"

    stop_agent 2
    start_agent 2
    touch job.go
    expect 3 sched 2 wait "$id"
    equals "$(<job.runs)" run
}

test_a_lost_job_says_why() {
    make_cluster 2
    local id pid
    await "the trials of CRIU" status_is 1 '.nodes | all(.criu != null)'
    id=$(submit_gated 1 node2 job)
    pid=$(job_field 1 "$id" pid)
    # Where this fails, its cause must not pass for that of the loss.
    status_is 1 '.nodes | any(.criu)' || expect 125 sched 1 migrate "$id" node1
    kill -KILL "$(cut -d ' ' -f 4 "/proc/$pid/stat")"
    expect 125 sched 1 wait "$id"
    contains "$err" "its keeper was killed"
    contains "$(sched 1 status)" "Job $id is lost: its keeper was killed"
}
