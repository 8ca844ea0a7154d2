# shellcheck shell=bash disable=SC2154,SC2016 # harness.sh sets the variables; jobs expand their own
# `anyverbs agent` and `anyverbs sched`, while nothing fails.

# shellcheck source=tests/sched/nodes.bash
source "$here/../sched/nodes.bash"

# refused N WORDS ARGUMENT...
refused() {
    expect 125 sched "$1" "${@:3}"
    contains "$err" "anyverbs: " "$2"
    equals "$out" ""
}

test_mistakes_in_the_command_line() {
    local command
    expect 0 "$anyverbs" sched --help
    for command in submit status wait cancel suspend resume migrate checkpoint restore policy; do
        contains "$out" "  $command "
        contains "$("$anyverbs" sched $command --help)" "Usage: anyverbs sched $command "
    done
    refuses 125 "name a command" sched
    refuses 125 'did you mean `sched submit`' sched sumbit
    refuses 125 "too few operands" sched submit --
    refuses 125 "--node needs a value" sched submit --node
    refuses 125 "did you mean --node" sched submit --nodes a true
    refuses 125 "too few operands" sched migrate a
    refuses 125 "unexpected 'b'" sched status a b
    refuses 125 "there is no job 'a/b'" sched wait a/b
    refuses 125 "--output FILE" sched checkpoint a
    refuses 125 "can't read absent" sched restore absent

    refuses 125 "needs --key-file" agent
    ANYVERBS_KEY_FILE='' refuses 125 "needs --key-file" agent
    (umask 077 && head -c 32 /dev/urandom >key)
    export ANYVERBS_KEY_FILE=key
    refuses 125 "absent" agent --key-file absent --state state
    refuses 125 "bad --key-file 'absent'" agent --backend roce --key-file absent --state state
    ANYVERBS_KEY_FILE='' refuses 125 "needs --key-file" agent --backend roce
    refuses 125 "--port is '0'" agent --port 0
    refuses 125 "--join is '[::1'" agent --join '[::1'
    refuses 125 "--name is 'a b'" agent --name 'a b'
    refuses 125 "nonsense" agent --policy nonsense
    needs_own_network
    refuses 125 "this user has no agent" sched status
    mkdir -m 777 open
    refuses 125 "is open to other users" agent --interface lo --state open
}

test_a_job_runs_as_its_submitter_would_run_it() {
    make_cluster 3
    mkdir 'a folder'
    cd 'a folder' || exit
    local id
    id=$(umask 027 && ANYVERBS_INTERFACE=lo WORD=$'two\nlines' sched 1 submit --node node2 sh -c \
        'pwd; umask; hostname; cat; echo "$WORD" "$1" "${ANYVERBS_KEY_FILE-no key}"
        cat /sys/class/infiniband/anyverbs0/ports/1/gid_attrs/ndevs/0; echo oops >&2; exit 7' sh --node)
    [[ $id =~ ^[a-z0-9-]+$ ]] || fail "submit printed '$id'"
    for node in 3 1 2; do
        expect 7 sched $node wait "$id"
        equals "$out" "$PWD"$'\n0027\nhost2\ntwo\nlines --node no key\neth0'
        equals "$err" oops
    done
    status_is 3 '.version == 1 and [.nodes[].name] == ["node1", "node2", "node3"] and
        (.nodes | all(.cpus > 0 and .age_seconds < 60 and (.criu or .criu_error != null))) and
        (.jobs | length == 1) and (.jobs[0] | .node == "node2" and .state == "done" and
        .exit_status == 7 and .moves == 0)' || fail "$(sched 3 status --json)"

    # Bytes of every kind, in many pieces, by way of a third node.
    head -c 1500000 /dev/urandom >data
    id=$(sched 2 submit --node $subnet.3 -- sh -c 'cat data; tac data >&2')
    sched 1 wait "$id" >out 2>err
    cmp data out
    tac data | cmp - err

    expect 137 sched 1 wait "$(sched 1 submit --node host1 true)" \
        "$(sched 2 submit -- sh -c 'kill -9 $$')" "$(sched 3 submit false)"

    expect 0 sched 1 submit echo $'\e[31m"\xff'
    expect 0 sched 2 status
    contains "$out" node3 "echo '?[31m\"?'"
    status_is 2 '.jobs[-1].command | endswith("m\"?'\''")' || fail "$(sched 2 status --json)"
}

# ends_with STATUS ARGUMENT...
ends_with() {
    local status=0
    sched 1 "${@:2}" >out 2>err || status=$?
    ((status == $1))
}

test_refusals() {
    make_cluster 2
    refused 1 "did you mean node2" submit --node node22 true
    refused 1 "there is no job 'abc'" wait abc
    refused 2 "there is no job 'abc'" cancel abc
    refused 2 "there is no job 'abc'" status abc
    refused 2 "there is no job 'abc'" migrate abc node1
    # One that takes over a second to fail gets an id.
    await "a missing program's status" ends_with 127 submit --node node2 no-such-program
    contains "$(<err)" no-such-program
    equals "$(<out)" ""
    touch plain
    await "a plain file's status" ends_with 126 submit ./plain
    contains "$(<err)" "Permission denied"

    local id
    id=$(sched 1 submit true)
    sched 2 wait "$id"
    refused 2 "is over" suspend "$id"
    refused 2 "is over" migrate "$id" node2
    refused 2 "can't write absent/file" checkpoint "$id" --output absent/file
    expect 0 sched 2 cancel "$id"
    equals "$(job_field 1 "$id" state)" "done"

    expect 125 on 1 "$anyverbs" agent --key-file key --state other --port 7500
    contains "$err" "has an agent on this node already"
}

test_a_node_goes_by_any_name_of_its_host() {
    make_cluster 2
    printf '127.0.0.1 localhost\n%s.2 birch.example birch\n%s.9 ash\n' $subnet $subnet >hosts
    on 1 mount --no-mtab --bind hosts /etc/hosts
    equals "$(sched 2 wait "$(sched 1 submit --node birch hostname)")" host2
    equals "$(sched 2 wait "$(sched 1 submit --node localhost hostname)")" host1
    refused 1 "there is no node 'ash'" submit --node ash true

    # Its jobs may use a backend that the agent can't.
    equals "$(sched 2 wait "$(ANYVERBS_BACKEND=roce sched 1 submit printenv ANYVERBS_BACKEND)")" roce
}

is_in_state() {
    [[ $(cut -d ' ' -f 3 "/proc/$1/stat" 2>/dev/null) == "$2" ]]
}

test_a_stopped_agent_and_a_closed_stream_are_reported() {
    make_cluster 1
    local id status=0
    kill -STOP "${agents[1]}"
    await "the agent to stop" is_in_state "${agents[1]}" T
    sched 1 submit echo words >id 2>remarks &
    await "the remark" grep -sq "agent is stopped.*kill -CONT ${agents[1]}" remarks
    kill -CONT "${agents[1]}"
    wait $!
    id=$(<id)

    on 1 sh -c 'exec "$@" >&-' sh "$anyverbs" sched wait "$id" 2>remarks || status=$?
    equals "$status" 125
    contains "$(<remarks)" "can't write the output"
    equals "$(sched 1 wait "$id")" words
}

test_suspend_resume_and_cancel() {
    make_cluster 2
    local id pid child
    id=$(sched 1 submit --node node2 sh -c 'setsid sleep 1000 & echo up; : >up; wait')
    await "the job" test -e up
    pid=$(job_field 1 "$id" pid)
    child=$(<"/proc/$pid/task/$pid/children")
    child=${child% }

    expect 0 sched 1 suspend "$id"
    equals "$(job_field 2 "$id" state)" suspended
    await "the child to stop" is_in_state "$child" T
    expect 0 sched 2 resume "$id"
    equals "$(job_field 1 "$id" state)" running
    await "the child to go on" is_in_state "$child" S

    expect 0 sched 2 suspend "$id"
    expect 0 sched 1 cancel "$id"
    [[ ! -e /proc/$pid && ! -e /proc/$child ]] || fail "a process is left"
    expect 143 sched 1 wait "$id"
    equals "$out" up
    equals "$(job_field 1 "$id" state)" cancelled
}

# all_have_policy N NAME
all_have_policy() {
    status_is "$1" ".nodes | all(.policy == \"$2\")"
}

test_policies_are_swapped_while_jobs_run() {
    make_cluster 3
    local ids=() i
    (for i in {1..12}; do sched 1 submit sh -c "echo $i >>ran"; done >ids) &
    expect 0 sched 2 policy round-robin
    all_have_policy 3 round-robin || fail "$(sched 3 status)"
    wait $!
    mapfile -t ids <ids
    expect 0 sched 3 wait "${ids[@]}"
    equals "$(sort -n ran)" "$(seq 12)"

    printf 'this is no policy\n' >bad
    refused 1 "bad:1" policy bad
    contains "$err" "the old policy stays"
    refused 1 "absent" policy absent
    all_have_policy 2 round-robin || fail "$(sched 2 status)"
    expect 0 sched 3 policy
    contains "$out" "In force: round-robin" "Shipped: " least-loaded

    for i in {1..6}; do ids[i]=$(sched 1 submit hostname); done
    equals "$(sched 2 wait "${ids[@]:1:6}" | sort | uniq -c | tr -d ' \n')" 2host12host22host3

    expect 0 sched 1 policy rebalancing
    all_have_policy 2 rebalance || fail "$(sched 2 status)"

    # One that was away gets the newest, whatever it is started with.
    stop_agent 3
    expect 0 sched 1 policy least-loaded
    contains "$err" "node3 is unreachable"
    start_agent 3 --policy round-robin
    await "the new policy" all_have_policy 3 least-loaded
    expect 0 sched 1 policy round-robin
    for i in 1 2 3; do stop_agent $i; done
    start_agent 2
    contains "$(sched 2 policy)" "In force: round-robin"
}

test_another_user_is_refused() {
    needs_root
    make_cluster 1
    copy_prefix prefix
    mkdir -m 755 prefix/lib/anyverbs
    install "$build/lib/anyverbs/anyverbs-sched" prefix/lib/anyverbs
    local other=(on 1 setpriv --reuid 65534 --regid 65534 --clear-groups)
    expect 125 "${other[@]}" "$anyverbs" sched submit touch ran
    contains "$err" "this user has no agent"

    # In a user namespace the other user passes for root, and so comes to root's socket.
    "${other[@]}" unshare --map-root-user true || skip "other users may not have user namespaces"
    expect 125 "${other[@]}" unshare --map-root-user "$anyverbs" sched submit touch ran
    contains "$err" "is held by user"
    await "the refusal" grep -q "refused a command of user 65534" agent1.log
    status_is 1 '.jobs == []' || fail "$(sched 1 status)"
}

test_the_state_goes_where_it_can_be_written() {
    make_nodes 1
    on 1 sh -ec 'mount --no-mtab --types tmpfs --read-only none /var/tmp
        mount --no-mtab --bind /tmp /tmp; mount --no-mtab --options remount,bind,ro /tmp'
    nsenter --target "${holders[1]}" --net --uts --mount "$anyverbs" agent --key-file "$scratch/key" \
        </dev/null &>agent1.log &
    agents[1]=$!
    await "the agent" has_agent 1
    contains "$(<agent1.log)" "in /dev/shm/anyverbs-"
}
