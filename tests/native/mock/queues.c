/* The mock's CQs and QPs. Posts go nowhere, and polls give what a test has put there. */
#include "adapter.h"

#include <stdlib.h>
#include <string.h>

extern struct mock_record mock_record;

static void *refuse(int error)
{
    errno = error;
    return NULL;
}

static const struct ibv_wc *take(struct mock_cq *cq)
{
    if (cq->pending_count == 0)
        return NULL;
    if (cq->repeats)
        return cq->pending;
    cq->pending_count--;
    return cq->pending++;
}

static int poll_cq(struct ibv_cq *cq, int count, struct ibv_wc *completions)
{
    int taken = 0;
    for (const struct ibv_wc *wc; taken < count && (wc = take((struct mock_cq *)cq));)
        completions[taken++] = *wc;
    return taken;
}

static int req_notify_cq(struct ibv_cq *cq, int solicited_only)
{
    (void)solicited_only;
    return cq->channel ? 0 : EINVAL;
}

static int next_poll(struct ibv_cq_ex *verbs)
{
    struct mock_cq *cq = (struct mock_cq *)verbs;
    cq->current = take(cq);
    if (!cq->current)
        return ENOENT;
    verbs->status = cq->current->status;
    verbs->wr_id = cq->current->wr_id;
    return 0;
}

static int start_poll(struct ibv_cq_ex *cq, struct ibv_poll_cq_attr *attr)
{
    (void)attr;
    return next_poll(cq);
}

static void end_poll(struct ibv_cq_ex *cq)
{
    ((struct mock_cq *)cq)->current = NULL;
}

#define READER(type, field)                            \
    static type read_##field(struct ibv_cq_ex *cq)     \
    {                                                  \
        return ((struct mock_cq *)cq)->current->field; \
    }
READER(enum ibv_wc_opcode, opcode)
READER(uint32_t, byte_len)
READER(uint32_t, qp_num)
READER(uint32_t, src_qp)
READER(uint32_t, slid)

/* A field that was not asked for has no reader. */
static struct ibv_cq_ex *create_cq_ex(struct ibv_context *context, struct ibv_cq_init_attr_ex *attr)
{
    if (attr->cqe > MOCK_CQ_ENTRIES)
        return refuse(EINVAL);
    struct mock_cq *cq = calloc(1, sizeof *cq);
    cq->verbs = (struct ibv_cq_ex){
        .context = context,
        .channel = attr->channel,
        .cq_context = attr->cq_context,
        .cqe = (int)attr->cqe,
        .start_poll = start_poll,
        .next_poll = next_poll,
        .end_poll = end_poll,
        .read_opcode = read_opcode,
        .read_byte_len = attr->wc_flags & IBV_WC_EX_WITH_BYTE_LEN ? read_byte_len : NULL,
        .read_qp_num = attr->wc_flags & IBV_WC_EX_WITH_QP_NUM ? read_qp_num : NULL,
        .read_src_qp = attr->wc_flags & IBV_WC_EX_WITH_SRC_QP ? read_src_qp : NULL,
        .read_slid = attr->wc_flags & IBV_WC_EX_WITH_SLID ? read_slid : NULL,
    };
    return &cq->verbs;
}

struct ibv_cq *ibv_create_cq(struct ibv_context *context, int cqe, void *cq_context,
                             struct ibv_comp_channel *channel, int comp_vector)
{
    (void)comp_vector;
    struct ibv_cq_init_attr_ex attr = {.cqe = cqe, .cq_context = cq_context, .channel = channel};
    return ibv_cq_ex_to_cq(create_cq_ex(context, &attr));
}

int ibv_destroy_cq(struct ibv_cq *cq)
{
    free(cq);
    return 0;
}

static int post_send(struct ibv_qp *verbs, struct ibv_send_wr *wr, struct ibv_send_wr **bad)
{
    const struct mock_qp *qp = (struct mock_qp *)verbs;
    for (struct ibv_send_wr *next; wr; wr = next) {
        next = wr->next;
        if (wr == qp->refuses || wr->num_sge < 0 || wr->num_sge > MOCK_SGES) {
            *bad = wr;
            return errno = ENOMEM;
        }
        if (wr->send_flags & IBV_SEND_SIGNALED)
            mock_record.signalled_sends++;
        if (qp->spoils_requests)
            memset(wr, 0xff, sizeof *wr);
    }
    return 0;
}

#pragma GCC diagnostic ignored "-Wunused-parameter"
/* NOLINTBEGIN(misc-unused-parameters) */
#define COUNTED(name, ...)                                \
    static void name(struct ibv_qp_ex *qp, ##__VA_ARGS__) \
    {                                                     \
        ((struct mock_qp *)qp)->builder_calls++;          \
    }
COUNTED(wr_plain)
COUNTED(wr_with_word, uint32_t word)
COUNTED(wr_rdma, uint32_t rkey, uint64_t address)
COUNTED(wr_rdma_write_imm, uint32_t rkey, uint64_t address, __be32 immediate)
COUNTED(wr_atomic_fetch_add, uint32_t rkey, uint64_t address, uint64_t addend)
COUNTED(wr_set_ud_addr, struct ibv_ah *ah, uint32_t number, uint32_t qkey)
COUNTED(wr_set_sge, uint32_t lkey, uint64_t address, uint32_t length)
COUNTED(wr_set_sge_list, size_t count, const struct ibv_sge *sges)
COUNTED(wr_set_inline_data, void *address, size_t length)
COUNTED(wr_set_inline_data_list, size_t count, const struct ibv_data_buf *parts)

static int complete_when_ready(struct ibv_qp_ex *qp)
{
    return 0;
}

static int complete_too_early(struct ibv_qp_ex *qp)
{
    return EINVAL;
}
/* NOLINTEND(misc-unused-parameters) */

/* A provider may change its entries with the state. */
void mock_follow_state(struct ibv_qp *qp)
{
    struct ibv_qp_ex *extended = (struct ibv_qp_ex *)qp;
    if (extended->wr_complete)
        extended->wr_complete = qp->state == IBV_QPS_RTS ? complete_when_ready : complete_too_early;
}

struct ibv_qp *ibv_create_qp(struct ibv_pd *pd, struct ibv_qp_init_attr *qp_init_attr)
{
    static _Atomic uint32_t made[2];
    const struct ibv_qp_cap *cap = &qp_init_attr->cap;
    if (cap->max_send_wr > MOCK_SEND_DEPTH || cap->max_recv_wr > MOCK_STATED_DEPTH)
        return refuse(EINVAL);
    struct mock_qp *qp = calloc(1, sizeof *qp);
    const bool is_infiniband = strcmp(pd->context->device->name, "ib0") == 0;
    qp->verbs.qp_base = (struct ibv_qp){.context = pd->context,
                                        .pd = pd,
                                        .send_cq = qp_init_attr->send_cq,
                                        .recv_cq = qp_init_attr->recv_cq,
                                        .qp_num = MOCK_FIRST_QP + made[is_infiniband]++,
                                        .qp_type = qp_init_attr->qp_type};
    return &qp->verbs.qp_base;
}

/* Its ibv_create_qp is anyverbs' own, as a provider's would be. */
static struct ibv_qp *create_qp_ex(struct ibv_context *context, struct ibv_qp_init_attr_ex *attr)
{
    (void)context;
    struct ibv_qp *base = ibv_create_qp(attr->pd, (struct ibv_qp_init_attr *)attr);
    struct ibv_qp_ex *qp = (struct ibv_qp_ex *)base;
    if (!qp || !(attr->comp_mask & IBV_QP_INIT_ATTR_SEND_OPS_FLAGS))
        return base;
    qp->wr_start = qp->wr_abort = qp->wr_send = wr_plain;
    qp->wr_complete = complete_too_early;
    qp->wr_send_imm = qp->wr_local_inv = wr_with_word;
    qp->wr_rdma_read = qp->wr_rdma_write = wr_rdma;
    qp->wr_rdma_write_imm = wr_rdma_write_imm;
    qp->wr_atomic_fetch_add = wr_atomic_fetch_add;
    qp->wr_set_ud_addr = wr_set_ud_addr;
    qp->wr_set_sge = wr_set_sge;
    qp->wr_set_sge_list = wr_set_sge_list;
    qp->wr_set_inline_data = wr_set_inline_data;
    qp->wr_set_inline_data_list = wr_set_inline_data_list;
    return base;
}

struct ibv_qp_ex *ibv_qp_to_qp_ex(struct ibv_qp *qp)
{
    struct ibv_qp_ex *extended = (struct ibv_qp_ex *)qp;
    return extended->wr_start ? extended : NULL;
}

int ibv_destroy_qp(struct ibv_qp *qp)
{
    if (((struct mock_qp *)qp)->is_busy)
        return errno = EBUSY;
    free(qp);
    return 0;
}

/* The caller frees it. */
static struct ibv_srq *create_srq_ex(struct ibv_context *context, struct ibv_srq_init_attr_ex *attr)
{
    static _Atomic uint32_t made;
    struct ibv_srq *srq = calloc(1, sizeof *srq);
    *srq = (struct ibv_srq){.context = context, .pd = attr->pd, .handle = MOCK_FIRST_SRQ + made++};
    return srq;
}

static int get_srq_num(struct ibv_srq *srq, uint32_t *number)
{
    *number = srq->handle;
    return 0;
}

void mock_offer_queues(struct verbs_context *context)
{
    context->context.ops.post_send = post_send;
    context->context.ops.poll_cq = poll_cq;
    context->context.ops.req_notify_cq = req_notify_cq;
    context->create_cq_ex = create_cq_ex;
    context->create_qp_ex = create_qp_ex;
    context->create_srq_ex = create_srq_ex;
    context->get_srq_num = get_srq_num;
}
