# shellcheck shell=bash disable=SC2154,SC2016 # harness.sh sets the variables; jq's are not the shell's
# Choosing a placement, and writing it down.

# shellcheck source=tests/place/common.bash
source "$here/../place/common.bash"

place=("$anyverbs" place --trace run --hosts hosts)

# Traffic of 100 between ranks 0 and 2, and 1 and 3, and of 1 between 0 and 1, and 2 and 3.
crosswise() {
    printf 'a slots=2\nb slots=2\n' >hosts
    trace "mpi 0 4 a; send 2 100; send 1 1; mpi 1 4 a; send 3 100; receive 0
        mpi 2 4 b; send 3 1; receive 0; mpi 3 4 b; receive 1; receive 2"
}

# uneven WORK...
uneven() {
    local rank=0 work lines=
    for work; do
        lines+="mpi $((rank++)) $# fast; repeat 10; work $work; collective 0 5 8; again;"
    done
    trace "$lines"
}

test_heavy_talkers_share_a_host() {
    crosswise
    expect 0 "${place[@]}" --json
    equals "$(placed '[by("block", "scotch"), best | .crossing_bytes]')" "[200,2,2]"
    equals "$(placed 'by("scotch").hosts | .[0] == .[2] and .[1] == .[3]')" true
}

test_the_simple_placements() {
    printf 'slow slots=3 speed=0.5\nnone slots=0 speed=9\nfast slots=1\nmiddle slots=2 speed=0.7\n' >hosts
    uneven 1 1 1 1 1
    expect 0 "${place[@]}" --json
    equals "$(placed 'by("block").hosts | join(" ")')" "slow slow slow fast middle"
    equals "$(placed 'by("round-robin").hosts | join(" ")')" "slow fast middle slow middle"
    equals "$(placed 'by("fastest-first").hosts | join(" ")')" "fast middle middle slow slow"
}

test_heavy_ranks_get_the_fast_host() {
    printf 'slow slots=2 speed=0.25\nfast slots=2\nlink * * latency=1us bandwidth=1GB/s\n' >hosts
    uneven 0.1 0.4 0.1 0.4
    predicts 4
    equals "$(placed 'by("heft").hosts | join(" ")')" "slow fast slow fast"
    equals "$(placed '[by("block", "fastest-first", "heft") | .gain * 100 | round]')" "[100,100,400]"
    equals "$err" ""
}

test_scotch_finds_groups_among_many_ranks() {
    local rank lines=
    for rank in {0..63}; do
        lines+="mpi $rank 64 h0; send $(((rank + 8) % 64)) 1000000; receive $(((rank + 56) % 64));"
    done
    trace "$lines"
    printf 'h%d slots=24\n' 0 >hosts
    printf 'h%d slots=8\n' 1 2 3 4 5 >>hosts
    expect 0 "${place[@]}" --json
    equals "$(placed 'by("scotch").crossing_bytes')" 0
    equals "$(placed 'by("scotch").hosts | group_by(.) | map(length)')" "[24,8,8,8,8,8]"
}

test_work_and_traffic_count_together() {
    # The pairs must stay together, and the one with more work needs the fast host.
    printf '%s\n' "near slots=2 speed=0.3" "fast slots=2" "link * * latency=1us bandwidth=1MB/s" >hosts
    trace "mpi 0 4 fast; work 1; send 3 9000000; mpi 1 4 fast; work 3; send 2 9000000
        mpi 2 4 fast; receive 1; mpi 3 4 fast; receive 0"
    predicts 3.335
    equals "$(placed 'by("refined").hosts | join(" ")')" "near fast fast near"
}

test_the_table() {
    crosswise
    expect 0 "${place[@]}"
    local method
    for method in block round-robin fastest-first heft scotch refined; do
        grep -qE "^$method +[0-9.]+ us +[0-9.]+x +2 +(200|2) B" <<<"$out" || fail "no row for $method: $out"
    done
    contains "$out" "chosen" "a: 0, 2" "b: 1, 3"
    contains "$err" "1 Gbit/s Ethernet is assumed"
}

test_the_files_for_the_launchers() {
    crosswise
    expect 0 "${place[@]}" --format openmpi
    equals "$out" $'rank 0=a slot=0\nrank 1=b slot=0\nrank 2=a slot=1\nrank 3=b slot=1'
    contains "$err" "Gain over block" "mpirun --rankfile FILE -n 4"
    expect 0 "${place[@]}" --format slurm --output "it's mine" --method block
    equals "$(<"it's mine")" $'a\na\nb\nb'
    contains "$out" "SLURM_HOSTFILE='it'\\''s mine' srun --distribution=arbitrary -n 4"
    echo "a slots=4 cores=3" >hosts
    expect 0 "${place[@]}" --output rankfile --json
    equals "$(cut -d ' ' -f 3 rankfile | xargs)" "slot=0-2 slot=0-2 slot=0-2 slot=0-2"
}

test_a_traced_host_that_the_file_lacks_is_named() {
    echo "node slots=2 speed=3" >hosts
    uneven 0.1 0.2
    predicts 2
    contains "$err" "unknown host: rank 0 ran on fast (run/1.avtrace), which hosts lacks"
    equals "$(placed .traced)" null
}

test_a_model_that_misses_the_traced_run_says_so() {
    echo "a slots=1" >hosts
    trace "mpi 0 1 a; work 1; wait 1"
    expect 0 "${place[@]}"
    contains "$out" "took 2.00 s; replayed where it ran, it takes 1.00 s" "these times are rough"
}

test_too_few_slots() {
    crosswise
    echo "a slots=3" >hosts
    refuses 125 "too few slots: hosts has 3 for 4 ranks" "${place[@]:1}"
    printf 'a slots=2\n\nb\n' >hosts
    refuses 125 "A host with no count has one, as b on line 3" "${place[@]:1}"
}

test_mistakes_on_the_command_line() {
    crosswise
    refuses 125 "nothing to place" place --hosts hosts
    refuses 125 "--trace needs --hosts FILE" place --trace run
    refuses 125 "--format is 'pbs'" "${place[@]:1}" --format pbs
    refuses 125 "--method is 'best'" "${place[@]:1}" --method best
    refuses 125 "add --output FILE" "${place[@]:1}" --format slurm --json
    refuses 125 "--output would write over ./hosts" "${place[@]:1}" --output ./hosts
    refuses 125 "can't write no/such: No such file" "${place[@]:1}" --output no/such
    refuses 125 "--svg doesn't go with --trace" "${place[@]:1}" --svg chart
}

test_a_failure_keeps_the_old_file() {
    crosswise
    echo old >rankfile
    rm run/2.avtrace
    refuses 125 "no trace of rank 1" "${place[@]:1}" --output rankfile
    equals "$(<rankfile)" old
}

test_localhost_is_this_machine() {
    local name
    trace "mpi 0 1 $HOSTNAME; work 1"
    for name in localhost 127.0.0.1 ::1; do
        echo "$name slots=1" >hosts
        predicts 1
        equals "$err" ""
    done
}

test_a_rankfile_keeps_the_user() {
    crosswise
    printf 'ann@a slots=2\nb slots=2 username=bob\n' >hosts
    expect 0 "${place[@]}" --format openmpi --method block
    contains "$out" "rank 0=ann@a slot=0" "rank 3=bob@b slot=1"
    expect 0 "${place[@]}" --format slurm --method block
    equals "$out" $'a\na\nb\nb'
}

test_a_rankfile_says_which_cores_it_takes_for_granted() {
    crosswise
    printf 'a slots=1\nb slots=3\n' >hosts
    expect 0 "${place[@]}" --output rankfile
    contains "$err" "binds ranks to 3 cores of b" "add cores=N on line 2 of hosts"
    expect 0 "${place[@]}" --format slurm
    [[ $err != *cores=* ]] || fail "$err"
    printf 'a slots=1\nb slots=3 cores=2\n' >hosts
    expect 0 "${place[@]}" --output rankfile
    [[ $err != *cores=* ]] || fail "$err"
}

# So many that each kind is played only once.
test_many_collectives_take_as_long_as_few() {
    local count rank lines times=()
    printf 'h%d slots=16\n' 0 1 2 3 >hosts
    for count in 25 2500; do
        lines=
        for rank in {0..63}; do
            lines+="mpi $rank 64 h0; repeat $count; work 0.001; collective 0 7 8000; again;"
        done
        trace "$lines"
        expect 0 "${place[@]}" --json
        times+=("$(placed "by(\"block\").predicted_seconds / $count")")
    done
    equals "$(jq -n "${times[0]} / ${times[1]} - 1 | fabs < 0.02")" true
}

test_too_many_pairs_are_refused_quickly() {
    echo "a slots=9000" >hosts
    trace "$(seq -f 'mpi %g 8200 a; collective 0 7 1000' 0 8199)"
    refuses 125 "more than 67108864 pairs of ranks talk" "${place[@]:1}"
}
