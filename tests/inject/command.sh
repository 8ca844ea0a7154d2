# shellcheck shell=bash disable=SC2154 # harness.sh sets the variables
# `anyverbs run --inject` as it is typed.

test_bad_values() {
    refuses 125 "for drop, use a percentage" run --inject drop=2 true
    refuses 125 "did you mean reorder?" run --inject=drop=2%,reoder=1% true
    refuses 125 "can't reach into an adapter" run --backend rdma --inject drop=1% true
    expect 1 "$anyverbs" run -- env ANYVERBS_INJECT=delay=5 "$move_data"
    contains "$err" "bad ANYVERBS_INJECT='delay=5'"
}

test_program_meets_the_faults() {
    expect 0 "$anyverbs" run --inject drop=20%,corrupt=5%,duplicate=5%,reorder=5%,delay=100us,rate=1Gbit,seed=3 "$move_data"
    equals "$err" ""
    expect 1 "$anyverbs" run --inject ibv_reg_mr=1:EPERM "$move_data"
    contains "$err" "injected: ibv_reg_mr fails with EPERM"
    ANYVERBS_INJECT=fatal expect 0 "$anyverbs" run --inject off "$move_data"
}
