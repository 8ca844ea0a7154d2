# shellcheck shell=bash disable=SC2154 # harness.sh and nodes.bash set variables
# What only a pretended keeper can bring about at will.

# shellcheck source=tests/sched/pretend.bash
source "$here/../sched/pretend.bash"

# Node 2 starts the job, and dies before it has said so.
submit_unanswered() {
    fault 2 start.after die
    sched 1 submit --node node2 "$1" 2>remark
    contains "$(<remark)" "may have started it"
}

test_a_start_whose_reply_is_lost_runs_once() {
    make_pretenders
    local id
    id=$(submit_unanswered kept)
    restart 2
    runs_only_on 2 kept "$id"

    id=$(submit_unanswered wiped)
    wait "${agents[2]}" 2>/dev/null || true
    rm -r "state/$subnet.2"-*
    kill_agent 1
    restart 1
    restart 2
    await "the home to ask again" status_is 1 '.jobs[-1].state | IN("lost", "running")'
    equals "$(events wiped)" runs@2
    expect 125 sched 3 wait "$id"
    contains "$err" "may have run the job"
}

# talk N COMMAND [SERVER]   a real talker stands for that job
talk() {
    nsenter --target "${holders[$1]}" --net --uts --mount "$anyverbs" run -- \
        ibv_rc_pingpong --gid-idx 0 --events --size 64 --iters 100000000 "${@:3}" >/dev/null &
    echo $! >"$PRETEND/$2.pid"
}

is_listening() {
    [[ $(on "$1" ss --no-header --listening --tcp sport = :18515) ]]
}

test_talkers_are_brought_together() {
    needs ibv_rc_pingpong
    needs_plain_build
    make_pretenders
    status_is 1 '.nodes | all(.cpus >= 2)' || skip "a node has no room for two talkers"
    talk 1 server
    await "the server" is_listening 1
    talk 2 client "$subnet.1"
    sched 1 submit --node node1 server
    sched 1 submit --node node2 client
    sched 1 submit --node node3 loner
    # On a busy machine they talk less, and each waits for a CPU, so the shipped figures would keep them apart.
    printf '%s\n' 'version = 1' '[probe cpu]' '[probe jobs]' '[probe traffic]' \
        '[analyzer chatter]' 'from = traffic' 'message-cost = 100ms' '[manager gossip]' \
        '[manager round-robin]' '[manager talkers]' 'margin = 10' '[manager mover]' >eager.policy
    expect 0 sched 1 policy eager.policy
    await "a move" status_is 3 '.jobs | .[0].node == .[1].node and all(.state == "running")'
    # Past the nodes' cool-downs.
    sleep 5
    status_is 3 '.jobs | .[0].node == .[1].node and (map(.moves) | add == 1)' || fail "$(sched 3 status)"
}
