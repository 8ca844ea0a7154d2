# shellcheck shell=bash disable=SC2154 # harness.sh and nodes.bash set variables
# Three nodes whose agents are real, and whose jobs are only pretended; see pretend_agent.c.
# shellcheck source=tests/sched/nodes.bash
source "$here/../sched/nodes.bash"

start_pretender() {
    anyverbs=$build/tests/sched/sched_pretend_agent launch_agent "$1" --join "$subnet.1"
}

make_pretenders() {
    local node
    export PRETEND=$scratch/pretend
    mkdir "$PRETEND" "$scratch/commands"
    # `submit` lingers after a command that it can't find.
    install /dev/null "$scratch/commands/a"
    install /dev/null "$scratch/commands/b"
    install /dev/null "$scratch/commands/huge"
    PATH+=:$scratch/commands
    make_nodes 3
    start_pretender 1
    await "the first agent" has_agent 1
    start_pretender 2
    start_pretender 3
    for node in 1 2 3; do
        await "the agent of node $node" has_agent $node
        await "node $node to meet the others" sees_nodes $node 3
    done
}

# Once the agent has ended.
restart() {
    wait "${agents[$1]}" 2>/dev/null || true
    start_pretender "$1"
    await "the agent of node $1" has_agent "$1"
}

# fault N CALL.WHEN KIND
fault() {
    rm -f "$PRETEND/reached"
    printf %s "$3" >"$PRETEND/$subnet.$1.$2"
}

await_fault() {
    await "the fault" test -e "$PRETEND/reached"
}

# lift N CALL.WHEN
lift() {
    rm "$PRETEND/$subnet.$1.$2"
}

# events COMMAND   what has happened to that job, as in "runs@1 pauses@1"
events() {
    awk -v job="$1" '$2 == job { sub(/.*\./, "", $3); printf "%s%s@%s", gap, $1, $3; gap = " " }' \
        "$PRETEND/log"
}

has_event() {
    [[ " $(events "$1") " == *" $2 "* ]]
}

# runs_only_on N COMMAND ID   as its home comes to know; and no two copies of it ever lived
runs_only_on() {
    await "$2 to run on node $1" status_is 1 ".jobs[0] | .state == \"running\" and .node == \"node$1\"" "$3"
    awk -v job="$2" '$2 == job { live += ($1 == "runs") - ($1 == "ends"); if (live > 1) exit 1 }
        END { exit live != 1 }' "$PRETEND/log" || fail "not just one copy: $(events "$2")"
}

# has_folders COUNT ID   and no image is left
has_folders() {
    [[ $(find state -name "$2*" -type d | wc -l) == "$1" && -z $(find state -name agent-image) ]]
} 2>/dev/null

# move_aside ID N   in the background; `outcome` waits for it
move_aside() {
    sched 1 migrate "$1" "node$2" &>move.out &
    mover=$!
}

# outcome STATUS WORDS
outcome() {
    local status=0
    wait "$mover" || status=$?
    contains "$(<move.out)" "$2"
    ((($1 == 0) == (status == 0))) || fail "status $status: $(<move.out)"
}

# denied WORDS COMMAND...
denied() {
    ! "${@:2}" 2>denied.out || fail "it succeeded: ${*:2}"
    contains "$(<denied.out)" "$1"
}

# strand ID CALL.WHEN   the agent of node 2 dies there, when the job is moved to it
strand() {
    fault 2 "$2" die
    denied "cancel --force" sched 1 migrate "$1" node2
}

# revive ID   on node 3, as the refusal in `strand` advises; prints the new id
revive() {
    local file
    file=$(grep -o '/[^ ]*\.ckpt' denied.out)
    sched 1 cancel --force "$1"
    await "$file" test -e "$file"
    sched 1 restore "$file" --node node3
}
