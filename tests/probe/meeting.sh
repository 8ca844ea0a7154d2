# shellcheck shell=bash disable=SC2154,SC2034 # harness.sh sets variables, and hosts.sh reads these
# Processes on several hosts find each other, with no real launcher.

# shellcheck source=tests/probe/hosts.sh
source "$here/../probe/hosts.sh"

test_two_steps_of_slurm_at_once() {
    add_hosts n09 n010
    fake_scontrol
    local nodes="n[09,010]" tasks=3 step
    # As with --distribution=arbitrary, rank 0 is not on the first node.
    for step in 0 1; do
        start_task $step 0 n010 0 --quick --output hosts$step
        start_task $step 1 n09 0 --quick --output hosts$step
        start_task $step 2 n09 1 --quick --output hosts$step
    done
    for step in 0 1; do
        ends 0 $step.{0..2}
        describes hosts$step n010 n09
        equals "$(figure hosts$step n09 slots) $(figure hosts$step n010 slots)" "$((3 + step)) $((4 + step))"
    done
}

test_strangers_do_no_harm() {
    add_hosts ash birch
    local probe=("$anyverbs" probe --quick --meet "${addresses[ash]}:5000") door=/dev/tcp/${addresses[ash]}/5000
    start 0 ash "${probe[@]}" --size 3 --rank 0
    await_listener ash 5000

    # More silent callers than it keeps, half a message, and several of nonsense.
    local silent
    for _ in {1..300}; do
        exec {silent}<>"$door"
    done
    printf 'GET / HTTP/1.0\r\n\r\n' >&"$silent"
    seq 1000 >"$door" || true
    head -c 520 /dev/zero >"$door"
    expect 125 on birch "${probe[@]}" --size 4 --rank 1
    contains "$err" "rank 1 on birch is turned away" "another number of processes"
    expect 125 on ash "${probe[@]}" --size 3 --rank 0
    contains "$err" "ash can't listen on TCP port 5000"

    start 1 birch "$anyverbs" run -- "${probe[@]}" --size 3 --rank 1
    start 2 birch env PMI_RANK=2 PMI_SIZE=3 "${probe[@]}"
    ends 0 2 1 0
    describes 0.out ash birch
    equals "$(figure 0.out ash slots) $(figure 0.out birch slots)" "1 2"
    equals "$(cat 1.out 2.out)" ""
}

test_absent_node_is_named() {
    add_hosts n1 n2
    fake_scontrol
    local nodes="n[1-3]" tasks=3
    start_task 0 0 n1 0 --timeout 1 --output hosts
    start_task 1 1 n2 0 --timeout 1
    ends 125 0.0
    equals "$err" "anyverbs: ranks 1, 2 of 3 did not reach n1 within 1 s; no process came from n2, n3"
    [[ ! -e hosts ]] || fail "it wrote the file"
    ends 125 1.1
    contains "$err" "rank 1 on n2 did not reach the first process" "of n1, within 1 s"
}
