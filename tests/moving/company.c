/* Moves while other things go on: threads, forks, tools, and many QPs. */
#include "support/memory.h"
#include "support/message.h"
#include "support/objects.h"
#include "support/partner.h"
#include "support/process.h"
#include "tour.h"

#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

static atomic_bool is_over;
static atomic_uint pauses;

static void *pause_again_and_again(void *unused)
{
    for (; !is_over; pauses++) {
        tour_pause(0);
        test_sleep_ms(pauses % 2);
        tour_stay();
        test_sleep_ms(1);
    }
    return unused;
}

static pthread_t start_pauser(const struct test_side *side)
{
    pthread_t thread = 0;
    if (side->is_requester)
        CHECK_EQ(pthread_create(&thread, NULL, pause_again_and_again, NULL), 0);
    return thread;
}

/* Both sides call it. */
static bool needs_more_pauses(struct test_side *side)
{
    const unsigned own = pauses;
    unsigned theirs;
    test_exchange(side, &own, &theirs, sizeof own);
    return own + theirs < 20;
}

static void stop_pauser(struct test_side *side, pthread_t thread)
{
    is_over = true;
    if (side->is_requester)
        CHECK_EQ(pthread_join(thread, NULL), 0);
    test_barrier(side);
}

static void threads_post_and_poll_meanwhile(struct test_side *side)
{
    const struct test_options options = flow_options("10s");
    struct flow flow = flow_start(test_connect(side, &options), 1);
    const pthread_t pauser = start_pauser(side);
    while (side->is_requester && pauses < 20)
        flow_run(&flow, 1);
    flow_meet(&flow);
    flow_finish(&flow);
    stop_pauser(side, pauser);
    test_expect_no_event(flow.end);
}

static void threads_make_and_destroy_qps_meanwhile(struct test_side *side)
{
    struct test_options options = test_defaults();
    options.sibling = test_connect(side, NULL);
    test_ping(options.sibling);
    const pthread_t pauser = start_pauser(side);
    while (needs_more_pauses(side)) {
        struct test_end *end = test_connect(side, &options);
        test_ping(end);
        test_destroy_qp(end);
    }
    stop_pauser(side, pauser);
}

static void a_channel_wakes_its_sleeper(struct test_side *side)
{
    struct test_options options = test_defaults();
    options.with_channel = true;
    struct test_end *end = test_connect(side, &options);
    const pthread_t pauser = start_pauser(side);
    while (needs_more_pauses(side)) {
        if (side->is_responder) {
            test_barrier(side);
            test_say(end, 9);
            continue;
        }
        struct ibv_cq *cq;
        void *context;
        test_offer(end, 1);
        CHECK_EQ(ibv_req_notify_cq(end->recv_cq, 0), 0);
        test_barrier(side);
        CHECK_EQ(poll(&(struct pollfd){end->channel->fd, POLLIN, 0}, 1, 20000), 1);
        CHECK_EQ(ibv_get_cq_event(end->channel, &cq, &context), 0);
        ibv_ack_cq_events(cq, 1);
        test_expect_message(end, 1, 9);
    }
    stop_pauser(side, pauser);
}

static void children_come_and_go_meanwhile(struct test_side *side)
{
    struct test_end *end = test_connect(side, NULL);
    const pthread_t pauser = start_pauser(side);
    while (needs_more_pauses(side)) {
        const pid_t child = test_fork();
        if (child == 0) {
            test_destroy_qp(end);
            _exit(0);
        }
        test_expect_success(child);
        test_ping(end);
    }
    stop_pauser(side, pauser);
}

/* Pauses cut them, and each must still take one receive. */
static void long_messages_reach_an_srq(struct test_side *side)
{
    struct test_options options = test_defaults();
    options.sibling = test_open(side, NULL);
    options.srq = test_make_srq(options.sibling, 4);
    options.memory_bytes = 4 * TEST_MIB;
    struct test_end *end = test_connect(side, &options);
    const pthread_t pauser = start_pauser(side);
    while (needs_more_pauses(side))
        test_transfer(end, IBV_WR_SEND, 0, 3 * TEST_MIB);
    stop_pauser(side, pauser);
    test_expect_no_completion(end);
}

static void a_thousand_qps_move(struct test_side *side)
{
    enum {
        COUNT = 1000
    };
    static struct test_end *ends[COUNT];
    struct tour tour = tour_plan(side);
    struct test_options options = test_defaults();
    options.memory_bytes = 4 * TEST_KIB;
    test_connect_many(side, &options, ends, COUNT);
    for (unsigned round = 0; round < 2; round++) {
        for (unsigned i = 0; i < COUNT; i++)
            test_post(ends[i], IBV_WR_ATOMIC_FETCH_AND_ADD, i, 0, 8);
        if (side->is_requester)
            tour_move(&tour);
        for (unsigned i = 0; i < COUNT; i++)
            test_expect_send(ends[i], i, IBV_WC_SUCCESS);
        test_barrier(side);
    }
}

enum {
    PEERS = 24,
    MOVES_AMONG_PEERS = 3
};

static void answer_pings(struct test_side *side)
{
    struct test_end *end = test_connect(side, NULL);
    for (unsigned i = 0; i <= MOVES_AMONG_PEERS; i++)
        test_ping(end);
}

static void it_moves_among_many_peers(struct test_side *side)
{
    struct tour tour = tour_plan(side);
    if (side->is_responder)
        return;
    struct test_partner partners[PEERS];
    struct test_end *ends[PEERS];
    for (unsigned i = 0; i < PEERS; i++)
        test_start_partner(&partners[i], side, answer_pings);
    for (unsigned i = 0; i < PEERS; i++)
        ends[i] = test_connect(&partners[i].side, NULL);
    for (unsigned round = 0; round <= MOVES_AMONG_PEERS; round++) {
        if (round > 0)
            tour_move(&tour);
        for (unsigned i = 0; i < PEERS; i++)
            test_ping(ends[i]);
    }
    for (unsigned i = 0; i < PEERS; i++)
        test_finish_partner(&partners[i]);
}

static void it_moves_under_capture_and_faults(struct test_side *side)
{
    CHECK_SYS(setenv("ANYVERBS_CAPTURE", "/dev/null", 1));
    CHECK_SYS(setenv("ANYVERBS_INJECT", "drop=2%,reorder=5%,break=3%,seed=7", 1));
    struct tour tour = tour_plan(side);
    const struct test_options options = flow_options("10s");
    struct flow flow = flow_start(test_connect(side, &options), 1);
    while (side->is_requester && tour.moves < 8) {
        flow_run(&flow, 1);
        tour_move(&tour);
    }
    flow_meet(&flow);
    flow_finish(&flow);
}

static const struct test_scenario scenarios[] = {
    TEST_SCENARIO(threads_post_and_poll_meanwhile, TEST_APART),
    TEST_SCENARIO(threads_make_and_destroy_qps_meanwhile, TEST_APART | TEST_ON_AUTO),
    TEST_SCENARIO(a_channel_wakes_its_sleeper, TEST_APART),
    TEST_SCENARIO(children_come_and_go_meanwhile, TEST_APART),
    TEST_SCENARIO(long_messages_reach_an_srq, TEST_APART),
    TEST_SCENARIO(a_thousand_qps_move, TEST_TWO_HOSTS | TEST_SHARED | TEST_ON_AUTO),
    TEST_SCENARIO(it_moves_among_many_peers, TEST_TWO_HOSTS | TEST_ON_AUTO | TEST_LONG),
    TEST_SCENARIO(it_moves_under_capture_and_faults, TEST_APART | TEST_ON_AUTO),
};

TEST_MAIN(scenarios)
