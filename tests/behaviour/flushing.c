/* What happens to open work when a QP fails. */
#include "support/work.h"

enum {
    OPEN = 20,
    LENGTH = 100
};

/* The peer has no receives, so the first SEND holds back all that follows. */
static void post_stuck_work(struct test_end *end)
{
    for (size_t i = 0; i < OPEN; i++) {
        test_post_flagged(end, test_data_opcodes[i % TEST_DATA_OPCODES], i, 0, LENGTH,
                          i % 3 == 2 ? IBV_SEND_SIGNALED : 0);
        test_post_receive(end, i, LENGTH, LENGTH);
    }
}

static void expect_flushed(struct test_end *end, size_t first, size_t count)
{
    for (size_t i = first; i < first + count; i++) {
        test_expect_send(end, i, IBV_WC_WR_FLUSH_ERR);
        test_expect_receive(end, i, IBV_WC_WR_FLUSH_ERR);
    }
    test_expect_no_completion(end);
}

static void error_state_flushes_everything_in_order(struct test_side *side)
{
    struct test_end *end = test_connect(side, NULL);
    if (side->is_responder)
        return;
    post_stuck_work(end);
    test_set_state(end, IBV_QPS_ERR);
    expect_flushed(end, 0, OPEN);
    test_expect_no_event(end);
    test_verify_untouched(end->memory);
}

static void post_in_the_error_state_succeeds_and_is_flushed_last(struct test_side *side)
{
    struct test_end *end = test_connect(side, NULL);
    if (side->is_responder)
        return;
    post_stuck_work(end);
    test_set_state(end, IBV_QPS_ERR);
    test_post_flagged(end, IBV_WR_RDMA_WRITE, OPEN, 0, LENGTH, 0);
    test_post_receive(end, OPEN, 0, LENGTH);
    expect_flushed(end, 0, OPEN + 1);
    /* Flushed requests give their slots back like any others. */
    for (size_t i = 0; i < 3 * end->options.cap.max_send_wr; i++) {
        test_post(end, IBV_WR_SEND, i, 0, LENGTH);
        test_post_receive(end, i, 0, LENGTH);
        expect_flushed(end, i, 1);
    }
}

static void failed_request_flushes_the_receives_too(struct test_side *side)
{
    struct test_end *end = test_connect(side, NULL);
    if (side->is_responder)
        return;
    for (size_t i = 0; i < OPEN; i++)
        test_post_receive(end, i, 0, LENGTH);
    test_post(end, IBV_WR_RDMA_WRITE, OPEN, end->memory.size, LENGTH);
    for (size_t i = 0; i < OPEN; i++)
        test_post_flagged(end, IBV_WR_SEND, i, 0, LENGTH, 0);
    test_expect_failure(end, OPEN, IBV_WC_LOC_PROT_ERR);
    expect_flushed(end, 0, OPEN);
}

static void receives_are_flushed_before_there_is_a_peer(struct test_side *side)
{
    struct test_end *end = test_open(side, NULL);
    test_advance(end, IBV_QPS_INIT);
    test_post_receive(end, 1, 0, LENGTH);
    test_set_state(end, IBV_QPS_ERR);
    test_expect_receive(end, 1, IBV_WC_WR_FLUSH_ERR);
    test_post(end, IBV_WR_SEND, 2, 0, LENGTH);
    test_expect_send(end, 2, IBV_WC_WR_FLUSH_ERR);
}

static void finished_work_is_not_flushed(struct test_side *side)
{
    struct test_end *end = test_connect(side, NULL);
    if (side->is_responder)
        return;
    test_post_flagged(end, IBV_WR_RDMA_WRITE, 1, 0, LENGTH, 0);
    test_post(end, IBV_WR_RDMA_WRITE, 2, 0, LENGTH);
    test_expect_send(end, 2, IBV_WC_SUCCESS);
    test_set_state(end, IBV_QPS_ERR);
    test_let_settle();
    test_expect_no_completion(end);
}

/* A flushed buffer is the program's again, however much of its message was on the way. */
static void flushed_buffers_are_never_touched_again(struct test_side *side)
{
    struct test_options options = test_defaults();
    options.memory_bytes = 8 * TEST_MIB;
    options.attr.timeout = TEST_TIMEOUT_HOURS;
    struct test_end *end = test_connect(side, &options);
    size_t half = end->memory.size / 2;
    if (side->is_requester)
        test_fill(end->memory.bytes, end->memory.size, 1);
    else
        test_post_receive(end, 1, 0, half);
    test_barrier(side);
    if (side->is_requester) {
        test_post(end, IBV_WR_SEND, 1, 0, half);
        return;
    }
    test_post(end, IBV_WR_RDMA_READ, 2, half, half);
    test_sleep_ms(1);
    test_set_state(end, IBV_QPS_ERR);
    CHECK_EQ(test_next_completion(end->recv_cq).wr_id, 1);
    CHECK_EQ(test_next_completion(end->send_cq).wr_id, 2);
    test_blank(end->memory.bytes, end->memory.size);
    test_let_settle();
    test_verify_untouched(end->memory);
}

static const struct test_scenario scenarios[] = {
    TEST_SCENARIO(error_state_flushes_everything_in_order, TEST_GOOD_LINKS),
    TEST_SCENARIO(post_in_the_error_state_succeeds_and_is_flushed_last, TEST_GOOD_LINKS),
    TEST_SCENARIO(failed_request_flushes_the_receives_too, TEST_TWO_HOSTS),
    TEST_SCENARIO(receives_are_flushed_before_there_is_a_peer, TEST_ALONE),
    TEST_SCENARIO(finished_work_is_not_flushed, TEST_TWO_HOSTS),
    TEST_SCENARIO(flushed_buffers_are_never_touched_again, TEST_TWO_HOSTS | TEST_BAD_LINK),
};

TEST_MAIN(scenarios)
