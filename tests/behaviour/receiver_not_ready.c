/* Messages that come before their receive. */
#include "support/work.h"

enum {
    LENGTH = 70000,
    TIMER_10_US = 1,
    TIMER_655_MS = 0,
    TIMER_41_MS = 24
};

static struct test_end *connect_with(struct test_side *side, uint8_t retries, uint8_t timer)
{
    struct test_options options = test_defaults();
    options.attr.rnr_retry = retries;
    /* Only the responder's timer counts. */
    options.attr.min_rnr_timer = side->is_responder ? timer : TIMER_10_US;
    return test_connect(side, &options);
}

static void deliver_late(struct test_end *end, enum ibv_wr_opcode opcode, size_t length,
                         unsigned delay_ms)
{
    test_note("%s of %zu bytes", test_opcode_name(opcode), length);
    test_barrier(end->side);
    if (end->side->is_requester) {
        test_fill(end->memory.bytes, length, 1);
        test_post(end, opcode, 1, 0, length);
        test_sleep_ms(delay_ms);
        test_expect_no_completion(end);
    }
    test_barrier(end->side);
    if (end->side->is_requester) {
        test_expect_done(end, opcode, 1, length);
    } else {
        test_post_receive(end, 1, 0, length);
        test_expect_arrival(end, opcode, 1, length);
    }
    test_consume(end->memory.bytes, length, 1);
}

/* A second copy of any message would take the next one's receive, or the ping's. */
static void early_message_is_delivered_once(struct test_side *side)
{
    struct test_end *end = connect_with(side, TEST_RNR_FOREVER, 12);
    deliver_late(end, IBV_WR_SEND, 8, 50);
    deliver_late(end, IBV_WR_SEND_WITH_IMM, LENGTH, 10);
    deliver_late(end, IBV_WR_RDMA_WRITE_WITH_IMM, LENGTH, 10);
    test_ping(end);
    test_verify_untouched(end->memory);
}

static void waiting_for_a_receive_uses_up_no_retries(struct test_side *side)
{
    struct test_options options = test_defaults();
    options.attr.timeout = TEST_TIMEOUT_SHORT;
    options.attr.retry_cnt = 0;
    deliver_late(test_connect(side, &options), IBV_WR_SEND, 8, 150);
}

static void requests_behind_an_early_send_wait_for_it(struct test_side *side)
{
    struct test_end *end = connect_with(side, TEST_RNR_FOREVER, 12);
    uint8_t *counter = end->memory.bytes + LENGTH;
    test_store_word(counter, side->is_responder ? 5 : 0);
    test_barrier(side);
    if (side->is_requester) {
        test_fill(end->memory.bytes, LENGTH, 1);
        test_post(end, IBV_WR_SEND, 1, 0, 0);
        test_post(end, IBV_WR_RDMA_WRITE, 2, 0, LENGTH);
        test_post(end, IBV_WR_ATOMIC_FETCH_AND_ADD, 3, LENGTH, 8);
        test_expect_done(end, IBV_WR_SEND, 1, 0);
        test_expect_done(end, IBV_WR_RDMA_WRITE, 2, LENGTH);
        test_expect_done(end, IBV_WR_ATOMIC_FETCH_AND_ADD, 3, 8);
    } else {
        test_let_settle();
        test_verify_blank(end->memory.bytes, LENGTH);
        CHECK_EQ(test_load_word(counter), 5);
        test_post_receive(end, 1, 0, 0);
    }
    test_barrier(side);
    test_verify(end->memory.bytes, LENGTH, 1);
    CHECK_EQ(test_load_word(counter), side->is_responder ? 6 : 5);
}

/* Returns the milliseconds that the requester took to give up. */
static int64_t exhaust_retries(struct test_end *end)
{
    int64_t start = test_now_ns();
    if (end->side->is_requester) {
        test_fill(end->memory.bytes, 8, 1);
        test_post(end, IBV_WR_SEND, 1, 0, 8);
        test_post(end, IBV_WR_RDMA_WRITE, 2, 0, 8);
        test_expect_failure(end, 1, IBV_WC_RNR_RETRY_EXC_ERR);
        test_expect_send(end, 2, IBV_WC_WR_FLUSH_ERR);
    }
    int64_t taken = (test_now_ns() - start) / 1000000;
    test_barrier(end->side);
    if (end->side->is_responder) {
        CHECK_EQ(test_state_of(end), IBV_QPS_RTS);
        test_verify_untouched(end->memory);
    }
    test_expect_no_event(end);
    return taken;
}

static void without_retries_the_requester_fails(struct test_side *side)
{
    exhaust_retries(connect_with(side, 0, 12));
}

/* These two bound the time from below only, which no slowness can break. */
static void each_retry_waits_for_the_responders_timer(struct test_side *side)
{
    int64_t taken = exhaust_retries(connect_with(side, 3, TIMER_41_MS));
    if (side->is_requester)
        CHECK_GE(taken, 3 * 40);
}

static void timer_code_zero_is_the_longest(struct test_side *side)
{
    int64_t taken = exhaust_retries(connect_with(side, 1, TIMER_655_MS));
    if (side->is_requester)
        CHECK_GE(taken, 655);
}

static void slow_receiver_gets_a_stream_in_order(struct test_side *side)
{
    enum {
        MESSAGES = 40,
        SLOT = 3000
    };
    struct test_end *end = connect_with(side, TEST_RNR_FOREVER, TIMER_10_US);
    for (size_t i = 0; i < MESSAGES && side->is_requester; i++) {
        test_fill(end->memory.bytes + i * SLOT, SLOT, i);
        test_post(end, IBV_WR_SEND_WITH_IMM, i, i * SLOT, SLOT);
    }
    for (size_t i = 0; i < MESSAGES; i++) {
        if (side->is_requester) {
            test_expect_done(end, IBV_WR_SEND_WITH_IMM, i, SLOT);
            continue;
        }
        test_post_receive(end, i, 0, SLOT);
        test_expect_arrival(end, IBV_WR_SEND_WITH_IMM, i, SLOT);
        test_consume(end->memory.bytes, SLOT, i);
    }
}

static const struct test_scenario scenarios[] = {
    TEST_SCENARIO(early_message_is_delivered_once, TEST_EVERYWHERE),
    TEST_SCENARIO(waiting_for_a_receive_uses_up_no_retries, TEST_TWO_HOSTS),
    TEST_SCENARIO(requests_behind_an_early_send_wait_for_it, TEST_EVERYWHERE),
    TEST_SCENARIO(without_retries_the_requester_fails, TEST_GOOD_LINKS),
    TEST_SCENARIO(each_retry_waits_for_the_responders_timer, TEST_TWO_HOSTS),
    TEST_SCENARIO(timer_code_zero_is_the_longest, TEST_TWO_HOSTS),
    TEST_SCENARIO(slow_receiver_gets_a_stream_in_order, TEST_EVERYWHERE),
};

TEST_MAIN(scenarios)
