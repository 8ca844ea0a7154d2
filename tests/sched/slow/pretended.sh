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
