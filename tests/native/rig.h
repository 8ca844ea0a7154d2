/* Queues on a device of the mock, under --backend rdma. Whatever fails ends the program. */
#ifndef TESTS_NATIVE_RIG_H
#define TESTS_NATIVE_RIG_H

#include "mock/adapter.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <stdlib.h>

enum rig_device {
    RIG_ROCE,
    RIG_INFINIBAND,
};

enum {
    RIG_FIELDS = IBV_WC_EX_WITH_BYTE_LEN | IBV_WC_EX_WITH_QP_NUM | IBV_WC_EX_WITH_SRC_QP |
                 IBV_WC_EX_WITH_SLID
};

struct rig {
    struct ibv_context *context;
    struct ibv_pd *pd;
    struct ibv_cq *cq;
};

#define MUST(condition)                                                         \
    do {                                                                        \
        if (!(condition)) {                                                     \
            fprintf(stderr, "%s:%d: not %s\n", __FILE__, __LINE__, #condition); \
            abort();                                                            \
        }                                                                       \
    } while (0)

static inline struct ibv_cq *rig_cq(struct ibv_context *context, uint64_t fields)
{
    struct ibv_cq_init_attr_ex attr = {.cqe = MOCK_CQ_ENTRIES, .wc_flags = fields};
    struct ibv_cq_ex *cq = ibv_create_cq_ex(context, &attr);
    MUST(cq);
    return ibv_cq_ex_to_cq(cq);
}

static inline struct rig rig_open(enum rig_device device)
{
    struct ibv_device **list = ibv_get_device_list(NULL);
    MUST(list);
    struct rig rig = {.context = ibv_open_device(list[device])};
    ibv_free_device_list(list);
    MUST(rig.context);
    rig.pd = ibv_alloc_pd(rig.context);
    rig.cq = rig_cq(rig.context, RIG_FIELDS);
    return rig;
}

static inline void rig_close(const struct rig *rig)
{
    MUST(ibv_destroy_cq(rig->cq) == 0);
    MUST(ibv_dealloc_pd(rig->pd) == 0);
    MUST(ibv_close_device(rig->context) == 0);
}

static inline struct ibv_qp *rig_qp(const struct rig *rig, enum ibv_qp_type type, bool has_builder)
{
    struct ibv_qp_init_attr_ex attr = {
        .send_cq = rig->cq,
        .recv_cq = rig->cq,
        .cap = {.max_send_wr = MOCK_SEND_DEPTH, .max_send_sge = MOCK_SGES},
        .qp_type = type,
        .comp_mask = IBV_QP_INIT_ATTR_PD | (has_builder ? IBV_QP_INIT_ATTR_SEND_OPS_FLAGS : 0),
        .pd = rig->pd,
        .send_ops_flags = IBV_QP_EX_WITH_SEND};
    struct ibv_qp *qp = ibv_create_qp_ex(rig->context, &attr);
    MUST(qp);
    return qp;
}

/* `gid` may be NULL. */
static inline struct ibv_ah_attr rig_address(const char *gid, uint16_t lid)
{
    struct ibv_ah_attr address = {
        .grh.sgid_index = MOCK_IPV4_V2_INDEX, .dlid = lid, .is_global = gid != NULL, .port_num = 1};
    MUST(!gid || inet_pton(AF_INET6, gid, address.grh.dgid.raw) == 1);
    return address;
}

static inline void rig_move(struct ibv_qp *qp, enum ibv_qp_state state)
{
    struct ibv_qp_attr attr = {.qp_state = state, .port_num = 1};
    MUST(ibv_modify_qp(qp, &attr, IBV_QP_STATE | (state == IBV_QPS_INIT ? IBV_QP_PORT : 0)) == 0);
}

/* A UD QP ignores the peer. */
static inline void rig_start(struct ibv_qp *qp, struct ibv_ah_attr peer, uint32_t peer_qp_number)
{
    struct ibv_qp_attr attr = {
        .qp_state = IBV_QPS_RTR, .ah_attr = peer, .dest_qp_num = peer_qp_number};
    const int route = qp->qp_type == IBV_QPT_UD ? 0 : IBV_QP_AV | IBV_QP_DEST_QPN;
    rig_move(qp, IBV_QPS_INIT);
    MUST(ibv_modify_qp(qp, &attr, IBV_QP_STATE | route) == 0);
    rig_move(qp, IBV_QPS_RTS);
}

static inline struct ibv_qp *rig_ready_qp(const struct rig *rig, enum ibv_qp_type type,
                                          bool has_builder)
{
    struct ibv_qp *qp = rig_qp(rig, type, has_builder);
    rig_start(qp, rig_address("::ffff:10.77.1.9", 0), 99);
    return qp;
}

static inline void rig_post(struct ibv_qp *qp, enum ibv_wr_opcode opcode, uint32_t bytes)
{
    struct ibv_sge sge = {.length = bytes};
    struct ibv_send_wr wr = {.sg_list = &sge, .num_sge = 1, .opcode = opcode};
    struct ibv_send_wr *bad;
    MUST(ibv_post_send(qp, &wr, &bad) == 0);
}

static inline void rig_offer(struct ibv_cq *cq, const struct ibv_wc *wcs, int count)
{
    ((struct mock_cq *)cq)->pending = wcs;
    ((struct mock_cq *)cq)->pending_count = count;
}

static inline void rig_complete(struct ibv_cq *cq, struct ibv_wc wc)
{
    struct ibv_wc polled;
    rig_offer(cq, &wc, 1);
    MUST(ibv_poll_cq(cq, 1, &polled) == 1);
    rig_offer(cq, NULL, 0);
}

static inline struct ibv_wc rig_arrival(const struct ibv_qp *qp, uint32_t bytes)
{
    return (struct ibv_wc){.opcode = IBV_WC_RECV, .byte_len = bytes, .qp_num = qp->qp_num};
}

#endif
