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

/* Another QP's writes leave no room for the acknowledgement. */
static void end_qp_on_a_full_path(struct test_side *side, void (*end_qp)(struct test_end *))
{
    enum {
        WRITES = 65536,
        WRITE_BYTES = 4,
    };
    struct test_options options = test_defaults();
    options.cap.max_send_wr = WRITES;
    struct test_end *ends[2];
    test_connect_many(side, &options, ends, 2);
    test_ping(ends[0]);
    test_barrier(side);
    if (side->is_requester) {
        test_barrier(side);
        test_post(ends[0], IBV_WR_SEND, 1, 0, LENGTH);
        test_expect_done(ends[0], IBV_WR_SEND, 1, LENGTH);
        return;
    }
    test_post_receive(ends[0], 1, 0, LENGTH);
    /* Or the requester's TCP would time out on the ping's last bytes, and send nothing new. */
    test_let_settle();
    test_link_set_faults(side->link, TEST_RESPONDER, &(struct test_faults){.drop_percent = 100});
    for (unsigned i = 0; i < WRITES; i++)
        test_post_flagged(ends[1], IBV_WR_RDMA_WRITE, i, 0, WRITE_BYTES, 0);
    test_let_settle();
    test_barrier(side);
    test_expect_arrival(ends[0], IBV_WR_SEND, 1, LENGTH);
    test_link_set_faults(side->link, TEST_RESPONDER, &(struct test_faults){0});
    end_qp(ends[0]);
}

static void receiver_destroys_its_qp_on_a_full_path(struct test_side *side)
{
    end_qp_on_a_full_path(side, test_destroy_qp);
}

static void reset_qp(struct test_end *end)
{
    test_set_state(end, IBV_QPS_RESET);
}

static void receiver_resets_its_qp_on_a_full_path(struct test_side *side)
{
    end_qp_on_a_full_path(side, reset_qp);
}

enum {
    WHERE = TEST_TWO_PROCESSES | TEST_RELAY | TEST_RESPONDER_LEAVES
};

static const struct test_scenario scenarios[] = {
    TEST_SCENARIO(receiver_exits, WHERE),
    TEST_SCENARIO(receiver_destroys_its_qp, WHERE),
    TEST_SCENARIO(receiver_closes_its_device, WHERE),
    TEST_SCENARIO(sender_polls_only_after_the_receiver_has_gone, WHERE),
    TEST_SCENARIO(receiver_destroys_its_qp_on_a_full_path, TEST_RELAY | TEST_SHARED),
    TEST_SCENARIO(receiver_resets_its_qp_on_a_full_path, TEST_RELAY | TEST_SHARED),
};

TEST_MAIN(scenarios)
