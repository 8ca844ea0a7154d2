/* Queue pairs. */
#include "core/qp.h"
#include "core/lane.h"
#include "verbs/refusal.h"

struct ibv_qp *ibv_create_qp(struct ibv_pd *pd, struct ibv_qp_init_attr *qp_init_attr)
{
    struct av_qp *qp;
    const int error = av_qp_create(av_pd_of(pd), qp_init_attr, &qp);
    if (error)
        return av_refuse_with_null(-error);
    qp_init_attr->cap = qp->attr.cap;
    return &qp->verbs;
}

int ibv_destroy_qp(struct ibv_qp *qp)
{
    av_qp_destroy(av_qp_of(qp));
    return 0;
}

int ibv_modify_qp(struct ibv_qp *qp, struct ibv_qp_attr *attr, int attr_mask)
{
    return av_result_as_errno(av_qp_change(av_qp_of(qp), attr, (unsigned)attr_mask));
}

int ibv_query_qp(struct ibv_qp *qp, struct ibv_qp_attr *attr, int attr_mask,
                 struct ibv_qp_init_attr *init_attr)
{
    struct av_qp *ours = av_qp_of(qp);
    av_lock(&ours->lane->lock);
    av_qp_query(ours, attr, init_attr);
    if (attr_mask & IBV_QP_STATE)
        qp->state = attr->qp_state;
    av_unlock(&ours->lane->lock);
    if (attr_mask & IBV_QP_RATE_LIMIT)
        attr->rate_limit = 0;
    return 0;
}

/* Only a message's last word is sure to come last. */
int ibv_query_qp_data_in_order(struct ibv_qp *qp, enum ibv_wr_opcode op, uint32_t flags)
{
    (void)qp;
    (void)op;
    (void)flags;
    return 0;
}
