/* Leaves events of each kind on the mock's devices, for command.sh to find in the trace. */
#include "../native/rig.h"

#include <unistd.h>

static struct ibv_wc completion_of(const struct ibv_qp *qp, enum ibv_wc_opcode opcode)
{
    return (struct ibv_wc){.opcode = opcode, .qp_num = qp->qp_num};
}

static void post_a_list_whose_end_is_refused(struct ibv_qp *qp)
{
    struct ibv_sge sge = {.length = 5};
    struct ibv_send_wr last = {.sg_list = &sge, .num_sge = 1, .opcode = IBV_WR_SEND};
    struct ibv_send_wr first = last;
    struct ibv_send_wr *bad;
    first.next = &last;
    first.send_flags = IBV_SEND_SIGNALED;
    ((struct mock_qp *)qp)->refuses = &last;
    MUST(ibv_post_send(qp, &first, &bad) == ENOMEM);
    ((struct mock_qp *)qp)->refuses = NULL;
}

static void build_requests(struct ibv_qp_ex *qp)
{
    ibv_wr_start(qp);
    ibv_wr_send(qp);
    ibv_wr_abort(qp);
    ibv_wr_start(qp);
    qp->wr_flags = 0;
    ibv_wr_rdma_write(qp, 0, 0);
    ibv_wr_set_sge(qp, 0, 0, 8);
    qp->wr_flags = IBV_SEND_SIGNALED;
    ibv_wr_local_inv(qp, 0);
    ibv_wr_atomic_fetch_add(qp, 0, 0, 1);
    ibv_wr_set_sge(qp, 0, 0, 8);
    MUST(ibv_wr_complete(qp) == 0);
}

/* The program asks for no field of a completion. */
static void poll_extended(const struct rig *rig, struct ibv_wc wc)
{
    struct ibv_cq *cq = rig_cq(rig->context, 0);
    rig_offer(cq, &wc, 1);
    MUST(ibv_start_poll((struct ibv_cq_ex *)cq, &(struct ibv_poll_cq_attr){0}) == 0);
    ibv_end_poll((struct ibv_cq_ex *)cq);
    MUST(ibv_destroy_cq(cq) == 0);
}

static void use_connection(const struct rig *rig)
{
    struct ibv_qp *qp = rig_qp(rig, IBV_QPT_RC, true);
    rig_complete(rig->cq, rig_arrival(qp, 1)); /* not declared */
    rig_start(qp, rig_address(NULL, 5), 40);
    post_a_list_whose_end_is_refused(qp);
    rig_post(qp, IBV_WR_LOCAL_INV, 0);
    rig_post(qp, IBV_WR_RDMA_READ, 4000);
    build_requests(ibv_qp_to_qp_ex(qp));
    rig_complete(rig->cq, completion_of(qp, IBV_WC_SEND));
    rig_complete(rig->cq, completion_of(qp, IBV_WC_LOCAL_INV));
    poll_extended(rig, completion_of(qp, IBV_WC_FETCH_ADD));
    poll_extended(rig, rig_arrival(qp, 50));
    rig_complete(rig->cq, (struct ibv_wc){.status = IBV_WC_RETRY_EXC_ERR, .qp_num = qp->qp_num});
    MUST(ibv_destroy_qp(qp) == 0);
}

static void use_xrc(const struct rig *rig)
{
    struct ibv_srq_init_attr_ex attr = {.comp_mask = IBV_SRQ_INIT_ATTR_TYPE,
                                        .srq_type = IBV_SRQT_XRC};
    struct ibv_srq *early = ibv_create_srq_ex(rig->context, &attr);
    struct ibv_qp *receiver = rig_qp(rig, IBV_QPT_XRC_RECV, false);
    struct ibv_qp *sender = rig_qp(rig, IBV_QPT_XRC_SEND, false);
    rig_start(receiver, rig_address(NULL, 5), 41);
    struct ibv_srq *late = ibv_create_srq_ex(rig->context, &attr);
    rig_complete(rig->cq, rig_arrival(receiver, 60));
    rig_start(sender, rig_address(NULL, 5), 42);
    struct ibv_send_wr wr = {.opcode = IBV_WR_SEND, .qp_type.xrc.remote_srqn = 43};
    struct ibv_send_wr *bad;
    MUST(ibv_post_send(sender, &wr, &bad) == 0);
    MUST(ibv_destroy_qp(sender) == 0 && ibv_destroy_qp(receiver) == 0);
    free(early);
    free(late);
}

static void use_datagrams(const struct rig *rig)
{
    struct ibv_ah_attr address = rig_address("::ffff:0.0.0.8", 3);
    struct ibv_qp *qp = rig_ready_qp(rig, IBV_QPT_UD, false);
    struct ibv_ah *ah = ibv_create_ah(rig->pd, &address);
    struct ibv_send_wr wr = {
        .opcode = IBV_WR_SEND, .send_flags = IBV_SEND_SIGNALED, .wr.ud = {ah, 30}};
    struct ibv_send_wr *bad;
    MUST(ibv_post_send(qp, &wr, &bad) == 0 && ibv_post_send(qp, &wr, &bad) == 0);
    rig_complete(rig->cq, completion_of(qp, IBV_WC_SEND));
    struct ibv_wc wc = rig_arrival(qp, sizeof(struct ibv_grh) + 6);
    wc.slid = 1234; /* undefined on RoCE */
    wc.src_qp = 31;
    rig_complete(rig->cq, wc);
    MUST(ibv_destroy_qp(qp) == 0 && ibv_destroy_ah(ah) == 0);
}

int main(void)
{
    const struct rig roce = rig_open(RIG_ROCE);
    const struct rig infiniband = rig_open(RIG_INFINIBAND);
    use_connection(&infiniband);
    MUST(chdir("/") == 0);
    for (int fd = STDERR_FILENO + 1; fd < 1024; fd++)
        close(fd);
    use_xrc(&infiniband);
    use_datagrams(&roce);
    rig_close(&roce);
    rig_close(&infiniband);
    return 0;
}
