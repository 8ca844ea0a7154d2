# shellcheck shell=bash disable=SC2154 # the harness sets these variables
# Agents with the real CRIU, which needs Debian's own kernel.
test_a_stock_program_is_moved_and_checkpointed() {
    needs_plain_build
    needs ibv_rc_pingpong
    needs jq
    cd "$build" || exit
    TEST_PATIENCE=200 GUEST_TIMEOUT=900 GUEST_CACHE=$build/tests/guest/cache "$here/../guest/run-in-guest" --criu \
        bash "$here/harness.sh" "$build" ../sched/guest/migration all
}
