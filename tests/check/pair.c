#include "pair.h"

struct ibv_context *open_context(void)
{
    struct ibv_device **devices = ibv_get_device_list(NULL);
    CHECK(devices && devices[0]);
    struct ibv_context *context = ibv_open_device(devices[0]);
    CHECK_MADE(context);
    ibv_free_device_list(devices);
    return context;
}

struct ibv_cq *make_cq(struct pair *pair, int entries)
{
    struct ibv_cq *cq = ibv_create_cq(pair->context, entries, NULL, pair->channel, 0);
    CHECK_MADE(cq);
    return cq;
}

struct ibv_mr *make_mr(struct pair *pair, void *bytes, size_t length, unsigned rights)
{
    struct ibv_mr *mr = ibv_reg_mr(pair->pd, bytes, length, rights);
    CHECK_MADE(mr);
    return mr;
}

struct ibv_srq *make_srq(struct pair *pair, uint32_t depth)
{
    struct ibv_srq_init_attr attr = {.attr = {.max_wr = depth, .max_sge = 2}};
    struct ibv_srq *srq = ibv_create_srq(pair->pd, &attr);
    CHECK_MADE(srq);
    return srq;
}

struct ibv_qp *make_qp(struct pair *pair, enum ibv_qp_type type, struct ibv_cq *cq,
                       struct ibv_srq *srq, uint32_t depth)
{
    const bool is_rc = type == IBV_QPT_RC;
    struct ibv_qp_init_attr_ex wishes = {
        .send_cq = cq,
        .recv_cq = cq,
        .srq = srq,
        .cap = {depth, depth, 2, 2, MESSAGE},
        .qp_type = type,
        .comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS,
        .pd = pair->pd,
        .send_ops_flags = IBV_QP_EX_WITH_SEND | (is_rc ? IBV_QP_EX_WITH_RDMA_WRITE : 0),
    };
    struct ibv_qp *qp = ibv_create_qp_ex(pair->context, &wishes);
    CHECK_MADE(qp);
    struct ibv_qp_attr attr = {.qp_state = IBV_QPS_INIT, .port_num = 1, .qp_access_flags = RIGHTS};
    CHECK_EQ(ibv_modify_qp(qp, &attr,
                           IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT |
                               (is_rc ? IBV_QP_ACCESS_FLAGS : IBV_QP_QKEY)),
             0);
    return qp;
}

void connect_qp(struct ibv_qp *qp, const struct ibv_qp *peer)
{
    struct ibv_qp_attr attr = {
        .qp_state = IBV_QPS_RTR,
        .path_mtu = IBV_MTU_1024,
        .dest_qp_num = peer->qp_num,
        .ah_attr = {.is_global = 1, .grh.hop_limit = 1, .port_num = 1},
        .max_rd_atomic = 1,
        .max_dest_rd_atomic = 1,
        .min_rnr_timer = 1,
        .timeout = 20,
        .retry_cnt = 7,
        .rnr_retry = 7,
    };
    CHECK_EQ(ibv_query_gid(qp->context, 1, 0, &attr.ah_attr.grh.dgid), 0);
    CHECK_EQ(ibv_modify_qp(qp, &attr,
                           IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN |
                               IBV_QP_RQ_PSN | IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER),
             0);
    attr.qp_state = IBV_QPS_RTS;
    CHECK_EQ(ibv_modify_qp(qp, &attr,
                           IBV_QP_STATE | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
                               IBV_QP_SQ_PSN | IBV_QP_MAX_QP_RD_ATOMIC),
             0);
}

void set_state(struct ibv_qp *qp, enum ibv_qp_state state)
{
    CHECK_EQ(ibv_modify_qp(qp, &(struct ibv_qp_attr){.qp_state = state}, IBV_QP_STATE), 0);
}

void pair_open(struct pair *pair)
{
    pair->context = open_context();
    pair->pd = ibv_alloc_pd(pair->context);
    pair->channel = ibv_create_comp_channel(pair->context);
    CHECK(pair->pd && pair->channel);
    pair->mr = make_mr(pair, pair->near_bytes, 2 * PAGE, RIGHTS);
    pair->near_cq = make_cq(pair, 2 * DEPTH);
    pair->far_cq = make_cq(pair, 2 * DEPTH);
    pair->near = make_qp(pair, IBV_QPT_RC, pair->near_cq, NULL, DEPTH);
    pair->far = make_qp(pair, IBV_QPT_RC, pair->far_cq, NULL, DEPTH);
    connect_qp(pair->near, pair->far);
    connect_qp(pair->far, pair->near);
}

void pair_close(struct pair *pair)
{
    CHECK(!pair->near || ibv_destroy_qp(pair->near) == 0);
    CHECK(!pair->far || ibv_destroy_qp(pair->far) == 0);
    CHECK(!pair->near_cq || ibv_destroy_cq(pair->near_cq) == 0);
    CHECK_EQ(ibv_destroy_cq(pair->far_cq), 0);
    CHECK_EQ(ibv_dereg_mr(pair->mr), 0);
    CHECK_EQ(ibv_destroy_comp_channel(pair->channel), 0);
    CHECK_EQ(ibv_dealloc_pd(pair->pd), 0);
    CHECK_EQ(ibv_close_device(pair->context), 0);
}

struct ibv_sge entry(const struct ibv_mr *mr, const void *bytes, uint32_t length)
{
    return (struct ibv_sge){(uintptr_t)bytes, length, mr->lkey};
}

void post(struct pair *pair, enum ibv_wr_opcode opcode, uint64_t id, struct ibv_sge sge,
          unsigned flags)
{
    struct ibv_send_wr *refused;
    struct ibv_send_wr wr = {.wr_id = id,
                             .sg_list = &sge,
                             .num_sge = 1,
                             .opcode = opcode,
                             .send_flags = flags,
                             .wr.rdma = {(uintptr_t)pair->far_bytes, pair->mr->rkey}};
    CHECK_EQ(ibv_post_send(pair->near, &wr, &refused), 0);
}

void post_receive(struct ibv_qp *qp, uint64_t id, struct ibv_sge sge)
{
    struct ibv_recv_wr *refused;
    struct ibv_recv_wr wr = {.wr_id = id, .sg_list = &sge, .num_sge = 1};
    CHECK_EQ(qp->srq ? ibv_post_srq_recv(qp->srq, &wr, &refused) : ibv_post_recv(qp, &wr, &refused),
             0);
}

void await_completion(struct ibv_cq *cq, uint64_t id, enum ibv_wc_status status)
{
    struct ibv_wc wc;
    int count;
    WAIT_WHILE((count = ibv_poll_cq(cq, 1, &wc)) == 0);
    CHECK_EQ(count, 1);
    CHECK_EQ(wc.status, status);
    CHECK_EQ(wc.wr_id, id);
}
