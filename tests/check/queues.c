/* Receives that overlap, CQs that are too small, and send queues that nothing frees. */
#include "cases.h"

#include <stdlib.h>

enum {
    GRH = 40,
    MOST_RECEIVES = 65536,
    MANY_REGIONS = 100000,
};

static void expect_overlap(const char *call, const char *queue, uintptr_t number,
                           const char *second, const char *first, int length)
{
    expect_report("overlaps: %s: receive 0x2 of %s %#jx (%d bytes at %p) overlaps receive 0x1 of "
                  "%s %#jx (%d bytes at %p)",
                  call, queue, (uintmax_t)number, length, (const void *)second, queue,
                  (uintmax_t)number, length, (const void *)first);
}

static void overlap_receives(struct pair *pair, bool is_guilty)
{
    char *second = pair->far_bytes + MESSAGE - is_guilty;
    post_receive(pair->far, 1, entry(pair->mr, pair->far_bytes, MESSAGE));
    post_receive(pair->far, 2, entry(pair->mr, second, MESSAGE));
    expect_overlap("ibv_post_recv", "QP", pair->far->qp_num, second, pair->far_bytes, MESSAGE);
}

static void overlap_in_srq(struct pair *pair, bool is_guilty)
{
    struct ibv_srq *srq = make_srq(pair, DEPTH);
    struct ibv_qp *qp = make_qp(pair, IBV_QPT_RC, pair->far_cq, srq, DEPTH);
    CHECK_EQ(ibv_destroy_qp(pair->near), 0);
    pair->near = make_qp(pair, IBV_QPT_RC, pair->near_cq, NULL, DEPTH);
    connect_qp(pair->near, qp);
    connect_qp(qp, pair->near);
    post_receive(qp, 1, entry(pair->mr, pair->far_bytes, MESSAGE));
    if (!is_guilty) {
        post(pair, IBV_WR_SEND, 7, entry(pair->mr, pair->near_bytes, MESSAGE), IBV_SEND_INLINE);
        await_completion(pair->far_cq, 1, IBV_WC_SUCCESS);
    }
    post_receive(qp, 2, entry(pair->mr, pair->far_bytes, MESSAGE));
    expect_overlap("ibv_post_srq_recv", "SRQ", (uintptr_t)srq, pair->far_bytes, pair->far_bytes,
                   MESSAGE);
    CHECK_EQ(ibv_destroy_qp(qp), 0);
    CHECK_EQ(ibv_destroy_srq(srq), 0);
}

static void overlap_past_header(struct pair *pair, bool is_guilty)
{
    struct ibv_qp *qp = make_qp(pair, IBV_QPT_UD, pair->far_cq, NULL, DEPTH);
    char *second = pair->far_bytes + MESSAGE - is_guilty;
    post_receive(qp, 1, entry(pair->mr, pair->far_bytes, GRH + MESSAGE));
    post_receive(qp, 2, entry(pair->mr, second, GRH + MESSAGE));
    expect_overlap("ibv_post_recv", "QP", qp->qp_num, second + GRH, pair->far_bytes + GRH, MESSAGE);
    CHECK_EQ(ibv_destroy_qp(qp), 0);
}

/* A receive that was refused, or that a reset took away, holds no memory. */
static void overlap_with_gone(struct pair *pair, bool is_guilty)
{
    struct ibv_sge sges[DEPTH + 1];
    struct ibv_recv_wr wrs[DEPTH + 1];
    struct ibv_recv_wr *refused;
    for (size_t i = 0; i <= DEPTH; i++) {
        sges[i] = entry(pair->mr, pair->far_bytes + i * MESSAGE, MESSAGE);
        wrs[i] = (struct ibv_recv_wr){1, i < DEPTH ? &wrs[i + 1] : NULL, &sges[i], 1};
    }
    CHECK_EQ(ibv_post_recv(pair->far, wrs, &refused), ENOMEM);
    CHECK(refused == &wrs[DEPTH]);
    post_receive(pair->near, 1, sges[DEPTH]);
    set_state(pair->far, IBV_QPS_RESET);
    post_receive(pair->near, 2, sges[is_guilty ? DEPTH : 0]);
    const char *last = pair->far_bytes + DEPTH * MESSAGE;
    expect_overlap("ibv_post_recv", "QP", pair->near->qp_num, last, last, MESSAGE);
}

static void overlap_among_many(struct pair *pair, bool is_guilty)
{
    static char bytes[MANY_REGIONS];
    static struct ibv_mr *regions[MANY_REGIONS];
    struct ibv_cq *cq = make_cq(pair, MOST_RECEIVES);
    struct ibv_qp *qp = make_qp(pair, IBV_QPT_RC, cq, NULL, MOST_RECEIVES);
    for (size_t i = 0; i < MANY_REGIONS; i++)
        regions[i] = make_mr(pair, &bytes[i], 1, RIGHTS);
    for (size_t i = 0; i < MOST_RECEIVES - 1; i++)
        post_receive(qp, 1, entry(regions[i], &bytes[i], 1));
    const size_t last = is_guilty ? 4321 : MOST_RECEIVES;
    post_receive(qp, 2, entry(regions[last], &bytes[last], 1));
    expect_overlap("ibv_post_recv", "QP", qp->qp_num, &bytes[last], &bytes[last], 1);
    CHECK_EQ(ibv_destroy_qp(qp), 0);
    CHECK_EQ(ibv_destroy_cq(cq), 0);
    for (size_t i = 0; i < MANY_REGIONS; i++)
        CHECK_EQ(ibv_dereg_mr(regions[i]), 0);
}

static void outgrow_cq(struct pair *pair, bool is_guilty)
{
    struct ibv_cq *cq = make_cq(pair, DEPTH);
    const uint32_t depth = (uint32_t)cq->cqe + is_guilty;
    struct ibv_qp *qp = make_qp(pair, IBV_QPT_RC, cq, NULL, depth);
    connect_qp(qp, qp);
    expect_report("small-cqs: ibv_modify_qp: CQ %p has %d entries, but the send queue of QP %#x "
                  "alone holds %u requests",
                  (void *)cq, cq->cqe, qp->qp_num, depth);
    CHECK_EQ(ibv_destroy_qp(qp), 0);
    CHECK_EQ(ibv_destroy_cq(cq), 0);
}

/* The device rounds each of these sizes up. */
static void lean_on_rounding(struct pair *pair, bool is_guilty)
{
    struct ibv_cq *cqs[] = {
        make_cq(pair, DEPTH),
        make_cq(pair, 8 * DEPTH),
        ibv_cq_ex_to_cq(
            ibv_create_cq_ex(pair->near->context, &(struct ibv_cq_init_attr_ex){.cqe = DEPTH})),
    };
    CHECK_EQ(ibv_resize_cq(cqs[1], DEPTH), 0);
    for (size_t i = 0; i < sizeof cqs / sizeof cqs[0]; i++) {
        CHECK_MADE(cqs[i]);
        const uint32_t depth = is_guilty ? DEPTH + 1 : (uint32_t)cqs[i]->cqe;
        struct ibv_qp *qp = make_qp(pair, IBV_QPT_RC, cqs[i], NULL, depth);
        connect_qp(qp, qp);
        expect_report("small-cqs: ibv_modify_qp: CQ %p has 4 entries, but the send queue of QP %#x "
                      "alone holds 5 requests",
                      (void *)cqs[i], qp->qp_num);
        CHECK_EQ(ibv_destroy_qp(qp), 0);
        CHECK_EQ(ibv_destroy_cq(cqs[i]), 0);
    }
}

/* The innocent twin only probes the device's limits. */
static void outgrow_cq_unconnected(struct pair *pair, bool is_guilty)
{
    struct ibv_cq *cq = make_cq(pair, is_guilty ? DEPTH : 1);
    struct ibv_qp *qp = make_qp(pair, IBV_QPT_RC, cq, NULL, 64);
    expect_report("small-cqs: ibv_destroy_qp: CQ %p has %d entries, but the send queue of QP %#x "
                  "alone holds 64 requests",
                  (void *)cq, cq->cqe, qp->qp_num);
    CHECK_EQ(ibv_destroy_qp(qp), 0);
    qp = make_qp(pair, IBV_QPT_RC, cq, NULL, 64);
    CHECK_EQ(ibv_resize_cq(cq, 128), 0);
    CHECK_EQ(ibv_destroy_qp(qp), 0);
    CHECK_EQ(ibv_destroy_cq(cq), 0);
}

static void owe_too_much(struct pair *pair, bool is_guilty)
{
    struct ibv_cq *cq = make_cq(pair, DEPTH);
    const int entries = cq->cqe;
    struct ibv_qp *first = make_qp(pair, IBV_QPT_RC, cq, NULL, (uint32_t)entries);
    struct ibv_qp *second = make_qp(pair, IBV_QPT_RC, cq, NULL, (uint32_t)entries);
    CHECK(is_guilty || ibv_resize_cq(cq, entries + 1) == 0);
    for (int i = 0; i <= entries; i++)
        post_receive(i ? first : second, 1, entry(pair->mr, pair->far_bytes + i, 1));
    expect_report("small-cqs: ibv_post_recv: CQ %p has %d entries, but its queues now owe it %d "
                  "completions",
                  (void *)cq, entries, entries + 1);
    CHECK_EQ(ibv_destroy_qp(first) | ibv_destroy_qp(second), 0);
    CHECK_EQ(ibv_destroy_cq(cq), 0);
}

static void signal_nothing(struct pair *pair, bool is_guilty)
{
    const struct ibv_sge sge = entry(pair->mr, pair->near_bytes, MESSAGE);
    for (int i = 1; i <= 2 * DEPTH; i++) {
        const bool is_signalled = i == DEPTH || (i == 2 * DEPTH && !is_guilty);
        post(pair, IBV_WR_RDMA_WRITE, 7, sge, is_signalled ? IBV_SEND_SIGNALED : 0);
        if (is_signalled)
            await_completion(pair->near_cq, 7, IBV_WC_SUCCESS);
    }
    expect_report("unsignalled: ibv_post_send: all 4 places in the send queue of QP %#x hold "
                  "unsignalled requests, so no completion will free one",
                  pair->near->qp_num);
}

static void signal_none_of_few(struct pair *pair, bool is_guilty)
{
    const struct ibv_sge sge = entry(pair->mr, pair->near_bytes, MESSAGE);
    post(pair, IBV_WR_RDMA_WRITE, 7, sge, 0);
    post(pair, IBV_WR_RDMA_WRITE, 8, sge, is_guilty ? 0 : IBV_SEND_SIGNALED);
    if (!is_guilty)
        await_completion(pair->near_cq, 8, IBV_WC_SUCCESS);
    expect_report("unsignalled: ibv_destroy_qp: QP %#x never signalled a request, so nothing shows "
                  "that the 2 in its send queue finished",
                  pair->near->qp_num);
}

const struct test_case queue_cases[] = {
    CASE(outgrow_cq_unconnected), CASE(signal_none_of_few),  CASE(overlap_receives),
    CASE(overlap_in_srq),         CASE(overlap_past_header), CASE(overlap_with_gone),
    CASE(overlap_among_many),     CASE(outgrow_cq),          CASE(lean_on_rounding),
    CASE(owe_too_much),           CASE(signal_nothing),      {0},
};
