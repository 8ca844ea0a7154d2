# shellcheck shell=bash disable=SC2154 # harness.sh and nodes.bash set variables
# Agents that die, and networks that part, at each step of a move.
# shellcheck source=tests/sched/pretend.bash
source "$here/../sched/pretend.bash"

test_an_agent_dies_at_each_step() {
    make_pretenders
    local row dying step end id job=0
    # The node whose agent dies, where it does, and where the job must run in the end.
    for row in "2 pause.before 2" "2 pause.after 2" "2 dump.before 2" "2 dump.after 2" \
        "3 restore.before 2" "3 restore.after 2" "2 retire.before 3" "2 retire.after 3" \
        "3 go_on.before 3" "3 go_on.after 3" "2 remove.before 3"; do
        echo "$row"
        read -r dying step end <<<"$row"
        job=$((job + 1))
        id=$(sched 1 submit --node node2 -- "job$job")
        fault "$dying" "$step" die
        sched 1 migrate "$id" node3 || true
        restart "$dying"
        runs_only_on "$end" "job$job" "$id"
        await "the other folder to go" has_folders 1 "$id"
        await "all to meet again" sees_nodes 1 3
    done
}

test_the_source_dies_while_the_target_restores() {
    make_pretenders
    local id
    id=$(sched 1 submit --node node2 -- a)
    fault 3 restore.after wait
    move_aside "$id" 3
    await_fault
    kill_agent 2
    lift 3 restore.after
    outcome 1 node2
    kill_agent 3
    restart 3
    restart 2
    runs_only_on 2 a "$id"
    await "the clone to be discarded" has_event a is_discarded@3
    contains "$(job_field 1 "$id" last_error)" restarted
}

test_failures_after_the_decision() {
    make_pretenders
    local id
    id=$(sched 1 submit --node node1 -- a)
    fault 1 retire.before die
    denied "" sched 1 migrate "$id" node2
    ! has_event a runs@2 || fail "the clone ran beside its original"
    restart 1
    runs_only_on 2 a "$id"

    # The clone is lost, so the image must serve again.
    fault 2 retire.after wait
    move_aside "$id" 3
    await_fault
    touch "$(echo state/"$subnet".3-*/jobs/"$id"*)/killed"
    lift 2 retire.after
    outcome 0 moved
    contains "$(events a)" "is_restored@3 ends@2 is_restored@3 runs@3"
    await "the old folders to go" has_folders 1 "$id"
}

test_partitions() {
    make_pretenders
    local id
    id=$(sched 1 submit --node node1 -- a)
    fault 2 restore.after wait
    move_aside "$id" 2
    await_fault
    cut_off 2
    lift 2 restore.after
    outcome 1 "can't move"
    runs_only_on 1 a "$id"
    plug_in 2
    await "the clone to be discarded" has_event a is_discarded@2

    await "all to meet again" sees_nodes 1 3
    fault 1 retire.before wait
    move_aside "$id" 2
    await_fault
    cut_off 2
    lift 1 retire.before
    outcome 1 "will go on at its new node"
    equals "$(job_field 1 "$id" node)" node2
    kill_agent 1
    restart 1
    touch "$(echo state/"$subnet".2-*/jobs/"$id"*)/killed"
    plug_in 2
    runs_only_on 2 a "$id"
    await "the old folders to go" has_folders 1 "$id"
}

test_a_target_that_hangs_is_given_up() {
    make_pretenders
    local id
    id=$(sched 1 submit --node node1 -- a)
    fault 2 restore.after wait
    denied "node2: it takes too long" sched 1 migrate "$id" node2
    runs_only_on 1 a "$id"
    lift 2 restore.after
    await "the clone to be discarded" has_event a is_discarded@2
}

is_free() {
    [[ -z $(on 1 ss --no-header --udp --all --numeric sport = 21597) ]]
}

is_held() {
    ! is_free
}

test_forwarding_outlasts_an_agent_and_ends_with_the_job() {
    make_pretenders
    local id
    id=$(sched 1 submit --node node1 -- a)
    sched 1 migrate "$id" node2
    await "the port to be held" is_held
    kill_agent 1
    restart 1
    await "the port to be held again" is_held
    sched 2 cancel "$id"
    await "the port to be free" is_free
}

test_the_leader_of_a_checkpoint_dies() {
    make_pretenders
    local a b
    a=$(sched 1 submit --node node1 -- a)
    b=$(sched 1 submit --node node2 -- b)
    fault 2 dump.after wait
    sched 3 checkpoint "$a" "$b" --output file --stop &
    await_fault
    kill_agent 3
    lift 2 dump.after
    await "a to go on" has_event a goes_on@1
    await "b to go on" has_event b goes_on@2
    equals "$(find . -maxdepth 1 -name file -o -name '.anyverbs-*')" ""

    restart 3
    await "all to meet again" sees_nodes 3 3
    fault 2 retire.before wait
    sched 3 checkpoint "$a" "$b" --output file --stop &
    await_fault
    kill_agent 3
    kill_agent 2
    lift 2 retire.before
    restart 2
    restart 3
    await "both to end" status_is 1 '[.jobs[].state] == ["checkpointed", "checkpointed"]'

    # Once it has decided, the next leader starts the rest of the group, and introduces them.
    fault 3 go_on.before die
    denied "" sched 3 restore file --node node3
    restart 3
    await "a to be told of b" grep -qs 21598 "$PRETEND/a"
    equals "$(grep -c "^runs . $subnet.3" "$PRETEND/log")" 2
}

test_a_restore_refuses_while_an_original_may_run() {
    make_pretenders
    local id
    id=$(sched 2 submit --node node2 -- a)
    sched 1 checkpoint "$id" --output file
    kill_agent 2
    denied "may still run" sched 1 restore file
    id=$(sched 1 restore file --force)
    await "the new job" status_is 1 '.jobs[0].state == "running"' "$id"
}

# Their images are more than the mesh holds for one node.
test_a_large_group_is_restored_on_one_node() {
    make_pretenders
    local ids=()
    while ((${#ids[@]} < 200)); do
        ids+=("$(sched 1 submit --node node1 -- a)")
    done
    sched 1 checkpoint "${ids[@]}" --output file --stop
    sched 1 restore file --node node2 >ids
    equals "$(wc -l <ids)" 200
    equals "$(grep -c "^runs .* $subnet.2" "$PRETEND/log")" 200
}

test_a_clone_that_was_given_up_ends_whatever_restarts() {
    make_pretenders
    local id new
    # This one has begun to run, and no agent knows.
    id=$(sched 1 submit --node node1 -- a)
    strand "$id" go_on.after
    new=$(revive "$id")
    kill_agent 1
    restart 2
    restart 1
    await "the clone to be cancelled" has_event a ends@2
    await "its end to be known" status_is 1 '.jobs[0].state == "cancelled"' "$id"
    status_is 1 '.jobs[0].state == "running"' "$new"

    # The target comes back with an empty folder.
    await "all to meet again" sees_nodes 1 3
    id=$(sched 1 submit --node node1 -- b)
    strand "$id" go_on.before
    rm -r state/"$subnet".2-*
    restart 2
    new=$(revive "$id")
    runs_only_on 3 b "$new"
}

test_a_restored_job_can_be_given_up_before_it_runs() {
    make_pretenders
    local id
    id=$(sched 1 submit --node node1 -- a)
    sched 1 checkpoint "$id" --output file --stop
    fault 2 go_on.before die
    denied "will go on at its new node" sched 1 restore file --node node2
    sched 1 cancel --force "$(sed -En 's/.*job ([^ ]+) will.*/\1/p' denied.out)"
    id=$(sched 1 restore file --node node3)
    restart 2
    # A start that was under way may still reach it.
    await "the clone to end" grep -Eq "^(is_discarded|ends) a $subnet.2" "$PRETEND/log"
    status_is 1 '.jobs[0].state == "running"' "$id"
}
