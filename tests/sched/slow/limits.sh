# shellcheck shell=bash disable=SC2154,SC2016 # harness.sh sets the variables; perl has its own
# An agent at its limits, and with requests that make no sense.

# shellcheck source=tests/sched/nodes.bash
source "$here/../sched/nodes.bash"

# at_door N PERL   in which knock() gives a connection to the node's agent
at_door() {
    on "$1" perl -MSocket -e 'sub knock {
        socket(my $door, AF_UNIX, SOCK_STREAM, 0) or die "socket: $!";
        connect($door, pack_sockaddr_un("\0anyverbs-agent-$>")) or die "connect: $!";
        return $door;
    }' -e "$2"
}

test_commands_beyond_the_limit_wait() {
    needs perl
    ulimit -n 2048 || skip "too few descriptors are allowed"
    make_cluster 1
    at_door 1 'my @doors = map { knock() } 1 .. 1024; open(my $full, ">", "full");
        select(undef, undef, undef, 0.02) until -e "leave"' &
    await "the connections" test -e full
    sched 1 submit true >id &
    local submitter=$!
    sleep 1
    [[ ! -s id ]] || fail "a command beyond the limit was served"
    touch leave
    wait $submitter
    expect 0 sched 1 wait "$(<id)"
}

test_malformed_requests_harm_nothing() {
    needs perl
    make_cluster 2
    local id
    id=$(sched 1 submit --node node1 sleep 1000)
    # Each operation, for this node and the other, with random fields, and whole or cut off.
    SEED=${TEST_SEED:-1} OTHER=$subnet.2 at_door 1 'srand($ENV{SEED});
        sub text { pack("N/a*", "$_[0]\0") }
        for my $operation (0 .. 0x64) {
            for my $round (0 .. 11) {
                my $fields = join "", map {
                    (text(""), text("x" x rand 600), pack("N", rand 2**32), chr rand 256)[rand 4]
                } 1 .. rand 5;
                my $frame = pack("N/a*", pack("nNNC", 1, 0, 1, $operation)
                    . text($round % 2 ? $ENV{OTHER} : "") . $fields);
                my $door = knock();
                syswrite($door, $frame, $round < 10 ? length $frame : rand length $frame);
                sysread($door, my $reply, 4) or die "no reply to $operation" if $round < 10;
            }
        }
        my $door = knock();
        syswrite($door, pack("N", 2**31));
        sysread($door, my $reply, 4) and die "a reply to a request that is too long"'
    status_is 2 '[.jobs[].state] == ["running"] and
        (.nodes | all(.state == "up" and .policy == "least-loaded"))' || fail "$(sched 2 status)"
    expect 0 sched 2 cancel "$id"
}

has_folders() {
    (($(find state/*/jobs -mindepth 1 -maxdepth 1 | wc -l) == $1))
}

test_finished_jobs_are_forgotten_after_a_week() {
    local library=(/usr/lib/*/faketime/libfaketimeMT.so.1) finished running
    [[ -e ${library[0]} ]] || skip "libfaketime is not installed"
    [[ -z $sanitizers ]] || skip "a sanitizer and libfaketime can't both come first"
    make_cluster 1
    finished=$(sched 1 submit echo kept)
    running=$(sched 1 submit sleep 1000)
    sched 1 wait "$finished" >/dev/null

    stop_agent 1
    LD_PRELOAD=${library[0]} DONT_FAKE_MONOTONIC=1 FAKETIME=+6d launch_agent 1
    await "the agent" has_agent 1
    equals "$(sched 1 wait "$finished")" kept

    stop_agent 1
    LD_PRELOAD=${library[0]} DONT_FAKE_MONOTONIC=1 FAKETIME=+8d launch_agent 1
    await "the agent" has_agent 1
    await "the job to be forgotten" status_is 1 "[.jobs[].id] == [\"$running\"]"
    await "its output to be removed" has_folders 1
    expect 125 sched 1 wait "$finished"
    contains "$err" "there is no job"
}

# submit_many COUNT COMMAND...   in four rows, on node 1
submit_many() {
    seq "$1" | on 1 xargs --max-procs 4 -I '{number}' "$anyverbs" sched submit "${@:2}"
}

test_only_the_newest_finished_jobs_are_kept() {
    needs_plain_build
    make_cluster 1
    local running first second
    running=$(sched 1 submit sleep 1000)
    first=$(sched 1 submit echo first)
    sched 1 wait "$first" >/dev/null
    second=$(sched 1 submit echo second)
    sched 1 wait "$second" >/dev/null
    submit_many 9999 true >ids
    await "the oldest to be removed" has_folders 10001
    kill_agent 1
    start_agent 1
    status_is 1 ".jobs | length == 10001 and .[0].id == \"$running\"" || fail "other jobs are kept"
    equals "$(sched 1 wait "$second")" second
    expect 125 sched 1 wait "$first"
    contains "$err" "there is no job"
}

test_unfinished_jobs_have_a_limit() {
    needs_plain_build
    ulimit -n 16384 || skip "too few descriptors are allowed"
    (($(ulimit -u) > 20000)) || skip "too few processes are allowed"
    make_cluster 2
    submit_many 4096 --node node1 sleep 1000 >ids
    expect 125 sched 1 submit true
    contains "$err" "4096 unfinished jobs, the most"
    expect 125 sched 2 submit --node node1 true
    contains "$err" "can't start the job on node1: it has 4096 unfinished jobs"
    kill_agent 1
    start_agent 1
    status_is 1 '.jobs | length == 4096 and all(.state == "running")' || fail "not all are taken back"
    xargs <ids nsenter --target "${holders[1]}" --net "$anyverbs" sched cancel
    expect 0 sched 1 wait "$(sched 1 submit true)"
}
