/* A request that runs out of retries says what the peer did meanwhile, and so does the peer. */
#include "explain/log.h"
#include "support/access.h"
#include "support/process.h"

#include <anyverbs/anyverbs.h>
#include <signal.h>
#include <stdlib.h>

enum {
    ID = 0x77
};

static struct test_end *open_impatient(struct test_side *side, const char *patience)
{
    start_log("error");
    CHECK_SYS(setenv("ANYVERBS_PATIENCE", patience, 1));
    struct test_options options = test_defaults();
    options.attr.timeout = TEST_TIMEOUT_SHORT;
    options.attr.retry_cnt = 1;
    options.attr.min_rnr_timer = 1;
    options.attr.rnr_retry = 2;
    struct test_end *end = test_open(side, &options);
    test_meet(end);
    return end;
}

/* A busy machine may keep the peer's answer from coming within the patience. The request is then
 * rightly said to have met silence, and is made again. */
static void expect_exhaustion(struct test_end *end, const char *pattern)
{
    const size_t before = count_lines(pattern);
    WAIT_WHILE(count_lines(pattern) == before)
    {
        test_set_state(end, IBV_QPS_RESET);
        test_advance(end, IBV_QPS_RTS);
        test_post(end, IBV_WR_SEND, ID, 0, 8);
        test_expect_failure(end, ID, IBV_WC_RETRY_EXC_ERR);
    }
    EXPECT_LINE("cause: RC QP %#x failed: SEND wr_id 0x77 (8 bytes) to QP %#x at * completes with "
                "RETRY_EXC_ERR: * for [0-9]* ms; timeout is 10, retry_cnt 1 and --patience 40ms",
                end->qp->qp_num, end->peer.qp_number);
}

static void take_turn(struct test_end *end, const char *requesters, const char *responders)
{
    test_barrier(end->side);
    if (end->side->is_requester)
        expect_exhaustion(end, requesters);
    else
        EXPECT_LINE("%s", responders);
    test_barrier(end->side);
}

static void peer_that_is_not_ready(struct test_side *side)
{
    struct test_end *end = open_impatient(side, "40ms");
    const bool is_roce = test_is_on_roce();
    if (side->is_responder) {
        end->options.attr.rq_psn = 0x1000;
        test_advance(end, IBV_QPS_RTR);
    }
    end->options.attr.sq_psn = 0x2000;
    take_turn(end, "the peer expected PSN 0x1000, not 0x2000, for *",
              "turns away a request from QP *: it has PSN 0x2000, and 0x1000 is expected; *");

    if (side->is_responder) {
        test_set_state(end, IBV_QPS_RESET);
        test_advance(end, IBV_QPS_INIT);
    }
    take_turn(end, is_roce ? "silent (*not in RTR*" : "the peer's QP was not in RTR for *",
              "turned away SEND for QP 0x* from *: that QP is in INIT");

    if (side->is_responder)
        test_set_state(end, IBV_QPS_ERR);
    take_turn(end, "QP *s gone, in ERR, *", "turned away SEND for QP 0x*: that QP is in ERR");
}

static void peer_without_receives(struct test_side *side)
{
    struct test_end *end = open_impatient(side, "1h");
    test_advance(end, IBV_QPS_RTS);
    test_barrier(side);
    if (side->is_requester) {
        test_post(end, IBV_WR_SEND, ID, 0, 8);
        test_expect_failure(end, ID, IBV_WC_RNR_RETRY_EXC_ERR);
        EXPECT_LINE("SEND wr_id 0x77 (8 bytes) to * completes with RNR_RETRY_EXC_ERR: the peer had "
                    "no receive posted at any of 3 tries; rnr_retry is 2");
    }
    test_barrier(side);
    if (side->is_responder)
        EXPECT_LINE("error: RC QP %#x answers SEND (8 bytes) from QP %#x at * with RNR: it has no "
                    "receive posted; min_rnr_timer is 1",
                    end->qp->qp_num, end->peer.qp_number);
    CHECK_EQ(count_lines(""), 1);
}

static void peer_that_stops_and_dies(struct test_side *side)
{
    struct test_end *end = open_impatient(side, "40ms");
    test_advance(end, IBV_QPS_RTS);
    const pid_t peer = test_other_process(side);
    if (side->is_responder)
        for (;;)
            test_sleep_ms(1000);
    test_stop_process(peer);
    expect_exhaustion(end, "the peer was silent *");
    CHECK_SYS(kill(peer, SIGKILL));
    test_await_departure(side);
    expect_exhaustion(end, "the peer was gone (nothing listens *");
}

static void own_port_that_is_down(struct test_side *side)
{
    struct test_end *end = open_impatient(side, "40ms");
    CHECK_EQ(anyverbs_inject("port-down", NULL, 0), 0);
    expect_exhaustion(end, "this port was down, as injected, for *");

    end = test_connect_as(side, IBV_QPT_UC);
    CHECK_EQ(anyverbs_inject("request=1", NULL, 0), 0);
    test_post(end, IBV_WR_SEND, ID, 0, 8);
    EXPECT_LINE("UC QP * SEND wr_id 0x77 (8 bytes) to *: the error was injected*");
}

static const struct test_scenario scenarios[] = {
    TEST_SCENARIO(peer_that_is_not_ready, TEST_APART),
    TEST_SCENARIO(peer_without_receives, TEST_APART),
    TEST_SCENARIO(own_port_that_is_down, TEST_ALONE),
    TEST_SCENARIO(peer_that_stops_and_dies, TEST_APART | TEST_RESPONDER_LEAVES),
};

TEST_MAIN(scenarios)
