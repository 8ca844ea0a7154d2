# shellcheck shell=bash disable=SC2154,SC2016 # harness.sh sets the variables
# `anyverbs top`, on a job that runs.

# shellcheck source=tests/report/common.sh
source "$here/../report/common.sh"

# The figures lie in System V memory, so a namespace keeps other tests' jobs out of sight.
if [[ -z ${TEST_HAS_OWN_IPC:-} ]]; then
    needs_own_network
    unshare --ipc true || skip "IPC namespaces are not allowed here"
    TEST_HAS_OWN_IPC=1 unshare --ipc bash "$here/harness.sh" "$build" "${@:2}"
    exit
fi

children=()
clean_up() {
    ((${#children[@]} == 0)) || kill "${children[@]}" 2>/dev/null || true
    [[ ! -S $scratch/tmux ]] || terminal kill-server 2>/dev/null || true
    rm -rf "$scratch"
}
trap clean_up EXIT

# eventually COMMAND...
eventually() {
    local tries
    for ((tries = 0; tries < 600; tries++)); do
        ! "$@" || return 0
        sleep 0.1
    done
    fail "never true: $*"$'\n'"${out:-}"
}

is_listening() {
    [[ -n $(ss --no-header --listening --tcp 'sport = :18515') ]]
}

top_passes() {
    expect 0 "$anyverbs" top --json
    jq --exit-status "$1" <<<"$out" >/dev/null
}

# start_job [OPTION...]   a ping-pong that outlasts the test
start_job() {
    needs ibv_rc_pingpong
    needs_plain_build
    local program=("$anyverbs" run --interface lo "$@" -- ibv_rc_pingpong --events --iters 2000000000)
    "${program[@]}" >/dev/null &
    children+=($!)
    eventually is_listening
    "${program[@]}" 127.0.0.1 >/dev/null &
    children+=($!)
    eventually top_passes '.jobs[0].traffic | length == 2'
}

terminal() {
    tmux -S "$scratch/tmux" -f /dev/null -u "$@"
}

# open_view COLUMNS ROWS
open_view() {
    needs tmux
    SHELL=/bin/sh LC_ALL=C.UTF-8 terminal new-session -d -x "$1" -y "$2" \
        "trap : INT; ${anyverbs@Q} top --interval 0.1; echo status \$?
        stty -a | grep -o ' -*icanon'; cat"
}

shows() {
    out=$(terminal capture-pane -p)
    [[ $out == *"$1"* ]]
}

lacks() {
    ! shows "$1"
}

test_no_jobs() {
    expect 0 "$anyverbs" top
    contains "$out" "No jobs"
    expect 0 "$anyverbs" top --json
    holds '.version == 1 and .jobs == []'
    expect 0 "$anyverbs" top --prometheus
    contains "$out" $'\nanyverbs_jobs 0'
}

test_mistakes() {
    refuses 125 "did you mean --once?" top --onec
    refuses 125 "unexpected 'results'" top results
    refuses 125 "use one of them" top --json --prometheus
    refuses 125 "takes no --interval" top --prometheus --interval 1
    local value
    for value in 0 -1 1e3 nan 3601 1,5 1x; do
        refuses 125 "--interval is '$value'" top --interval "$value"
    done
    needs script
    TERM=dumb SHELL=/bin/sh expect 125 script --quiet --return --command "${anyverbs@Q} top" \
        /dev/null </dev/null
    contains "$out" "TERM='dumb'"
}

test_once() {
    start_job
    holds '(.jobs | length) == 1 and .interval_ns == null'
    holds '.jobs[0] | .timing == "estimated" and .load_balance <= 1 and .parallel_efficiency > 0'
    holds "[.jobs[0].ranks[].pid] == [${children[0]}, ${children[1]}]"
    holds '.jobs[0].ranks[0].flows[0] | .peer_rank == 1 and .state == "RTS" and .sent_bytes > 0'
    expect 0 "$anyverbs" top --json --interval 0.1
    holds '.jobs[0] | .recent.elapsed_ns > 0 and .recent.elapsed_ns < .elapsed_ns'
    expect 0 "$anyverbs" top --once --interval 100ms
    contains "$out" "2 ranks; estimated times" "Since start" "Last " "RTS    rank 1" "Sent/s"
    expect 0 "$anyverbs" top --prometheus
    contains "$out" "anyverbs_job_load_balance{job_id=\"${children[0]}\"" 'state="RTS"} 1'
}

test_live_view() {
    open_view 100 24
    eventually shows "No jobs"
    start_job --job $'caf\xc3\xa9\e[2J'
    eventually shows "RTS    rank 1"
    shows "Job café?[2J: 2 ranks" || fail "$out"
    eventually shows "Last "

    terminal send-keys a
    eventually lacks RTS
    terminal send-keys End Enter
    eventually shows "RTS    rank 0"
    lacks "RTS    rank 1" || fail "$out"
    terminal send-keys Home Space
    eventually lacks Elapsed
    terminal send-keys Space Right Right Right Right Right
    eventually shows ibv_rc_pingpong

    kill "${children[@]}"
    terminal send-keys Left Left Left Left Left
    eventually shows "No jobs"
    terminal send-keys q
    eventually shows $'status 0\n icanon'
}

test_tiny_terminals_and_ctrl_c() {
    start_job
    open_view 5 2
    eventually shows "- Jo>"
    terminal resize-window -x 1 -y 1
    terminal send-keys NPage End Right Left PPage Home
    terminal resize-window -x 120 -y 30
    eventually shows "Parallel efficiency"
    eventually shows "q quit"
    terminal send-keys C-c
    eventually shows $'status 130\n icanon'
}

is_gone() {
    [[ ! -e /proc/$1/exe ]]
}

test_ends_with_its_terminal() {
    needs tmux
    SHELL=/bin/sh terminal new-session -d "trap '' HUP; exec ${anyverbs@Q} top --interval 0.1"
    children+=("$(terminal display-message -p '#{pane_pid}')")
    eventually shows "No jobs"
    terminal kill-server
    eventually is_gone "${children[0]}"
}
