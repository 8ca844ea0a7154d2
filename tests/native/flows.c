/* Leaves flows of each kind on the mock's devices, for mock.sh to find in the report. */
#include "rig.h"

enum {
    HEADER = sizeof(struct ibv_grh),
    LONG_LIST = 100,
};

static void send_datagram(struct ibv_qp *qp, struct ibv_ah *ah, uint32_t number, uint32_t bytes)
{
    struct ibv_qp_ex *builder = ibv_qp_to_qp_ex(qp);
    ibv_wr_start(builder);
    ibv_wr_send(builder);
    ibv_wr_set_ud_addr(builder, ah, number, 0);
    ibv_wr_set_sge(builder, 0, 0, bytes);
    MUST(ibv_wr_complete(builder) == 0);
}

/* Of one byte each, to QP 30; or by turns to that and QP 31, which is more changes than a post
 * tells apart. */
static void send_list(struct ibv_qp *qp, struct ibv_ah *ah, bool takes_turns)
{
    struct ibv_sge sge = {.length = 1};
    struct ibv_send_wr wrs[LONG_LIST];
    struct ibv_send_wr *bad;
    for (int i = 0; i < LONG_LIST; i++)
        wrs[i] = (struct ibv_send_wr){.next = i + 1 < LONG_LIST ? &wrs[i + 1] : NULL,
                                      .sg_list = &sge,
                                      .num_sge = 1,
                                      .opcode = IBV_WR_SEND,
                                      .wr.ud = {ah, 30 + (takes_turns ? i % 2 : 0)}};
    MUST(ibv_post_send(qp, wrs, &bad) == 0);
}

static struct ibv_wc datagram_from(const struct ibv_qp *qp, uint16_t lid, uint32_t number)
{
    struct ibv_wc wc = rig_arrival(qp, HEADER + 6);
    wc.slid = lid;
    wc.src_qp = number;
    return wc;
}

static void on_roce(const struct rig *rig)
{
    struct ibv_qp *qp = rig_qp(rig, IBV_QPT_RC, false);
    rig_start(qp, rig_address("::ffff:10.77.1.9", 5), 40);
    rig_post(qp, IBV_WR_SEND, 1);
    rig_post(qp, IBV_WR_RDMA_WRITE_WITH_IMM, 20);
    rig_post(qp, IBV_WR_RDMA_WRITE, 300);
    rig_post(qp, IBV_WR_ATOMIC_FETCH_AND_ADD, 8);
    rig_post(qp, IBV_WR_RDMA_READ, 4000);
    rig_post(qp, IBV_WR_LOCAL_INV, 0);
    rig_complete(rig->cq, rig_arrival(qp, 50));
    rig_complete(rig->cq, (struct ibv_wc){.status = IBV_WC_RETRY_EXC_ERR, .qp_num = qp->qp_num});
    MUST(ibv_destroy_qp(qp) == 0);

    struct ibv_ah_attr address = rig_address("::ffff:10.77.1.8", 0);
    struct ibv_ah *ah = ibv_create_ah(rig->pd, &address);
    qp = rig_ready_qp(rig, IBV_QPT_UD, true);
    send_datagram(qp, ah, 30, 9);
    rig_complete(rig->cq, datagram_from(qp, 1234, 32));
    MUST(ibv_destroy_qp(qp) == 0 && ibv_destroy_ah(ah) == 0);
}

/* Returns a QP that is left over. */
static struct ibv_qp *on_infiniband(const struct rig *rig)
{
    struct ibv_qp *left = rig_qp(rig, IBV_QPT_UC, false);
    rig_start(left, rig_address(NULL, 5), 41);
    rig_post(left, IBV_WR_SEND, 11);
    rig_move(left, IBV_QPS_RESET);
    rig_start(left, rig_address(NULL, 6), 42);
    rig_post(left, IBV_WR_SEND, 12);
    left->state = IBV_QPS_SQE;
    MUST(ibv_query_qp(left, &(struct ibv_qp_attr){0}, IBV_QP_STATE,
                      &(struct ibv_qp_init_attr){0}) == 0);

    struct ibv_qp *qp = rig_ready_qp(rig, IBV_QPT_UD, false);
    struct ibv_wc wc = datagram_from(qp, 7, 30);
    rig_complete(rig->cq, wc);
    struct ibv_ah *ah = ibv_create_ah_from_wc(rig->pd, &wc, NULL, 1);
    send_list(qp, ah, false);
    send_list(qp, ah, true);
    MUST(ibv_destroy_qp(qp) == 0 && ibv_destroy_ah(ah) == 0);
    return left;
}

int main(void)
{
    const struct rig roce = rig_open(RIG_ROCE);
    const struct rig infiniband = rig_open(RIG_INFINIBAND);
    struct ibv_qp *left = on_infiniband(&infiniband);
    on_roce(&roce);
    rig_close(&roce);
    rig_close(&infiniband);
    free(left);
    return 0;
}
