# shellcheck shell=bash disable=SC2154 # harness.sh sets the variables
# Round-robin against rebalancing, with real work and real moves, on two nodes of one CPU each in the
# guest. It judges times, so ctest doesn't run it. It also measures what a move costs there.
#
# PROOF_REPEATS (2) is the number of runs behind each figure, and PROOF_SECONDS (60) the length of a
# long job. That makes about a quarter of an hour.

run_in_guest() {
    needs_plain_build
    needs jq
    export TEST_REPEATS=${PROOF_REPEATS:-2} TEST_SECONDS=${PROOF_SECONDS:-60}
    [[ $TEST_REPEATS =~ ^[1-9][0-9]*$ && $TEST_SECONDS =~ ^[1-9][0-9]*$ ]] ||
        fail "PROOF_REPEATS and PROOF_SECONDS must be numbers from 1 on"
    cd "$build" || exit
    GUEST_CACHE=${GUEST_CACHE:-$build/tests/guest/cache} GUEST_CPUS=2 \
        GUEST_TIMEOUT=$((900 + 20 * TEST_REPEATS * TEST_SECONDS)) \
        "$here/../guest/run-in-guest" --criu bash "$here/harness.sh" "$build" ../sched/guest/rebalance "$1"
}

test_move_costs() {
    run_in_guest move_costs
}

test_policies() {
    run_in_guest policies
}
