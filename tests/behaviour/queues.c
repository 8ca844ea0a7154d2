/* How much a QP's queues hold, and when their slots come back. */
#include "support/work.h"

#include <errno.h>

static void expect_send_queue_full(struct test_end *end)
{
    struct test_request request;
    struct ibv_send_wr *refused = NULL;
    test_prepare(&request, end, IBV_WR_RDMA_WRITE, 0, 0, 0);
    CHECK_EQ(ibv_post_send(end->qp, &request.wr, &refused), ENOMEM);
    CHECK(refused == &request.wr);
}

static void expect_receive_queue_full(struct test_end *end)
{
    struct ibv_recv_wr receive = {0};
    struct ibv_recv_wr *refused = NULL;
    CHECK_EQ(ibv_post_recv(end->qp, &receive, &refused), ENOMEM);
    CHECK(refused == &receive);
}

static void send_slots_return_when_a_completion_is_polled(struct test_side *side)
{
    enum {
        EVERY = 4
    };
    struct test_end *end = test_connect(side, NULL);
    size_t depth = end->options.cap.max_send_wr;
    if (side->is_responder) {
        test_post_receive(end, depth - 1, 0, 0);
        test_expect_arrival(end, IBV_WR_SEND, depth - 1, 0);
        test_barrier(side);
        return;
    }
    for (size_t i = 0; i < depth; i++)
        test_post_flagged(end, i + 1 < depth ? IBV_WR_RDMA_WRITE : IBV_WR_SEND, i, 0, 0,
                          i % EVERY == EVERY - 1 ? IBV_SEND_SIGNALED : 0);
    test_barrier(side);
    test_let_settle();
    expect_send_queue_full(end);

    /* One completion frees its own slot and those of the unsignalled requests before it. */
    test_expect_send(end, EVERY - 1, IBV_WC_SUCCESS);
    for (size_t i = 0; i < EVERY; i++)
        test_post(end, IBV_WR_RDMA_WRITE, depth + i, 0, 0);
    expect_send_queue_full(end);
    CHECK_EQ(test_state_of(end), IBV_QPS_RTS);
}

static void unsignalled_requests_alone_fill_the_queue_for_good(struct test_side *side)
{
    struct test_end *end = test_connect(side, NULL);
    for (size_t i = 0; i < end->options.cap.max_send_wr; i++)
        test_post_flagged(end, IBV_WR_RDMA_WRITE, i, 0, 0, 0);
    test_let_settle();
    test_expect_no_completion(end);
    expect_send_queue_full(end);
}

static void chain_is_posted_as_far_as_it_fits(struct test_side *side)
{
    struct test_end *end = test_connect(side, NULL);
    size_t depth = end->options.cap.max_send_wr;
    for (size_t i = 0; i < depth - 1; i++)
        test_post(end, IBV_WR_RDMA_WRITE, i, 0, 0);
    struct test_request chain[2];
    struct ibv_send_wr *refused = NULL;
    test_prepare(&chain[0], end, IBV_WR_RDMA_WRITE, depth - 1, 0, 0);
    test_prepare(&chain[1], end, IBV_WR_RDMA_WRITE, depth, 0, 0);
    chain[0].wr.next = &chain[1].wr;
    CHECK_EQ(ibv_post_send(end->qp, &chain[0].wr, &refused), ENOMEM);
    CHECK(refused == &chain[1].wr);
    for (size_t i = 0; i < depth; i++)
        test_expect_send(end, i, IBV_WC_SUCCESS);
    test_ping(end);
}

static void receive_queue_fills_and_empties(struct test_side *side)
{
    struct test_end *end = test_connect(side, NULL);
    for (size_t i = 0; i < end->options.cap.max_recv_wr; i++)
        test_post_receive(end, i, 0, 0);
    expect_receive_queue_full(end);
    test_post(end, IBV_WR_SEND, 0, 0, 0);
    test_expect_arrival(end, IBV_WR_SEND, 0, 0);
    test_post_receive(end, 0, 0, 0);
    expect_receive_queue_full(end);
}

static void queues_of_one_work(struct test_side *side)
{
    struct test_options options = test_defaults();
    options.cap = (struct ibv_qp_cap){1, 1, 1, 1, 0};
    struct test_end *end = test_connect(side, &options);
    for (int i = 0; i < 5; i++)
        test_ping(end);
}

static void qp_may_lack_the_queue_it_does_not_use(struct test_side *side)
{
    struct test_options options = test_defaults();
    options.cap = side->is_requester ? (struct ibv_qp_cap){.max_send_wr = 1, .max_send_sge = 1}
                                     : (struct ibv_qp_cap){.max_recv_wr = 1, .max_recv_sge = 1};
    struct test_end *end = test_connect(side, &options);
    for (size_t i = 0; i < TEST_DATA_OPCODES; i++)
        test_transfer(end, test_data_opcodes[i], 0, 100);
}

static void deepest_queues_fill_and_drain(struct test_side *side)
{
    enum {
        DEPTH = 65536,
        SLOT = 16
    };
    struct test_options options = test_defaults();
    options.cap.max_send_wr = DEPTH;
    options.cap.max_recv_wr = DEPTH;
    options.memory_bytes = DEPTH * SLOT;
    struct test_end *end = test_connect(side, &options);
    for (size_t i = 0; i < DEPTH && side->is_responder; i++)
        test_post_receive(end, i, i * SLOT, SLOT);
    test_barrier(side);
    if (side->is_requester) {
        test_fill(end->memory.bytes, end->memory.size, 1);
        for (size_t i = 0; i < DEPTH; i++)
            test_post(end, IBV_WR_SEND_WITH_IMM, i, i * SLOT, SLOT);
        expect_send_queue_full(end);
    }
    for (size_t i = 0; i < DEPTH; i++) {
        if (side->is_requester)
            test_expect_done(end, IBV_WR_SEND_WITH_IMM, i, SLOT);
        else
            test_expect_arrival(end, IBV_WR_SEND_WITH_IMM, i, SLOT);
    }
    test_verify(end->memory.bytes, end->memory.size, 1);
}

static void expect_no_qp(struct test_end *end, struct ibv_qp_init_attr wishes)
{
    errno = 0;
    CHECK(!ibv_create_qp(end->pd, &wishes));
    CHECK_EQ(errno, EINVAL);
}

static void qp_beyond_the_limits_is_refused(struct test_side *side)
{
    struct test_end *end = test_open(side, NULL);
    struct ibv_device_attr limits = test_device_limits(end->context);
    const struct ibv_qp_cap too_much[] = {
        {.max_send_wr = limits.max_qp_wr + 1}, {.max_recv_wr = limits.max_qp_wr + 1},
        {.max_send_sge = limits.max_sge + 1},  {.max_recv_sge = limits.max_sge + 1},
        {.max_inline_data = TEST_MIB},         {.max_send_wr = UINT32_MAX},
    };
    struct ibv_qp_init_attr wishes = {.send_cq = end->send_cq, .qp_type = IBV_QPT_RC};
    test_note("no receive CQ");
    expect_no_qp(end, wishes);
    wishes.recv_cq = end->recv_cq;
    for (size_t i = 0; i < TEST_COUNT(too_much); i++) {
        test_note("row %zu", i);
        wishes.cap = too_much[i];
        expect_no_qp(end, wishes);
    }
}

static void qp_gets_at_least_what_it_asked_for(struct test_side *side)
{
    struct test_options options = test_defaults();
    options.cap = (struct ibv_qp_cap){100, 33, 5, 3, 301};
    struct test_end *end = test_open(side, &options);
    CHECK_GE(end->options.cap.max_send_wr, 100);
    CHECK_GE(end->options.cap.max_recv_wr, 33);
    CHECK_GE(end->options.cap.max_send_sge, 5);
    CHECK_GE(end->options.cap.max_recv_sge, 3);
    CHECK_GE(end->options.cap.max_inline_data, 301);
    CHECK_EQ(end->qp->state, IBV_QPS_RESET);
    /* 0 and 1 are the management QPs, and the last is multicast. */
    CHECK(end->qp->qp_num > 1 && end->qp->qp_num < 0xffffff);
}

static const struct test_scenario scenarios[] = {
    TEST_SCENARIO(send_slots_return_when_a_completion_is_polled, TEST_GOOD_LINKS),
    TEST_SCENARIO(unsignalled_requests_alone_fill_the_queue_for_good, TEST_ALONE),
    TEST_SCENARIO(chain_is_posted_as_far_as_it_fits, TEST_ALONE),
    TEST_SCENARIO(receive_queue_fills_and_empties, TEST_ALONE),
    TEST_SCENARIO(queues_of_one_work, TEST_TWO_HOSTS),
    TEST_SCENARIO(qp_may_lack_the_queue_it_does_not_use, TEST_TWO_HOSTS),
    TEST_SCENARIO(deepest_queues_fill_and_drain, TEST_ONE_PROCESS | TEST_TWO_HOSTS),
    TEST_SCENARIO(qp_beyond_the_limits_is_refused, TEST_ALONE),
    TEST_SCENARIO(qp_gets_at_least_what_it_asked_for, TEST_ALONE),
};

TEST_MAIN(scenarios)
