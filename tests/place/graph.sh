# shellcheck shell=bash disable=SC2154,SC2016 # harness.sh sets the variables
# `anyverbs graph`, on traces whose right answers are known.

# For `holds`.
# shellcheck source=tests/report/common.sh
source "$here/../report/common.sh"

# trace FOLDER   from the lines on stdin; see write_trace.c
trace() {
    mkdir -p "$1"
    "$build/tests/place/place_write_trace" "$1"
}

# A message, a late receiver of a long one, and an allreduce: 1 + 0.5 + 2 + 0.25 + 3 + 0.125 + 1 s.
# relay [START-OF-THE-SECOND-HOST]
relay() {
    trace run <<EOF
mpi 0 3 ash job 100; work 1 0.25 0.125; send 1 4096; work 0.5; wait 5.375; collective 0 5 8; work 1
mpi 1 3 birch job ${1:-100}; work 0.5; wait 1; receive 0 4096; work 2; wait 0.25; receive 2 1048576
work 0.5; wait 2.625; collective 0 5 8
mpi 2 3 ash job 100; work 0.5; send 1 1048576; wait 3.25; sent 1; work 3; wait 0.125; collective 0 5 8
EOF
}

# ring RANKS TURNS   eight ranks to a host
ring() {
    local rank
    for ((rank = 0; rank < $1; rank++)); do
        echo "mpi $rank $1 node$((rank / 8)); repeat $2; work 0.001; send $(((rank + 1) % $1)) 64"
        echo "wait 0.0001; receive $(((rank + $1 - 1) % $1)) 64; again"
    done | trace run
}

# The JSON in $out has edges that join its nodes, and no cycle.
is_acyclic() {
    holds '[.tasks[].id, .collectives[].id] as $ids | $ids == [range($ids | length)] and
        all(.edges[]; .from < ($ids | length) and .to < ($ids | length) and .from != .to)'
    jq --raw-output '.edges[] | "\(.from) \(.to)"' <<<"$out" | tsort >/dev/null || fail "a cycle"
}

test_text() {
    relay
    expect 0 "$anyverbs" graph run
    equals "$err" ""
    contains "$(tr -s ' ' <<<"$out")" "7.88 s, 3 ranks on 2 hosts" "14 tasks, 1 collective and 19 edges" \
        "0 ash 4 2.50 s 250 ms 125 ms 5.38 s" 'From\to 0 1 2' "Critical path: 7.88 s" \
        "computing 7.00 s (89%), of which 250 ms kept off a core and 125 ms asleep" \
        "from rank 0 to 1 500 ms" "allreduce of 3 ranks 125 ms" "1 task on rank 2 3.00 s"
}

test_path_crosses_messages_holds_and_collectives() {
    relay
    expect 0 "$anyverbs" graph --json run
    holds '.version == 1 and .elapsed_ns == 7875e6 and [.ranks[].host] == ["ash", "birch", "ash"]'
    holds '.tasks as $tasks | [.critical_path.tasks[] | $tasks[.].rank] == [0, 1, 2, 0]'
    holds '.critical_path | .length_ns == 7875e6 and .messages_ns == 750e6 and .other_waits_ns == 0 and
        [.by_rank[] | [.rank, .computing_ns]] == [[0, 2e9], [1, 2e9], [2, 3e9]] and
        [.by_pair[] | [.from, .to, .length_ns]] == [[0, 1, 500e6], [2, 1, 250e6]] and
        .by_collective == [{pattern: "allreduce", group: 0, length_ns: 125e6}] and
        [.longest_stretches[].length_ns] == [3e9, 2e9, 1e9, 1e9, 500e6]'
    holds '[.edges[] | select(.kind == "message") | .bytes] == [4096, 1048576]'
    is_acyclic
}

test_a_posted_receive_holds_until_its_rank_waits() {
    trace run <<'EOF'
mpi 0 2 ash; send 1 65536; wait 3.5; sent 1; work 2
mpi 1 2 ash; work 1; post; work 1; send 0 1 0 9; work 1; wait 0.5; receive 0 65536 0 0 1
EOF
    expect 0 "$anyverbs" graph --json run
    holds '.critical_path | [.by_rank[].computing_ns] == [2e9, 3e9] and .messages_ns == 500e6'
}

# As MPI_Waitall and MPI_Sendrecv record it: the first event has all of the wait.
test_a_wait_for_several_crosses_to_the_last() {
    trace receives <<'EOF'
mpi 0 4 ash; wait 3.5; receive 1 8; receive 2 8; receive 3 8; work 1
mpi 1 4 ash; work 1; send 0 8
mpi 2 4 ash; work 3; send 0 8
mpi 3 4 ash; work 2; send 0 8
EOF
    trace exchange <<'EOF'
mpi 0 3 ash; send 1 65536; wait 3.5; sent 1; receive 2 8; work 1
mpi 1 3 ash; work 1; wait 0.5; receive 0 65536
mpi 2 3 ash; work 3; send 0 8
EOF
    trace held <<'EOF'
mpi 0 3 ash; send 2 65536; wait 3.5; receive 1 8; sent 1; work 1
mpi 1 3 ash; work 1; send 0 8
mpi 2 3 ash; work 3; wait 0.25; receive 0 65536
EOF
    local run
    for run in receives exchange held; do
        expect 0 "$anyverbs" graph --json $run
        holds '.critical_path | [.by_rank[] | [.rank, .computing_ns]] == [[0, 1e9], [2, 3e9]] and
            .messages_ns == 500e6 and .length_ns == 4500e6'
    done
}

test_a_broadcast_awaits_its_root_alone() {
    trace run <<'EOF'
mpi 0 3 ash; wait 2; collective 0 1 8 1; work 4
mpi 1 3 ash; work 1; collective 0 1 8 1
mpi 2 3 ash; work 1.5; collective 0 1 8 1
EOF
    expect 0 "$anyverbs" graph --json run
    holds '.critical_path | [.by_rank[].rank] == [0, 1] and .collectives_ns == 1e9'
    holds '[.edges[].kind | select(. == "enter")] | length == 1'
}

# The ranks of NAS IS, which a graph of whole ranks would put in a row of 10,630 s.
test_ranks_that_run_together_are_not_added_up() {
    trace run <<'EOF'
mpi 0 4 a; work 2671.6; wait 0.2; collective 0 7 1000000; send 1 4
mpi 1 4 b; work 2615.5; wait 56.3; collective 0 7 1000000; wait 0.01; receive 0 4; send 2 4
mpi 2 4 c; work 2671.7; wait 0.1; collective 0 7 1000000; wait 0.02; receive 1 4; send 3 4
mpi 3 4 d; work 2671.7; wait 0.1; collective 0 7 1000000; wait 0.03; receive 2 4
EOF
    expect 0 "$anyverbs" graph --json run
    holds '.critical_path | (.length_ns / 1e9 | near(2671.83)) and (.computing_ns / 1e9 | near(2671.7))'
    is_acyclic
}

test_clocks_that_differ() {
    relay 96
    expect 0 "$anyverbs" graph --json run
    contains "$err" "the clock of birch is behind" "3.88 s"
    holds '[.hosts[].clock_shift_ns] == [0, 3875e6] and .clock_drift_ns == 0'
    holds '.tasks as $tasks | all(.edges[] | select(.kind == "message");
        ($tasks[.from] | .begin_ns + .computing_ns + .waiting_ns) <= $tasks[.to].begin_ns)'
    trace drift <<'EOF'
mpi 0 2 ash; work 1; send 1 8; work 1; receive 1 8
mpi 1 2 birch; work 1; receive 0 8; work 1.5; send 0 8
EOF
    expect 0 "$anyverbs" graph drift
    contains "$err" "clocks drifted" "500 ms"
}

# Every other host's clock gains 40 ms in all, which must not add up around the ring.
test_drift_stays_as_small_as_it_is() {
    local rank
    for rank in {0..7}; do
        echo "mpi $rank 8 node$rank; repeat 4000; work 0.0010$((rank % 2)); send $(((rank + 1) % 8)) 8"
        echo "wait 0.0001; receive $(((rank + 7) % 8)) 8; again"
    done | trace run
    expect 0 "$anyverbs" graph run
    contains "$err" "lengthened by up to 40."
    contains "$out" "Critical path: 4.44 s"
}

test_dot() {
    needs dot
    relay
    expect 0 "$anyverbs" graph run --dot tasks.dot
    contains "$out" "Critical path"
    expect 0 "$anyverbs" graph run --dot -
    equals "$out" "$(<tasks.dot)"
    acyclic -n tasks.dot
    expect 0 dot -Tjson tasks.dot
    equals "$err" ""
    holds '[.objects[] | select(.nodes) | .label] == ["rank 0 on ash", "rank 1 on birch", "rank 2 on ash"]'
    holds '.objects as $all | [.edges[] | select(.penwidth) | [$all[.tail, .head].name | tonumber]] |
        sort == [[0, 5], [5, 11], [11, 14], [14, 3]]'
    "$anyverbs" graph run --dot ranks.dot --by-rank >/dev/null
    expect 0 dot -Tjson ranks.dot
    holds '(.objects | length) == 3 and any(.edges[]; .tail == 2 and .head == 1 and .penwidth == "5")'
}

test_dot_of_many_ranks_has_rows() {
    needs dot
    ring 40 1
    "$anyverbs" graph run --dot tasks.dot >/dev/null
    expect 0 dot -Tjson tasks.dot
    equals "$err" ""
    holds '[.objects[] | select(.group == "39") | .label] == ["rank 39 on node4: 1.0 ms", "0", "0"]'
}

test_perfetto() {
    relay
    expect 0 "$anyverbs" graph run --perfetto -
    holds '[.traceEvents[] | select(.name == "process_name") | .args.name] == ["critical path", "ash", "birch"]'
    holds '[.traceEvents[] | select(.ph == "X")] | group_by(.tid) | length == 4 and
        all(.[]; . as $row | all(range(1; length); $row[. - 1].ts + $row[. - 1].dur == $row[.].ts)) and
        (.[0] | map(.dur) | add) == 7875000 and
        (.[2] | map(.name)) == ["compute", "receive from 0", "compute", "receive from 2", "compute", "allreduce"]'
    holds '.traceEvents as $all | [$all[] | select(.id)] | group_by(.id) | length == 2 and
        all(.[]; sort_by(.ts) | map(.ph) == ["s", "f"] and all(.[]; . as $tip |
            any($all[]; .ph == "X" and .tid == $tip.tid and .ts < $tip.ts and $tip.ts < .ts + .dur)))'
}

test_names_stay_text() {
    needs dot
    local name='a"]}\N<b>é'
    printf 'mpi 0 1 %s\e\xff\\; work 1\n' "$name" | trace run
    name+="??\\"
    # write_trace gives every process the same command.
    sed -i 's/program/\&lt;"\\n/' run/*
    expect 0 "$anyverbs" graph run --dot tasks.dot --perfetto timeline.json
    contains "$out" "$name" '&lt;"\n'
    export name
    expect 0 "$anyverbs" graph run --json --dot ranks.dot --by-rank
    holds '.ranks[0].host == env.name and .ranks[0].command == "&lt;\"\\n"'
    out=$(<timeline.json)
    holds 'any(.traceEvents[]; .args.name == env.name)'
    for file in tasks.dot ranks.dot; do
        expect 0 dot -Tjson "$file"
        holds '[.. | .text? // empty] | contains(["rank 0 on " + env.name, "&lt;\"\\n"])'
    done
}

test_many_ranks_stay_short() {
    ring 400 3
    expect 0 "$anyverbs" graph run --dot tasks.dot
    contains "$out" "400 ranks on 50 hosts" "The heaviest of 400 pairs" "Critical path: 3.30 ms"
    (($(wc -l <<<"$out") < 70)) || fail "too long: $out"
    contains "$err" "2800 tasks are more than Graphviz" --by-rank
    equals "$(grep -c -- '->' tasks.dot)" 3600
}

test_cut_off_traces_and_runs() {
    trace run <<'EOF'
mpi 0 1 ash old 0; work 5
mpi 0 3 ash new 100; work 1; send 1 8; work 1
mpi 1 3 birch new 100; wait 1.5; receive 0 8; work 1; send 0 8; cut
EOF
    refuses 125 --partial graph run --run 2
    expect 0 "$anyverbs" graph run --partial --json --dot tasks.dot --perfetto timeline.json
    holds '.critical_path.length_ns == 2500e6'
    expect 0 "$anyverbs" graph run --run 1 --json
    holds '.critical_path.length_ns == 5e9 and .traffic == [] and .edges == []'
}

test_mistakes() {
    relay
    cp -r run copy
    ln run/1.avtrace link
    refuses 125 "no trace is named" graph
    refuses 125 "--dot -" graph run --dot
    refuses 125 "anyverbs graph DIR --dot FILE" graph --dot run
    refuses 125 "--perfetto needs a file" graph --perfetto --json run
    refuses 125 "use --dot FILE" graph run --format dot
    refuses 125 "use --json" graph --format=json run
    refuses 125 "only one of" graph run --json --dot -
    refuses 125 "both name" graph run --dot same --perfetto same
    refuses 125 "--by-rank goes with --dot" graph run --by-rank
    refuses 125 "is a trace" graph --dot run/*
    refuses 125 "is a trace" graph run --perfetto link
    refuses 125 "can't write none/tasks.dot" graph run --dot none/tasks.dot
    refuses 125 "No space left" graph run --perfetto /dev/full
    diff -r run copy
    echo kept >old.dot
    refuses 125 none graph none --dot old.dot
    equals "$(<old.dot)" kept
}

test_a_failed_write_keeps_the_old_file() {
    relay
    echo kept >old.json
    expect 125 bash -c 'trap "" XFSZ; ulimit -f 1; exec "$@"' - "$anyverbs" graph run --perfetto old.json
    contains "$err" "can't write old.json: File too large"
    equals "$(cat old.json*)" kept
}
