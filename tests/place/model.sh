# shellcheck shell=bash disable=SC2154 # harness.sh sets the variables
# What a replay predicts, in cases that can be worked out on paper.

# shellcheck source=tests/place/common.bash
source "$here/../place/common.bash"

# With a host for each rank, and links that carry a megabyte in a second.
slow_links() {
    printf '%s\n' a b c d "link * * latency=${1:-0ms} bandwidth=1MB/s" >hosts
}

test_cpu_time_scales_and_sleep_does_not() {
    printf 'old slots=0 speed=0.5 cpus=1\nnew speed=2\n' >hosts
    trace "mpi 0 1 old; work 10 3 1"
    predicts 2.5
}

test_a_quota_does_not_pass_for_work() {
    printf 'small slots=0 speed=0.25 cpus=0.25\nbig\n' >hosts
    trace "mpi 0 1 small; work 4 3"
    predicts 1
}

test_a_speed_that_was_typed_is_by_the_wall_clock() {
    printf 'small speed=0.25\nbig\n' >hosts
    trace "mpi 0 1 small; work 4 3"
    predicts 4 --method block
    predicts 1
}

test_waiting_is_not_work() {
    printf 'a slots=2\n' >hosts
    trace "mpi 0 2 a; work 1; wait 50; collective 0 0; mpi 1 2 a; work 2; wait 49; collective 0 0"
    predicts 2
}

test_ranks_share_a_crowded_host() {
    printf 'a slots=2 cpus=1\n' >hosts
    local heavy="mpi 1 2 a; work 3; collective 0 0"
    trace "mpi 0 2 a; work 1; wait 2; collective 0 0; end 0; $heavy"
    predicts 4
    trace "mpi 0 2 a; work 1; wait 2; collective 0 0; end 2000000000; $heavy"
    predicts 6
}

test_a_message_takes_its_latency_and_its_length() {
    slow_links 100ms
    trace "mpi 0 2 a; send 1 10000; receive 1; mpi 1 2 b; receive 0; send 0 10000"
    predicts 0.22
}

test_messages_queue_at_a_host() {
    slow_links
    trace "mpi 0 3 a; send 2 1000000; mpi 1 3 b; send 2 1000000; mpi 2 3 c; receive 0; receive 1"
    predicts 2
    trace "mpi 0 3 a; send 1 1000000; send 2 1000000; mpi 1 3 b; receive 0; mpi 2 3 c; receive 0"
    predicts 2
    trace "mpi 0 2 a; send 1 1000000; receive 1; mpi 1 2 b; send 0 1000000; receive 0"
    predicts 1
}

test_a_long_message_of_mpi_awaits_its_receiver() {
    slow_links
    trace "mpi 0 2 a; send 1 1000000; sent 1; work 1; mpi 1 2 b; work 3; receive 0"
    predicts 5
    trace "mpi 0 2 a; work 1; send 1 1000000; sent 1; mpi 1 2 b; post; work 3; receive 0 0 0 0 1"
    predicts 4
    trace "mpi 0 2 a; post; send 1 1000000; sent 1; receive 1 0 0 0 1
        mpi 1 2 b; post; work 1; send 0 1000000; sent 1; receive 0 0 0 0 1"
    predicts 2
}

test_sends_that_an_mpi_buffered_do_not_deadlock() {
    slow_links
    trace "mpi 0 2 a; send 1 1000000; sent 1; receive 1; mpi 1 2 b; send 0 1000000; sent 1; receive 0"
    predicts 1
    trace "mpi 0 2 a; collective 0 1 1000000 0; send 1 0; mpi 1 2 b; receive 0; collective 0 1 1000000 0"
    predicts 1
}

test_verbs_move_data_while_the_program_works() {
    slow_links 100ms
    local target="verbs b 0.1; qp 6 0 0 1 5 0 0 0 2; work 0.5"
    trace "verbs a; qp 5 0 0 2 6 0 0 0 1; request 5 1 1000000 1; work 1; completion 5; $target"
    predicts 1.2
    trace "verbs a; qp 5 0 0 2 6 0 0 0 1; request 5 2 1000000 1; work 2; completion 5; $target"
    predicts 2
}

# in_all_four EVENTS [THOSE-OF-RANK-0]
in_all_four() {
    trace "mpi 0 4 a; ${2:-$1}; mpi 1 4 b; $1; mpi 2 4 c; $1; mpi 3 4 d; $1"
}

test_collectives_take_their_algorithms_time() {
    slow_links
    local case
    # broadcast, scatter, reduce, gather, allreduce, allgather, alltoall, reduce-scatter
    for case in 1:2 2:3 3:2 4:3 5:1.5 6:3 7:3 8:3; do
        in_all_four "collective 0 ${case%:*} 1000000"
        predicts "${case#*:}"
    done
    slow_links 1s
    in_all_four "collective 0 0"
    predicts 2
}

test_short_rooted_collectives_hold_only_who_needs_them() {
    slow_links
    in_all_four "work 2; collective 0 1 1" "collective 0 1 1; work 2"
    predicts 2
    in_all_four "collective 0 3 1; work 2" "work 2; collective 0 3 1"
    predicts 2
    in_all_four "collective 0 5 1; work 2" "work 2; collective 0 5 1"
    predicts 4
    in_all_four "enter 0 5 1; work 2; leave 1" "work 1; enter 0 5 1; leave 1"
    predicts 2
}

test_long_messages_share_a_link_unless_they_are_of_one_pair() {
    slow_links
    trace "mpi 0 3 a; send 1 1000000; send 2 1000000; mpi 1 3 b; receive 0; work 5; mpi 2 3 c; receive 0"
    predicts 7
    trace "mpi 0 2 a; send 1 1000000; send 1 1000000; mpi 1 2 b; receive 0; work 5; receive 0"
    predicts 6
    # The short one is through after 1 s, and then the long one has the interface to itself.
    trace "mpi 0 3 a; send 1 500000; send 2 3000000; mpi 1 3 b; receive 0; mpi 2 3 c; receive 0"
    predicts 3.5
    printf '%s\n' a b c "link * * latency=0ms bandwidth=10MB/s" "link a b bandwidth=1MB/s" >hosts
    trace "mpi 0 2 a; send 1 1000000; mpi 1 2 b; receive 0"
    predicts 1 --method block
}

test_the_trace_shows_what_its_mpi_sends_eagerly() {
    slow_links
    local sender="mpi 0 2 a job; send 1 100000; sent 1; send 1 100000"
    # The second send ends long before its receive is posted.
    trace "$sender; sent 1; work 3; mpi 1 2 b job; receive 0; work 2; receive 0"
    predicts 3.2
    # The receiver's clock is ahead, and the send does wait.
    trace "$sender; wait 2; sent 1; work 3; mpi 1 2 b job 50; receive 0; work 2; receive 0"
    predicts 5.2
}

test_a_long_read_wakes_its_reader() {
    slow_links
    trace "mpi 0 2 a; get 1 1000000; sent 1; work 1; mpi 1 2 b; work 0.1"
    predicts 2
}

test_slots_beyond_the_cores_add_no_time() {
    echo "a slots=2 cores=1" >hosts
    trace "mpi 0 2 other; work 1; mpi 1 2 other; work 1"
    predicts 2
}

test_links_are_as_slow_as_the_traced_run_found_them() {
    slow_links
    local sender="mpi 0 2 a; work 1; send 1 2000000"
    trace "$sender; mpi 1 2 b; wait 3.5; receive 0"
    predicts 3.5
    equals "$(placed '.link_efficiency * 1000 | round')" 800
    # Too much to lay on the links.
    trace "$sender; mpi 1 2 b; wait 9; receive 0"
    predicts 3
    equals "$(placed .link_efficiency)" 1
}
