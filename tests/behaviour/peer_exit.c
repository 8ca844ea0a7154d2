/* A receiver that leaves the moment it has its last message. The sender must still succeed. */
#include "support/work.h"

#include <stdlib.h>

enum {
    LENGTH = 1000
};

enum departure {
    BY_EXIT,
    BY_DESTROY,
    BY_CLOSE
};

static void leave(struct test_end *end, enum departure how)
{
    if (how == BY_DESTROY)
        test_destroy_qp(end);
    if (how == BY_CLOSE)
        CHECK_EQ(ibv_close_device(end->context), 0);
    if (how == BY_EXIT)
        exit(EXIT_SUCCESS);
    /* Without exit handlers, so the call alone has to see the acknowledgement out. */
    _Exit(EXIT_SUCCESS);
}

/* Through a relay, the responder's next frames are lost, and the acknowledgement with them. */
static void send_last_message(struct test_side *side, enum departure how)
{
    struct test_end *end = test_connect(side, NULL);
    /* A conversation tempts the device to keep the acknowledgement for a reply. */
    for (int i = 0; i < 5; i++)
        test_ping(end);
    if (side->is_responder) {
        test_post_receive(end, 1, 0, LENGTH);
        if (side->link) {
            test_let_settle();
            test_link_set_faults(side->link, TEST_RESPONDER, &(struct test_faults){.drop_next = 1});
        }
        test_barrier(side);
        test_expect_arrival(end, IBV_WR_SEND, 1, LENGTH);
        test_verify(end->memory.bytes, LENGTH, 1);
        leave(end, how);
    }
    test_fill(end->memory.bytes, LENGTH, 1);
    test_barrier(side);
    test_post(end, IBV_WR_SEND, 1, 0, LENGTH);
    test_expect_done(end, IBV_WR_SEND, 1, LENGTH);
    if (side->link)
        CHECK_EQ(test_link_counts(side->link, TEST_RESPONDER).dropped, 1);
}

static void receiver_exits(struct test_side *side)
{
    send_last_message(side, BY_EXIT);
}

static void receiver_destroys_its_qp(struct test_side *side)
{
    send_last_message(side, BY_DESTROY);
}

static void receiver_closes_its_device(struct test_side *side)
{
    send_last_message(side, BY_CLOSE);
}

/* The news that the peer has gone comes right behind the acknowledgement, and must not win. */
static void sender_polls_only_after_the_receiver_has_gone(struct test_side *side)
{
    struct test_end *end = test_connect(side, NULL);
    if (side->is_responder) {
        test_post_receive(end, 1, 0, LENGTH);
        test_expect_arrival(end, IBV_WR_SEND, 1, LENGTH);
        leave(end, BY_EXIT);
    }
    test_post(end, IBV_WR_SEND, 1, 0, LENGTH);
    test_await_departure(side);
    test_expect_done(end, IBV_WR_SEND, 1, LENGTH);
    /* An idle QP never learns that its peer has gone. */
    test_let_settle();
    CHECK_EQ(test_state_of(end), IBV_QPS_RTS);
    test_expect_no_event(end);
}

enum {
    WHERE = TEST_TWO_PROCESSES | TEST_RELAY | TEST_RESPONDER_LEAVES
};

static const struct test_scenario scenarios[] = {
    TEST_SCENARIO(receiver_exits, WHERE),
    TEST_SCENARIO(receiver_destroys_its_qp, WHERE),
    TEST_SCENARIO(receiver_closes_its_device, WHERE),
    TEST_SCENARIO(sender_polls_only_after_the_receiver_has_gone, WHERE),
};

TEST_MAIN(scenarios)
