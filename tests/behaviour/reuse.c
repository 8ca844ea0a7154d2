/* RESET, and a QP's next life. */
#include "support/work.h"

enum {
    LENGTH = 100
};

static void reset_discards_open_work_without_completions(struct test_side *side)
{
    struct test_end *end = test_connect(side, NULL);
    /* More in all than the queues hold, so a slot that isn't given back shows. */
    for (int life = 0; life < 3; life++) {
        for (size_t i = 0; i < end->options.cap.max_send_wr && side->is_requester; i++) {
            test_post(end, IBV_WR_SEND, i, 0, LENGTH);
            test_post_receive(end, i, 0, LENGTH);
        }
        test_reconnect(end);
        test_expect_no_completion(end);
        test_ping(end);
    }
    test_verify_untouched(end->memory);
}

static void failed_qp_works_again_after_reset(struct test_side *side)
{
    struct test_end *end = test_connect(side, NULL);
    for (size_t i = 0; i < TEST_DATA_OPCODES; i++) {
        test_transfer(end, test_data_opcodes[i], 0, 70000);
        test_barrier(side);
        test_set_state(end, IBV_QPS_ERR);
        test_reconnect(end);
    }
    test_ping(end);
}

static void reset_qp_can_take_another_peer(struct test_side *side)
{
    struct test_end *end = test_open(side, NULL);
    for (int life = 0; life < 3; life++) {
        struct test_end *peer = test_open(side, NULL);
        test_join(end, peer);
        test_ping_locally(end, peer);
        test_ping_locally(peer, end);
        test_set_state(end, IBV_QPS_RESET);
    }
}

/* The old message is cut off in the middle, and shares its way with a bystander's. */
static void reset_during_a_long_message_harms_no_later_one(struct test_side *side)
{
    struct test_options options = test_defaults();
    options.memory_bytes = (side->link ? 1 : 8) * TEST_MIB;
    struct test_end *ends[2];
    test_connect_many(side, &options, ends, 2);
    struct test_end *end = ends[0];
    for (size_t i = 0; i < 2; i++) {
        test_ping(end);
        test_fill(end->memory.bytes, end->memory.size, 1);
        test_barrier(side);
        if (side->is_requester)
            test_post_flagged(end, i ? IBV_WR_RDMA_READ : IBV_WR_RDMA_WRITE, 1, 0, end->memory.size,
                              0);
        test_reconnect(end);
        test_blank(end->memory.bytes, end->memory.size);
        test_ping(ends[1]);
        test_transfer(end, IBV_WR_SEND, 0, 70000);
        test_verify_untouched(end->memory);
    }
}

/* Adapters drop a QP's unpolled completions or keep them; either way the others' stay. */
static void destroying_a_qp_spares_the_rest_of_its_cq(struct test_side *side)
{
    struct test_options options = test_defaults();
    options.share_cqs = true;
    struct test_end *ends[2];
    test_connect_many(side, &options, ends, 2);
    for (size_t i = 0; i < 2; i++)
        test_set_state(ends[i], IBV_QPS_ERR);
    for (size_t i = 0; i < 10; i++)
        test_post(ends[i % 2], IBV_WR_SEND, i, 0, 0);
    test_destroy_qp(ends[1]);
    for (size_t i = 0; i < 10; i += 2) {
        struct ibv_wc completion = test_next_completion(ends[0]->send_cq);
        if (completion.wr_id == i - 1)
            completion = test_next_completion(ends[0]->send_cq);
        CHECK_EQ(completion.wr_id, i);
    }
}

static const struct test_scenario scenarios[] = {
    TEST_SCENARIO(reset_discards_open_work_without_completions, TEST_GOOD_LINKS),
    TEST_SCENARIO(failed_qp_works_again_after_reset, TEST_EVERYWHERE),
    TEST_SCENARIO(reset_qp_can_take_another_peer, TEST_ALONE | TEST_EVERY_PROGRESS),
    TEST_SCENARIO(reset_during_a_long_message_harms_no_later_one,
                  TEST_TWO_HOSTS | TEST_BAD_LINK | TEST_SHARED),
    TEST_SCENARIO(destroying_a_qp_spares_the_rest_of_its_cq, TEST_ALONE),
};

TEST_MAIN(scenarios)
