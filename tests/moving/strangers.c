/* Peers that first meet a process after it has moved. A third process stays at its home. */
#include "support/host.h"
#include "support/message.h"
#include "support/partner.h"
#include "tour.h"

#include <errno.h>
#include <stdlib.h>

static void forward_until_the_end(struct test_side *side)
{
    tour_swap_whereabouts(side, anyverbs_forward);
    test_barrier(side);
    test_barrier(side);
    CHECK_EQ(anyverbs_forward(NULL, NULL, 0), 0);
}

/* The requester opens an end, moves, and leaves the partner behind. */
static struct test_end *open_and_move(struct test_side *side, struct test_partner *partner,
                                      enum ibv_qp_type type)
{
    test_need_own_network(side);
    if (side->is_requester && partner)
        test_start_partner(partner, side, forward_until_the_end);
    struct tour tour = tour_plan(side);
    const struct test_options options = test_defaults_for(side, type);
    struct test_end *end = test_open(side, &options);
    if (side->is_requester)
        tour_move(&tour);
    if (side->is_requester && partner) {
        tour_swap_whereabouts(&partner->side, NULL);
        test_barrier(&partner->side);
    }
    test_meet(end);
    test_advance(end, IBV_QPS_RTS);
    test_barrier(side);
    return end;
}

static void finish(struct test_side *side, struct test_partner *partner)
{
    test_barrier(side);
    if (side->is_requester) {
        test_barrier(&partner->side);
        test_finish_partner(partner);
    }
}

static void old_and_new_qps_connect_through_the_forwarder(struct test_side *side)
{
    struct test_partner partner;
    struct test_end *end = open_and_move(side, &partner, IBV_QPT_RC);
    test_ping(end);
    for (unsigned i = 0; i < 3; i++) {
        struct test_options options = test_defaults();
        options.sibling = end;
        test_ping(test_connect(side, &options));
    }
    finish(side, &partner);
}

static void its_first_datagram_arrives(struct test_side *side)
{
    struct test_partner partner;
    struct test_end *end = open_and_move(side, &partner, IBV_QPT_UD);
    test_pass_message(end, 77);
    finish(side, &partner);
}

/* The forwarder takes the first, and tells where the next should go. */
static void datagrams_find_it(struct test_side *side)
{
    struct test_partner partner;
    struct test_end *end = open_and_move(side, &partner, IBV_QPT_UD);
    struct ibv_wc wc;
    char word = 0;
    if (side->is_requester) {
        test_offer(end, 1);
        wc = test_next_completion(end->recv_cq);
        CHECK_EQ(wc.status, IBV_WC_SUCCESS);
        test_tell(side, &word, 1);
    } else {
        WAIT_WHILE(!test_is_readable(side->channel))
        test_say(end, 5);
        test_hear(side, &word, 1);
    }
    finish(side, &partner);
}

/* Its word alone doesn't make it the QP's peer. */
static void with_no_forwarder_it_is_not_heard(struct test_side *side)
{
    CHECK_SYS(setenv("ANYVERBS_PATIENCE", "200ms", 1));
    struct test_end *end = open_and_move(side, NULL, IBV_QPT_UC);
    if (side->is_responder)
        test_offer(end, 1);
    test_barrier(side);
    if (side->is_requester)
        test_say(end, 5);
    test_barrier(side);
    test_expect_no_completion(end);
}

static void it_stays_in_its_multicast_groups(struct test_side *side)
{
    const struct test_card group = {
        .gid.raw = {0xff, 0x0e, [15] = 9}, .lid = 0xc009, .qp_number = 0xffffff};
    struct tour tour = tour_plan(side);
    struct test_end *end = test_connect_as(side, IBV_QPT_UD);
    test_aim(end, group);
    if (side->is_requester)
        CHECK_EQ(ibv_attach_mcast(end->qp, &group.gid, (uint16_t)group.lid), 0);
    for (unsigned round = 1; round <= 2; round++) {
        if (side->is_requester) {
            test_offer(end, round);
            tour_move(&tour);
        }
        test_barrier(side);
        if (side->is_requester)
            test_expect_message(end, round, 40 + round);
        else
            test_say(end, 40 + round);
    }
    if (side->is_requester)
        CHECK_EQ(ibv_detach_mcast(end->qp, &group.gid, (uint16_t)group.lid), 0);
}

static const struct test_scenario scenarios[] = {
    TEST_SCENARIO(old_and_new_qps_connect_through_the_forwarder,
                  TEST_TWO_HOSTS | TEST_EVERY_PROGRESS),
    TEST_SCENARIO(its_first_datagram_arrives, TEST_TWO_HOSTS),
    TEST_SCENARIO(datagrams_find_it, TEST_TWO_HOSTS),
    TEST_SCENARIO(with_no_forwarder_it_is_not_heard, TEST_TWO_HOSTS),
    TEST_SCENARIO(it_stays_in_its_multicast_groups, TEST_TWO_HOSTS),
};

TEST_MAIN(scenarios)
