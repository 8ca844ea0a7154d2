# shellcheck shell=bash disable=SC2154 # harness.sh sets the variables
# The longest that a receiver hears nothing, while its sender changes address and backend 100 times.

test_pause() {
    needs_plain_build
    needs_own_network
    ANYVERBS_BACKEND=auto "$build/tests/moving/moving_numbers" >report ||
        fail "the numbers did not arrive once and in order: $(<report)"
    grep -E '^(staying|moving):' report || fail "nothing was measured: $(<report)"
    awk '$1 == "moving:" { count++; if ($6 >= 10) late++ } END { exit late || !count }' report ||
        fail "the longest pause takes 10 ms or more"
}
