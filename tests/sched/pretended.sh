# shellcheck shell=bash disable=SC2154 # harness.sh and nodes.bash set variables
# What only a pretended keeper can bring about at will.

# shellcheck source=tests/sched/pretend.bash
source "$here/../sched/pretend.bash"

test_status_and_refusals_say_where_criu_fails() {
    make_pretenders
    touch "$PRETEND/untried" "$PRETEND/$subnet.2.immovable"
    status_is 1 '[.nodes[].criu] == [null, null, null]' || fail "$(sched 1 status --json)"
    [[ $(sched 1 status) != *"can't move"* ]] || fail "$(sched 1 status)"
    rm "$PRETEND/untried"
    status_is 1 '[.nodes[].criu] == [true, false, true]' || fail "$(sched 1 status --json)"
    contains "$(sched 1 status)" "Jobs can't move from or to node2: no CRIU"

    local id
    id=$(sched 1 submit --node node2 job)
    expect 125 sched 1 migrate "$id" node3
    equals "$err" "anyverbs: can't move $id to node3: node2: no CRIU"
}
