/* The size of a CQ, polling it, and overflowing it. */
#include "support/process.h"
#include "support/work.h"

#include <errno.h>

/* A failed QP turns each post into a completion, with no traffic. */
static struct test_end *open_failed(struct test_side *side, const struct test_options *options)
{
    struct test_end *end = test_open(side, options);
    test_advance(end, IBV_QPS_INIT);
    test_set_state(end, IBV_QPS_ERR);
    return end;
}

static void poll_returns_at_most_what_is_asked(struct test_side *side)
{
    struct test_end *end = open_failed(side, NULL);
    struct ibv_wc batch[8] = {[3].wr_id = 99};
    for (size_t i = 0; i < 5; i++)
        test_post_receive(end, i, 0, 0);
    test_let_settle();
    CHECK_EQ(ibv_poll_cq(end->recv_cq, 0, batch), 0);
    CHECK_EQ(ibv_poll_cq(end->recv_cq, 3, batch), 3);
    CHECK_EQ(batch[3].wr_id, 99);
    CHECK_EQ(ibv_poll_cq(end->recv_cq, 5, batch + 3), 2);
    for (size_t i = 0; i < 5; i++)
        CHECK_EQ(batch[i].wr_id, i);
}

static void bad_sizes_and_vectors_are_refused(struct test_side *side)
{
    struct ibv_context *context = test_open(side, NULL)->context;
    const int cases[][2] = {
        {0, 0},
        {-1, 0},
        {test_device_limits(context).max_cqe + 1, 0},
        {1, -1},
        {1, context->num_comp_vectors},
    };
    for (size_t i = 0; i < TEST_COUNT(cases); i++) {
        test_note("%d entries, vector %d", cases[i][0], cases[i][1]);
        errno = 0;
        CHECK(!ibv_create_cq(context, cases[i][0], NULL, NULL, cases[i][1]));
        CHECK_EQ(errno, EINVAL);
    }
}

static void largest_cq_holds_four_million_completions(struct test_side *side)
{
    enum {
        ENTRIES = 4 << 20,
        DEPTH = 65536,
        BATCH = 256
    };
    if (TEST_UNDER_TSAN)
        test_skip("it has one thread, and takes minutes under ThreadSanitizer");
    struct test_options options = test_defaults();
    options.cq_entries = ENTRIES;
    options.cap = (struct ibv_qp_cap){.max_recv_wr = DEPTH};
    options.memory_bytes = 1;
    options.share_cqs = true;
    struct ibv_recv_wr chain[BATCH] = {{0}};
    struct ibv_recv_wr *refused;
    struct test_end *end = NULL;
    for (uint64_t id = 0; id < ENTRIES;) {
        if (id % DEPTH == 0)
            end = open_failed(side, &options);
        options.sibling = end;
        for (size_t i = 0; i < BATCH; i++)
            chain[i] =
                (struct ibv_recv_wr){.wr_id = id++, .next = i + 1 < BATCH ? &chain[i + 1] : NULL};
        CHECK_EQ(ibv_post_recv(end->qp, chain, &refused), 0);
    }
    CHECK_GE(end->recv_cq->cqe, ENTRIES);
    uint64_t next = 0;
    while (next < ENTRIES) {
        struct ibv_wc batch[BATCH];
        int found;
        WAIT_WHILE((found = ibv_poll_cq(end->recv_cq, BATCH, batch)) == 0)
        {
        }
        CHECK_GE(found, 1);
        for (int i = 0; i < found; i++)
            CHECK_EQ(batch[i].wr_id, next++);
    }
    test_expect_no_completion(end);
    test_expect_no_event(end);
}

static void one_cq_serves_several_qps(struct test_side *side)
{
    enum {
        QPS = 5,
        EACH = 10,
        SLOT = 2000
    };
    struct test_options options = test_defaults();
    options.share_cqs = true;
    struct test_end *ends[QPS];
    test_connect_many(side, &options, ends, QPS);
    for (size_t id = 0; id < QPS * EACH; id++) {
        if (side->is_responder) {
            test_post_receive(ends[id % QPS], id, id * SLOT, SLOT);
        } else {
            test_fill(ends[id % QPS]->memory.bytes + id * SLOT, SLOT, id);
            test_post(ends[id % QPS], IBV_WR_SEND, id, id * SLOT, SLOT);
        }
    }
    size_t seen[QPS] = {0};
    for (size_t i = 0; i < QPS * EACH; i++) {
        struct ibv_wc done =
            test_next_completion(side->is_responder ? ends[0]->recv_cq : ends[0]->send_cq);
        size_t qp = done.wr_id % QPS;
        CHECK_EQ(done.status, IBV_WC_SUCCESS);
        CHECK_EQ(done.qp_num, ends[qp]->qp->qp_num);
        CHECK_EQ(done.wr_id / QPS, seen[qp]++);
        test_verify(ends[qp]->memory.bytes + done.wr_id * SLOT, SLOT, done.wr_id);
    }
}

static struct test_end *connect_with_small_cqs(struct test_side *side)
{
    struct test_options options = test_defaults();
    options.cq_entries = 4;
    struct test_end *end = test_connect(side, &options);
    CHECK_LE(end->send_cq->cqe, end->options.cap.max_send_wr - 2);
    return end;
}

static void full_cq_is_no_error(struct test_side *side)
{
    struct test_end *end = connect_with_small_cqs(side);
    for (int i = 0; i < end->send_cq->cqe; i++)
        test_post(end, IBV_WR_RDMA_WRITE, i, 0, 0);
    test_let_settle();
    for (int i = 0; i < end->send_cq->cqe; i++)
        test_expect_send(end, i, IBV_WC_SUCCESS);
    test_expect_no_event(end);
}

static void overflow_is_reported_and_fails_the_qp(struct test_side *side)
{
    struct test_end *end = connect_with_small_cqs(side);
    if (side->is_responder)
        return;
    for (int i = 0; i < end->send_cq->cqe + 2; i++)
        test_post(end, IBV_WR_RDMA_WRITE, i, 0, 0);
    struct ibv_async_event event = test_next_event(end->context);
    CHECK_EQ(event.event_type, IBV_EVENT_CQ_ERR);
    CHECK(event.element.cq == end->send_cq);
    test_expect_event(end, IBV_EVENT_QP_FATAL);
    CHECK_EQ(test_state_of(end), IBV_QPS_ERR);
}

static const struct test_scenario scenarios[] = {
    TEST_SCENARIO(poll_returns_at_most_what_is_asked, TEST_ALONE),
    TEST_SCENARIO(bad_sizes_and_vectors_are_refused, TEST_ALONE),
    TEST_SCENARIO(largest_cq_holds_four_million_completions,
                  TEST_ALONE | TEST_SHARED | TEST_ON_TCP | TEST_LONG),
    TEST_SCENARIO(one_cq_serves_several_qps, TEST_TWO_HOSTS | TEST_EVERY_PROGRESS),
    TEST_SCENARIO(full_cq_is_no_error, TEST_ALONE),
    TEST_SCENARIO(overflow_is_reported_and_fails_the_qp, TEST_GOOD_LINKS),
};

TEST_MAIN(scenarios)
