# shellcheck shell=bash disable=SC2154,SC2016 # harness.sh sets the variables; jq's are not the shell's
# Loading traces: runs, matching, and files that are not as they should be.

# shellcheck source=tests/place/common.bash
source "$here/../place/common.bash"

printf 'a slots=4\nlink a a latency=0us bandwidth=1000GB/s\n' >hosts

refuses_trace() {
    refuses 125 "$1" place --trace run --hosts hosts "${@:2}"
}

test_ranks_that_run_together_are_not_serialised() {
    trace "mpi 0 4 a; send 1 4; send 2 4; send 3 4; work 2671.6; receive 1; receive 2; receive 3
        mpi 1 4 a; receive 0; send 2 4; work 2615.5; send 0 4
        mpi 2 4 a; receive 0; receive 1; send 3 4; work 2671.7; send 0 4
        mpi 3 4 a; receive 0; receive 2; work 2671.7; send 0 4"
    predicts 2671.7
}

test_receives_match_in_the_order_of_their_posting() {
    # The later receive completes first, so rank 1 works only after the second send.
    trace "mpi 0 2 a; send 1 8; work 2; send 1 8
        mpi 1 2 a; post; post; receive 0 0 0 0 1; work 3; receive 0 0 0 0 2"
    predicts 5
}

test_tags_and_communicators_keep_messages_apart() {
    trace "mpi 0 2 a; send 1 8 0 7; work 2; send 1 8 0 9
        mpi 1 2 a; receive 0 0 0 9; work 3; receive 0 0 0 7"
    predicts 5
    trace "mpi 0 2 a; group 2 1; members 0 2 1; send 1 8 1; work 2; send 1 8 0
        mpi 1 2 a; group 2 1; members 0 2 1; receive 0 0 0; work 3; receive 0 0 1"
    predicts 5
}

test_a_cancelled_receive_takes_no_message() {
    trace "mpi 0 2 a; work 1; send 1 8; mpi 1 2 a; post; receive 0; work 1"
    predicts 2
}

test_verbs_processes_are_joined_by_their_qps() {
    # The same QP numbers on all hosts; only the LIDs tell them apart.
    trace "verbs a 0; qp 5 0 0 2 5 0 0 0 1; work 1; request 5 0 8 1; completion 5
        verbs a 0.1; qp 5 0 0 1 5 0 0 0 2; wait 1; arrival 5; work 2
        verbs a 0.2; qp 5 0 0 4 5 0 0 0 3; work 2.5; request 5 0 8
        verbs a 0.3; qp 5 0 0 3 5 0 0 0 4; wait 2; arrival 5; work 0.25"
    predicts 3
    contains "$err" "the order in which they first connected"
    [[ $err != *"left out"* ]] || fail "$err"
}

test_datagrams_and_xrc_find_their_receivers() {
    trace "verbs a 0; qp 5 0 0 0 0 1 0 0 1; aim 5 0 0 2 6; work 1; request 5 0 8; aim 5 0 0 3 6; work 1; request 5 0 8
        verbs a 0.1; qp 6 0 0 0 0 1 0 0 2; wait 1; arrival 6 8 5 1; work 1.5
        verbs a 0.2; qp 6 0 0 0 0 1 0 0 3; wait 2; arrival 6 8 5 1; work 1"
    predicts 3
    trace "verbs a 0; qp 5 0 0 2 9 2 0 0 1; aim 5 0 0 2 70; work 1; request 5 0 8
        verbs a 0.1; qp 70 0 0 0 0 4 0 0 2; qp 9 0 0 1 5 3 0 0 2; wait 1; arrival 9; work 1.5"
    predicts 2.5
}

test_traffic_with_an_untraced_process_is_left_out() {
    trace "verbs a; qp 5 0 0 2 6 0 0 0 1; work 1; request 5 0 8 1; completion 5; arrival 5"
    predicts 1
    contains "$err" "2 messages are left out"
}

test_the_latest_run_is_taken() {
    trace "mpi 0 2 a first 0; work 1; mpi 1 2 a first 500; work 1
        mpi 0 2 a second 100; work 2; mpi 1 2 a second 600; work 2"
    predicts 2
    contains "$err" "the traces hold 2 runs"
    predicts 1 --run 1
    refuses_trace "there is no run 3; the traces hold 2 runs" --run 3
    refuses_trace "are both rank 0" --run all
    refuses_trace "--run is 'last'" --run last
}

test_runs_with_one_name_are_told_apart_by_time() {
    trace "mpi 0 2 a job 0; work 1; mpi 1 2 a job 0.1; work 1
        mpi 0 2 a job 10; work 2; mpi 1 2 a job 10.1; work 2"
    predicts 2
    trace "verbs a 0; qp 5 0 0 2 6 0 0 0 1; work 1; request 5 0 8
        verbs a 60; qp 6 0 0 1 5 0 0 0 2; arrival 6; work 2"
    predicts 2
    predicts 3 --run all
}

test_a_copy_of_a_file_counts_once() {
    trace "mpi 0 2 a; work 1; send 1 8; mpi 1 2 a; receive 0; work 1"
    cp run/1.avtrace "run/1 copy.avtrace"
    predicts 2
}

test_a_trace_that_is_cut_off_is_named() {
    trace "mpi 0 2 a; work 1; collective 0 0; work 1; collective 0 0; receive 1
        mpi 1 2 b; work 1.5; collective 0 0; cut"
    refuses_trace "run/2.avtrace (rank 1, on b) is cut off after 3 events, at 1.50 s"
    predicts 2.5 --partial
    contains "$err" "1 receive is left out" "1 collective is left out"
}

test_every_cut_of_a_file_is_noticed() {
    trace "mpi 0 1 a; work 1; send 0 800; wait 1; receive 0; collective 0 5 8"
    mv run/1.avtrace whole
    local length
    for length in 0 7 511 $(seq 512 $(($(stat -c %s whole) - 1))); do
        head -c "$length" whole >run/1.avtrace
        refuses_trace "is cut off"
    done
    { head -c 519 whole && head -c 100000 /dev/zero; } >run/1.avtrace
    refuses_trace "is cut off after 2 events"
}

test_a_missing_rank_is_named() {
    trace "mpi 0 4 a; work 1; mpi 2 4 a; work 2"
    refuses_trace "the run has 4 ranks, but there is no trace of rank 1 and 1 more"
    predicts 2 --partial
}

test_a_cycle_is_named() {
    trace "mpi 0 3 a; receive 1; mpi 1 3 a; work 1; receive 2; send 0 8; send 2 8
        mpi 2 3 a; work 2; receive 1; send 1 8"
    refuses_trace "run/2.avtrace is part of a cycle"
    contains "$err" "rank 1, at 1.00 s, awaits a message of rank 2; rank 2, at 2.00 s, awaits a message of rank 1."
    trace "mpi 0 2 a; collective 0 5 8; send 1 8; mpi 1 2 a; receive 0; collective 0 5 8"
    refuses_trace "rank 0, at 0 s, awaits an allreduce of rank 1"
}

test_damage_is_named() {
    local damage
    for damage in "send 2 8:it names rank 2, and the job has 2" \
        "send 1 8 3:communicator 3 has not been declared" \
        "send 1 -1:no message has 18446744073709551615 bytes" \
        "sent 1:it completes something that never began" \
        "leave 1:it completes something that never began" \
        "collective 0 99:there is no collective of pattern 99" \
        "group 3:a communicator has 3 members" \
        "members 0 1 1:an event of kind 3 has no place" \
        "arrival 5:an event of kind 17 has no place"; do
        trace "mpi 0 2 a; ${damage%%:*}; mpi 1 2 a"
        refuses_trace "run/1.avtrace is damaged at byte 521 (event 3): ${damage#*:}"
    done
    trace "mpi 0 2 a; collective 0 0; mpi 1 2 a; collective 0 1 8"
    refuses_trace "run/2.avtrace, event 3: collective 1 of a communicator is a broadcast"
    trace "mpi 0 1 a"
    printf '\001\0\0' >>run/1.avtrace
    refuses_trace "it goes on after its end"
}

test_what_is_no_trace_is_refused() {
    refuses_trace "can't read run: No such file or directory"
    mkdir run
    refuses_trace "there are no traces (*.avtrace) in run"
    echo hello >run/1.avtrace
    refuses_trace "run/1.avtrace is no trace"
    trace "mpi 0 1 a"
    printf '\002' | dd of=run/1.avtrace bs=1 seek=16 conv=notrunc status=none
    refuses_trace "has version 2 of the trace format"
    trace "mpi 0 70000 a"
    refuses_trace "has 70000 ranks, and the limit is 65535"
}

# These files are as released, and never change.
test_version_1_still_opens() {
    local stored=$here/../place/version-1
    expect 0 "$anyverbs" graph "$stored/mpi"
    contains "$out" "122 ms, 2 ranks on 1 host" "42 tasks, 4 collectives" "586 KiB in 13 messages" "70.9 ms"
    expect 0 "$anyverbs" graph "$stored/verbs"
    contains "$out" "ibv_rc_pingpong -n 5" "32 tasks" "40.0 KiB in 10 messages"
    expect 0 "$anyverbs" place --trace "$stored/mpi" --hosts "$stored/hosts" --format slurm
    equals "$out" $'other\nother'
}

test_a_datagram_qps_number_passes_to_a_later_process() {
    trace "verbs a 0; qp 5 0 0 0 0 1 0 0 1; aim 5 0 0 2 6; request 5 0 8; work 9; request 5 1 8; aim 5 0 0 2 6; request 5 0 9
        verbs a 0.1; qp 6 0 0 0 0 1 0 0 2; arrival 6 8 5 1
        verbs a 8; qp 6 0 0 0 0 1 0 0 2; wait 1; arrival 6 9 5 1"
    expect 0 "$anyverbs" graph run --json
    equals "$(jq -c '[.traffic[] | [.to, .bytes]]' <<<"$out")" "[[1,16],[2,9]]"
}
