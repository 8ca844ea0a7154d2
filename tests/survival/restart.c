/* A peer is killed in the middle of traffic, and its successor has its address, port and QP number.
 * The responder's process only starts the two, which use its channel in turn. */
#include "flow.h"
#include "support/port.h"
#include "support/process.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>

enum {
    ROUNDS = 4,
    PSN_MASK = 0xffffff,
    /* A PSN this far ahead can't be taken for a duplicate's. */
    PSN_DISTANCE = 0x100000,
    MOST_QP_NUMBERS = 1 << 16,
};

static void take_qp_number(struct test_end *end, uint32_t number)
{
    struct ibv_qp_init_attr wishes = {.send_cq = end->send_cq,
                                      .recv_cq = end->recv_cq,
                                      .cap = end->options.cap,
                                      .qp_type = IBV_QPT_RC};
    for (unsigned tries = 0; end->qp->qp_num != number; tries++) {
        CHECK_LE(tries, MOST_QP_NUMBERS);
        test_destroy_qp(end);
        end->qp = ibv_create_qp(end->pd, &wishes);
        CHECK_MADE(end->qp);
    }
}

/* This host sends its recorded frames once more, between the new rounds. */
static void replay(struct flow *flow)
{
    const struct test_frame *frames;
    const size_t count = test_link_recording(flow->end->side->link, &frames);
    CHECK_GE(count, ROUNDS);
    struct test_port port;
    test_port_open(&port, "eth0");
    for (size_t i = 0; i < count; i++) {
        test_port_send(&port, &frames[i]);
        if (i % 64 == 0)
            flow_pump(flow);
    }
    test_port_close(&port);
}

/* With the first life's PSNs, but on roce, where as on an adapter only the PSN tells them apart. */
static void live_again(struct test_end *end, int recorded)
{
    struct test_side *side = end->side;
    test_set_state(end, IBV_QPS_RESET);
    if (test_is_on_roce())
        end->options.attr.sq_psn = (end->options.attr.sq_psn - PSN_DISTANCE) & PSN_MASK;
    test_meet(end);
    test_advance(end, IBV_QPS_RTS);
    struct flow flow = flow_start(end, 2);
    if (side->link && side->is_responder == recorded)
        replay(&flow);
    flow_run(&flow, ROUNDS);
    flow_finish(&flow);
    test_expect_no_event(end);
}

static void be_survivor(struct test_side *side, struct test_options options, int recorded)
{
    /* Long enough that the successor is usually there to refuse the requests. */
    options.attr.timeout = 13;
    if (side->link)
        test_link_record(side->link, recorded);
    struct test_end *end = test_connect(side, &options);
    const pid_t first = test_other_process(side);
    struct flow flow = flow_start(end, 1);
    flow_run(&flow, ROUNDS);
    test_stop_process(first);
    flow_pump(&flow);
    if (side->link)
        test_link_recording(side->link, &(const struct test_frame *){NULL});
    CHECK_SYS(kill(first, SIGKILL));

    test_barrier(side);
    const struct test_card cards[] = {end->peer, test_card_of(end)};
    test_tell(side, cards, sizeof cards);
    CHECK_EQ(flow_await_failure(&flow), IBV_WC_RETRY_EXC_ERR);
    test_barrier(side);
    live_again(end, recorded);
}

static _Noreturn void be_first(struct test_side *side, const struct test_options *options)
{
    struct test_end *end = test_connect(side, options);
    test_other_process(side);
    struct flow flow = flow_start(end, 1);
    for (;;)
        flow_run(&flow, 1);
}

static _Noreturn void be_successor(struct test_side *side, const struct test_options *options,
                                   int recorded)
{
    struct test_card cards[2];
    test_barrier(side);
    test_hear(side, cards, sizeof cards);
    struct test_end *end = test_open(side, options);
    take_qp_number(end, cards[0].qp_number);

    test_note("the survivor's old requests must not be taken");
    cards[1].psn = (cards[1].psn - PSN_DISTANCE) & PSN_MASK;
    test_aim(end, cards[1]);
    test_advance(end, IBV_QPS_RTS);
    test_post_receive(end, 0, 0, end->memory.size);
    test_barrier(side);
    test_expect_no_completion(end);
    test_verify_untouched(end->memory);

    test_note("the new connection");
    live_again(end, recorded);
    test_close_all(side);
    exit(EXIT_SUCCESS);
}

static void restart(struct test_side *side, int recorded)
{
    /* A RoCE responder says only once that a PSN is wrong, and is silent from then on. */
    const struct test_options options = flow_options(test_is_on_roce() ? "5s" : "1h");
    if (side->is_requester) {
        be_survivor(side, options, recorded);
        return;
    }
    const pid_t first = test_fork();
    if (first == 0)
        be_first(side, &options);
    int status;
    CHECK_SYS(waitpid(first, &status, 0));
    CHECK(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);
    const pid_t successor = test_fork();
    if (successor == 0)
        be_successor(side, &options, recorded);
    test_expect_success(successor);
}

static void survivor_takes_no_stale_frame(struct test_side *side)
{
    restart(side, TEST_RESPONDER);
}

static void slow_survivor_takes_no_stale_packet(struct test_side *side)
{
    restart(side, TEST_RESPONDER);
}

static void slow_successor_takes_no_stale_frame(struct test_side *side)
{
    restart(side, TEST_REQUESTER);
}

static const struct test_scenario scenarios[] = {
    TEST_SCENARIO(survivor_takes_no_stale_frame, TEST_RELAY | TEST_SHARED | TEST_ON_STREAMS),
    TEST_SCENARIO(slow_survivor_takes_no_stale_packet, TEST_RELAY | TEST_SHARED | TEST_ON_ROCE),
    TEST_SCENARIO(survivor_takes_no_stale_frame, TEST_ONE_HOST | TEST_SHARED | TEST_ON_SHM),
    TEST_SCENARIO(slow_successor_takes_no_stale_frame, TEST_RELAY | TEST_ONE_HOST | TEST_SHARED),
};

TEST_MAIN(scenarios)
