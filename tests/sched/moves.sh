# shellcheck shell=bash disable=SC2154 # harness.sh and nodes.bash set variables
# Migration, checkpoints and restores, with a fault at each step. slow/moves.sh has those that wait.
# shellcheck source=tests/sched/pretend.bash
source "$here/../sched/pretend.bash"

# The port of the job `a`.
forwards() {
    [[ $(on "$1" ss --no-header --udp --all --numeric sport = 21597) ]]
}

does_not() {
    ! "$@"
}

test_migration() {
    make_pretenders
    local id
    id=$(sched 1 submit --node node1 -- a)
    sched 1 wait "$id" >output &
    local waiter=$!

    contains "$(sched 3 migrate "$id" node2)" "moved $id to node2: 2.29 MiB"
    equals "$(events a)" "runs@1 pauses@1 is_dumped@1 is_restored@2 ends@1 runs@2"
    equals "$(job_field 3 "$id" node)" node2
    contains "$(sched 1 migrate "$id" node2)" already
    await "node 1 to forward" forwards 1
    sched 1 migrate "$id" node3
    kill_agent 2
    restart 2
    # A late refusal of a call to the dead agent may end the first links to the new one.
    await "the move from node 2" sched 2 migrate "$id" node1
    await "node 1 to give the port back" does_not forwards 1
    sched 1 migrate "$id" node3
    await "node 1 to forward again" forwards 1
    runs_only_on 3 a "$id"
    await "the old folders to go" has_folders 1 "$id"

    sched 1 cancel "$id"
    wait $waiter || true
    equals "$(xargs <output)" "$subnet.1 $subnet.2 $subnet.3 $subnet.1 $subnet.3"
    denied "is over" sched 1 migrate "$id" node2
}

test_failures_before_the_decision() {
    make_pretenders
    local id step
    # A target must look at its memory even if its policy doesn't.
    printf '%s\n' "version = 1" "name = blind" "[probe cpu]" "[manager gossip]" "from = cpu" \
        "[manager round-robin]" >blind
    sched 1 policy ./blind
    id=$(sched 1 submit --node node1 -- a)
    for step in 1 2; do
        touch "$PRETEND/$subnet.$step.immovable"
        denied "node$step: no CRIU" sched 1 migrate "$id" node2
        contains "$(job_field 1 "$id" last_error)" "no CRIU"
        rm "$PRETEND/$subnet.$step.immovable"
    done
    equals "$(events a)" runs@1

    for step in "1 pause."{before,after} "1 dump."{before,after} "2 restore."{before,after}; do
        fault "${step% *}" "${step#* }" fail
        denied "node${step% *}: a pretended failure" sched 1 migrate "$id" node2
        runs_only_on 1 a "$id"
        await "the clone to go" has_folders 1 "$id"
    done

    # As with a full disk: no room for the image, and then none in the journal.
    prlimit --pid "${agents[1]}" --fsize=1000000:
    denied "File too large" sched 1 migrate "$id" node2
    prlimit --pid "${agents[1]}" --fsize=unlimited:
    fault 2 restore.after wait
    move_aside "$id" 2
    await_fault
    prlimit --pid "${agents[1]}" --fsize=2000:
    lift 2 restore.after
    outcome 1 "journal"
    prlimit --pid "${agents[1]}" --fsize=unlimited:
    runs_only_on 1 a "$id"
    await "the clone to go" has_folders 1 "$id"
    does_not has_event a runs@2

    id=$(sched 1 submit --node node1 -- huge)
    denied "of memory free" sched 1 migrate "$id" node2
}

test_checkpoint_and_restore() {
    make_pretenders
    local a b ids
    a=$(sched 1 submit --node node1 -- a)
    b=$(sched 1 submit --node node2 -- b)
    sched 3 checkpoint "$a" "$b" --output file
    equals "$(awk 'NR > 2 { print $1 }' "$PRETEND/log" | xargs)" \
        "pauses_with_peers pauses_with_peers is_dumped is_dumped goes_on goes_on"
    equals "$(stat --format %a file)" 600
    denied "job $a still runs, on node1" sched 3 restore file

    cp file before
    fault 2 dump.after fail
    denied "a pretended failure" sched 3 checkpoint "$a" "$b" --output file --stop
    denied "no regular file" sched 3 checkpoint "$a" --output state
    cmp file before
    runs_only_on 1 a "$a"
    runs_only_on 2 b "$b"

    sched 3 checkpoint "$a" "$b" --output file --stop
    await "both to end" status_is 1 '[.jobs[].state] == ["checkpointed", "checkpointed"]'
    fault 3 restore.after fail
    denied "a pretended failure" sched 1 restore file --node node3
    await "both clones to go" has_folders 2 "${a%-*}"
    does_not has_event a runs@3

    mapfile -t ids < <(sched 1 restore file --node node3)
    equals "${#ids[@]}" 2
    runs_only_on 3 a "${ids[0]}"
    runs_only_on 3 b "${ids[1]}"
    contains "$(<"$PRETEND/a")" "$subnet.2 21598 $subnet.3 21598"
    contains "$(<"$PRETEND/b")" "$subnet.1 21597 $subnet.3 21597"
    equals "$(find . -maxdepth 1 -name '.anyverbs-*')" ""

    printf X | dd of=file bs=1 seek=3000000 conv=notrunc status=none
    denied "the image of job $b is damaged" sched 1 restore file
    truncate --size 3000000 file
    denied "cut off in the image of job $b" sched 1 restore file
}

test_a_job_whose_target_is_gone_is_revived() {
    make_pretenders
    local id new
    id=$(sched 1 submit --node node1 -- a)
    strand "$id" go_on.before
    new=$(revive "$id")
    runs_only_on 3 a "$new"

    restart 2
    await "the clone to be discarded" has_event a is_discarded@2
    does_not has_event a runs@2
    await "the old folders to go" has_folders 0 "$id"
    equals "$(sched 1 cancel "$new" && sched 1 wait "$new" | xargs)" "$subnet.1 $subnet.3"
}

test_without_criu() {
    mkdir bin
    printf '#!/bin/sh\nexit 1\n' >bin/criu
    chmod +x bin/criu
    PATH=$scratch/bin:$PATH make_cluster 2
    local id pid
    id=$(sched 1 submit --node node1 -- sleep 1000)
    await "its process" status_is 1 '.jobs[0].pid > 0'
    pid=$(job_field 1 "$id" pid)
    denied "node1: " sched 1 migrate "$id" node2
    denied "node1: " sched 2 checkpoint "$id" --output file --stop
    [[ ! -e file ]] || fail "a file was left"
    status_is 1 ".jobs[0] | .state == \"running\" and .pid == $pid and (.last_error | test(\"criu\"; \"i\"))"
}
