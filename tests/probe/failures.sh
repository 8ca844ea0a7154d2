# shellcheck shell=bash disable=SC2154 # harness.sh sets the variables
# Whatever goes wrong in the middle, every process ends, and the message says where.

# shellcheck source=tests/probe/hosts.sh
source "$here/../probe/hosts.sh"

add_hosts ash birch cedar
probe=("$anyverbs" probe --meet "${addresses[ash]}" --size 3 --timeout 5 --output hosts)

# Returns once all have met, which is when rank 0 has a child.
start_all() {
    start 0 ash "${probe[@]}" --rank 0 "$@"
    start 1 birch "${probe[@]}" --rank 1 "$@"
    start 2 cedar "${probe[@]}" --rank 2 "$@"
    until [[ $(pgrep --parent "${processes[0]}") || -s 0.err ]]; do
        sleep 0.02
    done
}

test_killed_rank() {
    start_all
    kill -KILL "${processes[2]}"
    ends 125 0 1
    contains "$err" "rank 2 on cedar was lost before the probe was over: it has ended"
    equals "$(echo hosts*)" "hosts*"
}

test_stopped_rank() {
    start_all
    kill -STOP "${processes[1]}"
    ends 125 0 2
    kill -KILL "${processes[1]}"
    contains "$err" "rank 1 on birch did not answer within 5 s"
}

test_killed_leader() {
    start_all
    kill -KILL "${processes[0]}"
    ends 125 1 2
    contains "$err" "cedar lost the first process, on ${addresses[ash]}: it has ended"
}

test_stopped_leader() {
    start_all
    kill -STOP "${processes[0]}"
    ends 125 1 2
    kill -KILL "${processes[0]}"
    contains "$err" "cedar lost the first process, on ${addresses[ash]}: it is silent"
}

test_broken_link() {
    on birch ip route add blackhole "${addresses[cedar]}"
    start_all --quick
    ends 125 0 1 2
    contains "$(cat ./*.err)" "can't measure the link from"
    grep -Eq "from birch to cedar|from cedar to birch" ./*.err || fail "another link is blamed"
}

test_same_rank_twice() {
    start 0 ash "${probe[@]}" --rank 0
    start 1 birch "${probe[@]}" --rank 1
    start 2 cedar "${probe[@]}" --rank 1
    ends 125 0 1 2
    contains "$(cat ./*.err)" "another process has the same rank" "rank 2 of 3 did not reach ash"
}

test_key() {
    (umask 077 && head -c 32 /dev/urandom | base64 >key)
    start_all --quick --key-file key
    ends 0 0 1 2
    describes hosts ash birch cedar
}
