# shellcheck shell=bash disable=SC2154 # harness.sh and nodes.bash set variables
# For the guest, which has the real CRIU: ibv_rc_pingpong is moved about in mid-run.
# shellcheck source=tests/sched/nodes.bash
source "$here/../sched/nodes.bash"

TEST_PATIENCE=200
iterations=1000

# While the file `gate` exists, restores wait at it.
gate_criu() {
    mkdir bin
    cat >bin/criu <<SCRIPT
#!/bin/sh
while [ "\$1" = restore ] && [ -e $scratch/gate ]; do touch $scratch/reached; sleep 0.1; done
exec $(command -v criu) "\$@"
SCRIPT
    chmod +x bin/criu
    PATH=$scratch/bin:$PATH
}

# Under emulation, a quick poll would starve the agents.
sleep() {
    command sleep 0.5
}

has_probed() {
    grep -qs -e '^yes' -e failed state/"$subnet".1-*/criu-probe
}

# launch_jailed_agent N OPTION...   in a chroot, which entering a job's mount namespace would undo
launch_jailed_agent() {
    cat >jailed <<SCRIPT
#!/bin/sh -e
mkdir /run/jail
mount --rbind / /run/jail
exec chroot /run/jail $anyverbs "\$@"
SCRIPT
    chmod +x jailed
    anyverbs=$scratch/jailed launch_agent "$@"
}

# The nodes share a kernel, so one trial of CRIU serves all.
start_agents() {
    local first node
    make_nodes 3
    launch_agent 1
    await "the trial of CRIU" has_probed
    first=$(echo state/"$subnet".1-*)
    equals "$(tail -n 1 "$first/criu-probe")" yes
    for node in 2 3; do
        mkdir -m 700 "${first/$subnet.1/$subnet.$node}"
        cp "$first/criu-probe" "${first/$subnet.1/$subnet.$node}"
    done
    launch_jailed_agent 2 --join "$subnet.1"
    launch_agent 3 --join "$subnet.1"
    await "all to meet" sees_nodes 1 3
}

is_listening() {
    [[ $(on "$1" ss --no-header --tcp --listening --numeric sport = 18515) ]]
}

# With both ends' TCP socket closed again, as CRIU needs it.
has_traffic() {
    [[ $(cat state/*/jobs/"$server"*/stdout state/*/jobs/"$client"*/stdout | grep -c "remote address") == 2 &&
        -z $(on 1 ss --no-header --tcp state established state close-wait sport = 18515) ]]
}

# shellcheck disable=SC2016 # the job's shell expands them
submit_pingpong() {
    sched 1 submit --node "node$1" -- stdbuf -oL sh -c 'LD_PRELOAD=$0:$LD_PRELOAD exec "$@"' \
        "$build/tests/sched/libsched_brake.so" ibv_rc_pingpong --gid-idx 0 --events --chk \
        --iters "$iterations" "${@:2}"
}

start_server() {
    touch brake
    server=$(submit_pingpong 1)
    await "the server" is_listening 1
}

# start_client SERVERS-NODE
start_client() {
    client=$(submit_pingpong 2 "$subnet.$1")
}

start_pair() {
    start_server
    start_client 1
    await "the two to talk" has_traffic
}

expect_ends() {
    local id
    rm brake
    for id; do
        expect 0 timeout 200 nsenter --target "${holders[1]}" --net "$anyverbs" sched wait "$id"
        contains "$out" "local address" "$iterations iters in"
        [[ $out != *invalid* ]] || fail "$out"
        echo "$SECONDS s: $id on $(job_field 1 "$id" node): ${out##*$'\n'}"
    done
}

is_next_job_on() {
    [[ $(job_field 1 "$(sched 1 submit -- true)" node) == "$1" ]]
}

test_all() {
    needs ibv_rc_pingpong
    gate_criu
    start_agents

    echo "$SECONDS s: the target dies midway"
    start_pair
    touch gate
    sched 1 migrate "$client" node3 &
    local mover=$!
    await "the restore" test -e reached
    kill_agent 3
    ! wait $mover || fail "the move succeeded"
    rm gate
    status_is 1 '.jobs[0] | .node == "node2" and .state == "running"' "$client"
    start_agent 3 --join "$subnet.1"
    await "the clone to go" test ! -e "$(echo state/"$subnet".3-*/jobs/"$client"*)"

    echo "$SECONDS s: the client moves, and the server joins it"
    sched 1 migrate "$client" node3
    sched 2 migrate "$server" node3
    expect_ends "$server" "$client"
    equals "$(job_field 1 "$client" node)" node3

    echo "$SECONDS s: a new peer finds a server that has moved"
    start_server
    sched 1 migrate "$server" node3
    start_client 3
    expect_ends "$server" "$client"

    echo "$SECONDS s: a pair is checkpointed, and restored on other hosts"
    start_pair
    sched 3 checkpoint "$server" "$client" --output pair --stop
    local ids
    sched 1 policy round-robin
    await "the turn of node 2" is_next_job_on node1
    mapfile -t ids < <(sched 1 restore pair)
    equals "$(job_field 1 "${ids[0]}" node) $(job_field 1 "${ids[1]}" node)" "node2 node3"
    expect_ends "${ids[@]}"
}
