/* Handles and keys that outlive their objects, and objects and events that are left over. */
#include "cases.h"

#include <malloc.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

static void expect_stale(const char *call, const char *kind, uintptr_t number)
{
    expect_report("stale-handles: %s: %s %#jx was destroyed; the call is refused", call, kind,
                  (uintmax_t)number);
}

#define REFUSED(call, arguments, result, kind, number) \
    (expect_stale(#call, kind, (uintptr_t)(number)), CHECK((call arguments) == (result)))

static void use_destroyed_queues(struct pair *pair, bool is_guilty)
{
    struct ibv_qp *qp = pair->near;
    struct ibv_qp_ex *builder = ibv_qp_to_qp_ex(qp);
    struct ibv_cq *cq = pair->near_cq;
    struct ibv_srq *srq = make_srq(pair, DEPTH);
    const uint32_t number = qp->qp_num;
    CHECK_EQ(ibv_destroy_cq(cq), EBUSY); /* and so it lives on */
    CHECK_EQ(ibv_destroy_qp(qp), 0);
    CHECK_EQ(ibv_destroy_cq(cq) | ibv_destroy_srq(srq), 0);
    /* These would take the same addresses. */
    pair->near_cq = make_cq(pair, 2 * DEPTH);
    pair->near = make_qp(pair, IBV_QPT_RC, pair->near_cq, NULL, DEPTH);
    if (!is_guilty)
        return;
    struct ibv_wc wc;
    struct ibv_send_wr send = {.opcode = IBV_WR_SEND};
    struct ibv_send_wr *bad_send = NULL;
    struct ibv_recv_wr receive = {0};
    struct ibv_recv_wr *bad_receive = NULL;
    struct ibv_qp_init_attr init = {.send_cq = cq, .recv_cq = cq, .qp_type = IBV_QPT_RC};
    REFUSED(ibv_post_send, (qp, &send, &bad_send), EINVAL, "QP", number);
    REFUSED(ibv_post_recv, (qp, &receive, &bad_receive), EINVAL, "QP", number);
    CHECK(bad_send == &send && bad_receive == &receive);
    REFUSED(ibv_modify_qp, (qp, &(struct ibv_qp_attr){0}, IBV_QP_STATE), EINVAL, "QP", number);
    REFUSED(ibv_destroy_qp, (qp), EINVAL, "QP", number);
    REFUSED(ibv_poll_cq, (cq, 1, &wc), -EINVAL, "CQ", cq);
    REFUSED(ibv_req_notify_cq, (cq, 0), EINVAL, "CQ", cq);
    REFUSED(ibv_create_qp, (pair->pd, &init), NULL, "CQ", cq);
    CHECK_EQ(errno, EINVAL);
    REFUSED(ibv_post_srq_recv, (srq, &receive, &bad_receive), EINVAL, "SRQ", srq);
    expect_stale("ibv_wr_start", "QP", number);
    ibv_wr_start(builder);
    ibv_wr_send(builder);
    CHECK_EQ(ibv_wr_complete(builder), EINVAL);
}

static void use_destroyed_others(struct pair *pair, bool is_guilty)
{
    struct ibv_context *context = open_context();
    struct ibv_pd *pd = ibv_alloc_pd(context);
    struct ibv_comp_channel *channel = ibv_create_comp_channel(context);
    struct ibv_mr *mr = make_mr(pair, pair->far_bytes, MESSAGE, RIGHTS);
    struct ibv_mw *mw = ibv_alloc_mw(pair->pd, IBV_MW_TYPE_1);
    struct ibv_dm *dm = ibv_alloc_dm(context, &(struct ibv_alloc_dm_attr){.length = MESSAGE});
    struct ibv_ah_attr way = {.is_global = 1, .port_num = 1};
    CHECK_EQ(ibv_query_gid(context, 1, 0, &way.grh.dgid), 0);
    struct ibv_ah *ah = ibv_create_ah(pair->pd, &way);
    CHECK(pd && channel && mw && dm && ah);
    const uint32_t lkey = mr->lkey;
    CHECK_EQ(ibv_dereg_mr(mr) | ibv_dealloc_mw(mw) | ibv_free_dm(dm) | ibv_destroy_ah(ah) |
                 ibv_dealloc_pd(pd) | ibv_destroy_comp_channel(channel),
             0);
    CHECK_EQ(ibv_close_device(context), 0);
    if (!is_guilty)
        return;
    struct ibv_qp *qp = make_qp(pair, IBV_QPT_UD, pair->near_cq, NULL, DEPTH);
    struct ibv_send_wr send = {.opcode = IBV_WR_SEND, .wr.ud.ah = ah};
    struct ibv_send_wr *bad_send;
    struct ibv_port_attr port;
    REFUSED(ibv_post_send, (qp, &send, &bad_send), EINVAL, "address handle", ah);
    REFUSED(ibv_dereg_mr, (mr), EINVAL, "region with lkey", lkey);
    REFUSED(ibv_bind_mw, (pair->near, mw, &(struct ibv_mw_bind){0}), EINVAL, "window", mw);
    REFUSED(ibv_memcpy_to_dm, (dm, 0, "", 1), EINVAL, "device memory", dm);
    REFUSED(ibv_alloc_mw, (pd, IBV_MW_TYPE_1), NULL, "PD", pd);
    REFUSED(ibv_destroy_comp_channel, (channel), EINVAL, "completion channel", channel);
    REFUSED(ibv_close_device, (context), -1, "context", context);
    expect_stale("ibv_query_port", "context", (uintptr_t)context);
    CHECK_EQ(ibv_query_port(context, 1, &port), EINVAL);
    CHECK_EQ(ibv_destroy_qp(qp), 0);
}

/* Far more than the quarantine holds, so that addresses and keys come round again. */
static void outlast_quarantine(struct pair *pair, bool is_guilty)
{
    enum {
        ROUNDS = 20000,
        MOST_GROWTH = 1 << 20
    };
    size_t halfway = 0;
    struct ibv_cq *cq = NULL;
    for (int round = 0; round < ROUNDS; round++) {
        cq = make_cq(pair, DEPTH);
        CHECK_EQ(ibv_dereg_mr(make_mr(pair, pair->far_bytes, MESSAGE, RIGHTS)), 0);
        CHECK_EQ(ibv_destroy_cq(cq), 0);
        if (round == ROUNDS / 2)
            halfway = mallinfo2().uordblks;
    }
    CHECK_LE(mallinfo2().uordblks, halfway + MOST_GROWTH);
    if (is_guilty)
        REFUSED(ibv_destroy_cq, (cq), EINVAL, "CQ", cq);
}

static void use_old_lkey(struct pair *pair, bool is_guilty)
{
    struct ibv_mr *mr = make_mr(pair, pair->near_bytes, MESSAGE, RIGHTS);
    const struct ibv_sge sge = entry(is_guilty ? mr : pair->mr, pair->near_bytes, MESSAGE);
    CHECK_EQ(ibv_dereg_mr(mr), 0);
    post(pair, IBV_WR_RDMA_WRITE, 7, sge, IBV_SEND_SIGNALED);
    await_completion(pair->near_cq, 7, is_guilty ? IBV_WC_LOC_PROT_ERR : IBV_WC_SUCCESS);
    expect_report("stale-keys: ibv_post_send: a request on QP %#x has lkey %#x, whose region was "
                  "deregistered",
                  pair->near->qp_num, sge.lkey);
}

static void use_old_rkey(struct pair *pair, bool is_guilty)
{
    struct ibv_mr *mr = make_mr(pair, pair->far_bytes, MESSAGE, RIGHTS);
    struct ibv_sge sge = entry(pair->mr, pair->near_bytes, MESSAGE);
    struct ibv_send_wr *refused;
    struct ibv_send_wr wr = {
        .sg_list = &sge,
        .num_sge = 1,
        .opcode = IBV_WR_RDMA_READ,
        .send_flags = IBV_SEND_SIGNALED,
        .wr.rdma = {(uintptr_t)pair->far_bytes, (is_guilty ? mr : pair->mr)->rkey}};
    CHECK_EQ(ibv_dereg_mr(mr), 0);
    CHECK_EQ(ibv_post_send(pair->near, &wr, &refused), 0);
    await_completion(pair->near_cq, 0, is_guilty ? IBV_WC_REM_ACCESS_ERR : IBV_WC_SUCCESS);
    expect_report("stale-keys: ibv_post_send: a request on QP %#x has rkey %#x, whose region was "
                  "deregistered",
                  pair->near->qp_num, wr.wr.rdma.rkey);
}

static void deregister_in_use(struct pair *pair, bool is_guilty)
{
    struct ibv_mr *mr = make_mr(pair, pair->far_bytes, MESSAGE, RIGHTS);
    post_receive(pair->far, 5, entry(mr, pair->far_bytes, MESSAGE));
    if (!is_guilty)
        set_state(pair->far, IBV_QPS_ERR);
    expect_report("stale-keys: ibv_dereg_mr: region with lkey %#x is still used by receive 0x5 of "
                  "QP %#x",
                  mr->lkey, pair->far->qp_num);
    CHECK_EQ(ibv_dereg_mr(mr), 0);
}

static void take_cq_event(struct pair *pair)
{
    struct ibv_cq *cq;
    void *unused;
    CHECK_EQ(ibv_req_notify_cq(pair->near_cq, 0), 0);
    post(pair, IBV_WR_RDMA_WRITE, 7, entry(pair->mr, pair->near_bytes, 1), IBV_SEND_SIGNALED);
    CHECK_SYS(ibv_get_cq_event(pair->channel, &cq, &unused));
    await_completion(cq, 7, IBV_WC_SUCCESS);
}

static void *acknowledge_soon(void *cq)
{
    test_sleep_ms(10);
    ibv_ack_cq_events(cq, 1);
    return NULL;
}

/* The guilty twin blocks for good. */
static void destroy_with_event(struct pair *pair, bool is_guilty)
{
    pthread_t thread;
    take_cq_event(pair);
    expect_report("events: ibv_destroy_cq: CQ %p has 1 unacknowledged completion event, so the "
                  "call blocks",
                  (void *)pair->near_cq);
    fflush(stdout);
    CHECK_EQ(ibv_destroy_qp(pair->near), 0);
    CHECK(is_guilty || pthread_create(&thread, NULL, acknowledge_soon, pair->near_cq) == 0);
    CHECK_EQ(ibv_destroy_cq(pair->near_cq), 0);
    CHECK(is_guilty || pthread_join(thread, NULL) == 0);
    pair->near = NULL;
    pair->near_cq = NULL;
}

static void exit_with_events(struct pair *pair, bool is_guilty)
{
    struct ibv_async_event event;
    struct ibv_qp_attr attr = {.qp_state = IBV_QPS_SQD, .en_sqd_async_notify = 1};
    take_cq_event(pair);
    CHECK_EQ(ibv_modify_qp(pair->far, &attr, IBV_QP_STATE | IBV_QP_EN_SQD_ASYNC_NOTIFY), 0);
    CHECK_SYS(ibv_get_async_event(pair->context, &event));
    expect_report("events: at exit: CQ %p has 1 unacknowledged completion event",
                  (void *)pair->near_cq);
    expect_report("events: at exit: QP %#x has 1 unacknowledged asynchronous event",
                  pair->far->qp_num);
    if (!is_guilty) {
        ibv_ack_cq_events(pair->near_cq, 1);
        ibv_ack_async_event(&event);
    }
    exit(0);
}

static void acknowledge_too_many(struct pair *pair, bool is_guilty)
{
    take_cq_event(pair);
    ibv_ack_cq_events(pair->near_cq, 1U + is_guilty);
    expect_report("events: ibv_ack_cq_events: CQ %p has 1 to acknowledge, not 2; destroying it may "
                  "block",
                  (void *)pair->near_cq);
    exit(0);
}

static void close_with_domain(struct pair *pair, bool is_guilty)
{
    (void)pair;
    struct ibv_context *context = open_context();
    struct ibv_pd *pd = ibv_alloc_pd(context);
    expect_report("leaks: ibv_close_device: PD %p was never destroyed", (void *)pd);
    CHECK(is_guilty || ibv_dealloc_pd(pd) == 0);
    CHECK_EQ(ibv_close_device(context), 0);
}

const struct test_case life_cases[] = {
    CASE(use_destroyed_queues),
    CASE(use_destroyed_others),
    CASE(outlast_quarantine),
    CASE(use_old_lkey),
    CASE(use_old_rkey),
    CASE(deregister_in_use),
    CASE(destroy_with_event),
    CASE(exit_with_events),
    CASE(acknowledge_too_many),
    CASE(close_with_domain),
    {0},
};
