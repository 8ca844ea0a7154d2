# shellcheck shell=bash disable=SC2154 # the harness sets these variables
# The keeper with the real CRIU, which needs Debian's own kernel.

test_jobs_are_dumped_and_restored() {
    needs_plain_build
    needs rping
    needs ibv_rc_pingpong
    cd "$build" || exit
    TEST_TIME_SCALE=5 GUEST_CACHE=$build/tests/guest/cache "$here/../guest/run-in-guest" --criu \
        "$here/../sched/slow/three-hosts" "$build/tests/sched/sched_ghosts"
}
