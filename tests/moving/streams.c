/* Traffic arrives once and in order while an end changes its address and its backend. */
#include "support/host.h"
#include "support/message.h"
#include "support/process.h"
#include "tour.h"

#include <stdlib.h>
#include <unistd.h>

static unsigned moves(void)
{
    const char *backend = getenv("ANYVERBS_BACKEND");
    return backend && strcmp(backend, "raw") == 0 ? 4 : 28;
}

/* A QP that may spend no retry at all. */
static struct flow start(struct test_side *side)
{
    struct test_options options = flow_options("10s");
    options.attr.retry_cnt = 0;
    return flow_start(test_connect(side, &options), 1);
}

static void every_kind_of_request_survives(struct test_side *side)
{
    struct tour tour = tour_plan(side);
    struct flow flow = start(side);
    const struct test_card before = test_card_of(flow.end);
    size_t descriptors = 0;
    while (side->is_requester && tour.moves < moves()) {
        flow_run(&flow, 1 + tour.moves % 3);
        tour_pause(0);
        test_expect_ways(0, 0);
        descriptors = descriptors ? descriptors : test_count_descriptors();
        CHECK_LE(test_count_descriptors(), descriptors + 1); /* a sleeping poll's bell */
        CHECK(flow_pump(&flow));
        tour_resume(&tour);
    }
    flow_meet(&flow);
    flow_run(&flow, 3);
    flow_finish(&flow);
    test_expect_no_event(flow.end);
    const struct test_card after = test_card_of(flow.end);
    CHECK(memcmp(&before.gid, &after.gid, sizeof before.gid) == 0 && before.lid == after.lid);
}

static void numbered_messages_arrive_once_and_in_order(struct test_side *side,
                                                       enum ibv_qp_type type)
{
    enum {
        BURST = 8
    };
    struct tour tour = tour_plan(side);
    tour.keeps_backend = true;
    struct test_end *end = test_connect_as(side, type);
    test_pass_message(end, 1); /* an end that has never been heard of needs a forwarder */
    for (unsigned round = 0; round < 12; round++) {
        for (unsigned slot = 1; side->is_responder && slot <= BURST; slot++)
            test_offer(end, slot);
        test_barrier(side);
        const bool moves_now = side->is_requester == (round % 4 < 2);
        for (unsigned slot = 1; slot <= BURST; slot++) {
            if (moves_now && slot == 1 + round % BURST)
                tour_move(&tour);
            if (side->is_requester) {
                test_say(end, 100 * round + slot);
                continue;
            }
            const struct test_arrival arrival = test_expect_message(end, slot, 100 * round + slot);
            CHECK(type != IBV_QPT_UD ||
                  memcmp(&arrival.grh.sgid, &end->peer.gid, sizeof end->peer.gid) == 0);
        }
        test_barrier(side);
    }
    test_expect_no_completion(end);
}

static void datagrams_survive(struct test_side *side)
{
    numbered_messages_arrive_once_and_in_order(side, IBV_QPT_UD);
}

static void unreliable_connections_survive(struct test_side *side)
{
    numbered_messages_arrive_once_and_in_order(side, IBV_QPT_UC);
}

static void xrc_survives(struct test_side *side)
{
    numbered_messages_arrive_once_and_in_order(side, IBV_QPT_XRC_SEND);
}

static void both_ends_move_at_once(struct test_side *side)
{
    struct tour tour = tour_plan(side);
    struct flow flow = start(side);
    for (unsigned round = 0; round < 4; round++) {
        flow_run(&flow, 2);
        flow_meet(&flow);
        if (round % 2 == 1 && side->is_responder) /* else their farewells cross */
            test_let_settle();
        tour_pause(ANYVERBS_PAUSE_WITH_PEERS);
        test_barrier(side);
        tour_resume(&tour);
        tour_swap_whereabouts(side, anyverbs_expect);
    }
    flow_run(&flow, 2);
    flow_finish(&flow);
}

static void it_pauses_again_before_it_is_welcomed(struct test_side *side)
{
    struct tour tour = tour_plan(side);
    struct flow flow = start(side);
    while (side->is_requester && tour.moves < 30) {
        tour_pause(ANYVERBS_PAUSE_WITH_PEERS);
        test_sleep_ms(tour.moves % 3 * 3);
        tour_resume(&tour);
        for (unsigned i = 0; i < tour.moves * tour.moves; i++)
            CHECK(flow_pump(&flow));
    }
    flow_meet(&flow);
    flow_finish(&flow);
}

static void qps_of_one_process_move_together(struct test_side *side)
{
    struct tour tour = tour_plan(side);
    if (side->is_responder)
        return;
    struct test_end *first = test_open(side, NULL);
    struct test_end *second = test_open(side, NULL);
    test_join(first, second);
    while (tour.moves < 4) {
        test_ping_locally(first, second);
        tour_move(&tour);
        test_ping_locally(second, first);
    }
}

static void it_takes_shared_memory_as_it_joins_its_peer(struct test_side *side)
{
    test_need_own_network(side);
    struct tour tour = tour_plan(side);
    if (side->is_requester)
        CHECK_SYS(setenv("ANYVERBS_BACKEND", "tcp", 1));
    struct test_end *end = test_connect(side, NULL);
    test_ping(end);
    test_expect_ways(0, 1);
    test_barrier(side);
    if (side->is_requester) {
        CHECK_SYS(setenv("ANYVERBS_BACKEND", "auto", 1));
        tour_move(&tour);
    }
    test_ping(end);
    test_expect_ways(1, 0);
    test_transfer(end, IBV_WR_RDMA_WRITE, 0, 100000);
    test_transfer(end, IBV_WR_RDMA_READ, 0, 100000);
}

static void sealed_connections_survive(struct test_side *side)
{
    char path[] = "/tmp/anyverbs-key-XXXXXX";
    const int fd = CHECK_SYS(mkstemp(path));
    static const char secret[] = "a secret that both sides of this test have";
    CHECK_SYS(write(fd, secret, sizeof secret - 1));
    CHECK_SYS(setenv("ANYVERBS_KEY_FILE", path, 1));
    struct tour tour = tour_plan(side);
    struct flow flow = start(side);
    unlink(path);
    while (side->is_requester && tour.moves < 8) {
        flow_run(&flow, 1);
        tour_move(&tour);
    }
    flow_meet(&flow);
    flow_finish(&flow);
}

static const struct test_scenario scenarios[] = {
    TEST_SCENARIO(every_kind_of_request_survives, TEST_APART | TEST_LONG),
    TEST_SCENARIO(datagrams_survive, TEST_APART),
    TEST_SCENARIO(unreliable_connections_survive, TEST_APART | TEST_ON_AUTO),
    TEST_SCENARIO(xrc_survives, TEST_APART | TEST_ON_AUTO),
    TEST_SCENARIO(both_ends_move_at_once, TEST_APART | TEST_ON_TCP | TEST_ON_UDP | TEST_ON_SHM),
    TEST_SCENARIO(it_pauses_again_before_it_is_welcomed, TEST_APART | TEST_ON_AUTO),
    TEST_SCENARIO(qps_of_one_process_move_together,
                  TEST_APART | TEST_EVERY_PROGRESS | TEST_ON_AUTO),
    TEST_SCENARIO(it_takes_shared_memory_as_it_joins_its_peer, TEST_TWO_HOSTS | TEST_ON_AUTO),
    TEST_SCENARIO(sealed_connections_survive, TEST_APART | TEST_ON_AUTO),
    TEST_SCENARIO(every_kind_of_request_survives, TEST_BAD_LINK | TEST_ON_UDP | TEST_LONG),
};

TEST_MAIN(scenarios)
