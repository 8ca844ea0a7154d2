/* QPs and SRQs. */
#include "check/next.h"
#include "check/numbers.h"
#include "check/objects.h"
#include "check/report.h"
#include "check/requests.h"
#include "check/sizes.h"
#include "check/tables.h"

/* `asked` is what the program wanted, and `given` what the device made of it. */
static void begin_qp(struct av_qp_record *record, const struct ibv_qp *qp,
                     const struct ibv_qp_cap *asked, const struct ibv_qp_cap *given)
{
    record->type = qp->qp_type;
    av_object_set_number(&record->object, qp->qp_num);
    if (qp->qp_type != IBV_QPT_XRC_RECV) {
        record->sends = (struct av_queue){.cq = av_object_find(qp->send_cq, AV_CQ),
                                          .depth = given->max_send_wr,
                                          .most_sges = given->max_send_sge};
        record->has_unknown_sends = !record->sends.cq;
    }
    if (qp->qp_type != IBV_QPT_XRC_RECV && qp->qp_type != IBV_QPT_XRC_SEND) {
        record->srq = av_object_find(qp->srq, AV_SRQ);
        record->receives = (struct av_queue){.cq = av_object_find(qp->recv_cq, AV_CQ),
                                             .depth = given->max_recv_wr,
                                             .most_sges = given->max_recv_sge};
    }
    av_queue_begin(&record->sends, &record->object);
    av_queue_begin(&record->receives, &record->object);
    record->sends.asked = asked->max_send_wr;
    record->receives.asked = asked->max_recv_wr;
}

struct ibv_qp *ibv_create_qp(struct ibv_pd *pd, struct ibv_qp_init_attr *qp_init_attr)
{
    struct ibv_qp_init_attr *attr = qp_init_attr;
    if (AV_ANY_IS_STALE(__func__, pd, attr->send_cq, attr->recv_cq, attr->srq))
        return NULL;
    const struct ibv_qp_cap asked = attr->cap;
    av_creation_begin();
    struct ibv_qp *qp = AV_NEXT(ibv_create_qp)(pd, attr);
    struct av_qp_record *record = av_creation_end(__func__, AV_QP, qp);
    if (record) {
        record->signals_all = attr->sq_sig_all;
        begin_qp(record, qp, &asked, &attr->cap);
        av_leave();
    }
    return qp;
}

static struct ibv_qp *create_qp_ex(struct ibv_context *context, struct ibv_qp_init_attr_ex *attr)
{
    const char *call = "ibv_create_qp_ex";
    const uint32_t parts = attr->comp_mask;
    const struct verbs_context *next =
        av_calls_for(call, context, parts & IBV_QP_INIT_ATTR_PD ? attr->pd : NULL,
                     parts & IBV_QP_INIT_ATTR_XRCD ? attr->xrcd : NULL);
    if (!next || (attr->qp_type != IBV_QPT_XRC_RECV &&
                  AV_ANY_IS_STALE(call, attr->send_cq, attr->recv_cq, attr->srq)))
        return NULL;
    const struct ibv_qp_cap asked = attr->cap;
    av_creation_begin();
    struct ibv_qp *qp = next->create_qp_ex(context, attr);
    struct av_qp_record *record = av_creation_end(call, AV_QP, qp);
    if (record) {
        record->signals_all = attr->sq_sig_all;
        begin_qp(record, qp, &asked, &attr->cap);
        if ((parts & IBV_QP_INIT_ATTR_SEND_OPS_FLAGS) && qp->qp_type != IBV_QPT_XRC_RECV)
            av_wrap_builder(record, (struct ibv_qp_ex *)qp, attr->send_ops_flags);
        av_leave();
    }
    return qp;
}

static struct ibv_qp *open_qp(struct ibv_context *context, struct ibv_qp_open_attr *attr)
{
    static const struct ibv_qp_cap none;
    const struct verbs_context *next = av_calls_for("ibv_open_qp", context, attr->xrcd, NULL);
    if (!next)
        return NULL;
    av_creation_begin();
    struct ibv_qp *qp = next->open_qp(context, attr);
    struct av_qp_record *record = av_creation_end("ibv_open_qp", AV_QP, qp);
    if (record) {
        begin_qp(record, qp, &none, &none);
        av_leave();
    }
    return qp;
}

static void follow_state(struct av_qp_record *record, enum ibv_qp_state state)
{
    if (state == IBV_QPS_RESET)
        av_requests_drop_all(&record->object);
    else if (state == IBV_QPS_ERR)
        av_requests_fail(record);
    /* No sooner, since the CQ may yet be resized. */
    if (state == IBV_QPS_RTR)
        av_qp_check_sizes(record);
}

int ibv_modify_qp(struct ibv_qp *qp, struct ibv_qp_attr *attr, int attr_mask)
{
    if (AV_ANY_IS_STALE(__func__, qp))
        return EINVAL;
    const int error = AV_NEXT(ibv_modify_qp)(qp, attr, attr_mask);
    av_enter(__func__);
    struct av_qp_record *record = error ? NULL : av_object_find(qp, AV_QP);
    if (record && (attr_mask & IBV_QP_DEST_QPN))
        record->peer_number = attr->dest_qp_num;
    if (record && (attr_mask & IBV_QP_STATE))
        follow_state(record, attr->qp_state);
    av_leave();
    return error;
}

int ibv_query_qp(struct ibv_qp *qp, struct ibv_qp_attr *attr, int attr_mask,
                 struct ibv_qp_init_attr *init_attr)
{
    if (AV_ANY_IS_STALE(__func__, qp))
        return EINVAL;
    const int error = AV_NEXT(ibv_query_qp)(qp, attr, attr_mask, init_attr);
    av_enter(__func__);
    struct av_qp_record *record = error ? NULL : av_object_find(qp, AV_QP);
    if (record && (attr_mask & IBV_QP_STATE) && attr->qp_state == IBV_QPS_ERR)
        av_requests_fail(record);
    av_leave();
    return error;
}

int ibv_destroy_qp(struct ibv_qp *qp)
{
    return AV_DESTROY(__func__, qp, AV_NEXT(ibv_destroy_qp));
}

static struct ibv_srq *created_srq(const char *call, struct ibv_srq *srq, uint32_t asked,
                                   const struct ibv_srq_attr *given, const struct ibv_cq *cq)
{
    struct av_srq_record *record = av_creation_end(call, AV_SRQ, srq);
    if (record) {
        record->receives = (struct av_queue){
            .cq = av_object_find(cq, AV_CQ), .depth = given->max_wr, .most_sges = given->max_sge};
        av_queue_begin(&record->receives, &record->object);
        record->receives.asked = asked;
        av_srq_check_size(record);
        av_leave();
    }
    return srq;
}

struct ibv_srq *ibv_create_srq(struct ibv_pd *pd, struct ibv_srq_init_attr *srq_init_attr)
{
    if (AV_ANY_IS_STALE(__func__, pd))
        return NULL;
    const uint32_t asked = srq_init_attr->attr.max_wr;
    av_creation_begin();
    return created_srq(__func__, AV_NEXT(ibv_create_srq)(pd, srq_init_attr), asked,
                       &srq_init_attr->attr, NULL);
}

static struct ibv_srq *create_srq_ex(struct ibv_context *context, struct ibv_srq_init_attr_ex *attr)
{
    const char *call = "ibv_create_srq_ex";
    const uint32_t parts = attr->comp_mask;
    const bool is_basic = !(parts & IBV_SRQ_INIT_ATTR_TYPE) || attr->srq_type == IBV_SRQT_BASIC;
    const struct ibv_cq *cq = !is_basic && (parts & IBV_SRQ_INIT_ATTR_CQ) ? attr->cq : NULL;
    const struct verbs_context *next =
        av_calls_for(call, context, parts & IBV_SRQ_INIT_ATTR_PD ? attr->pd : NULL, cq);
    if (!next || AV_ANY_IS_STALE(call, parts & IBV_SRQ_INIT_ATTR_XRCD ? attr->xrcd : NULL))
        return NULL;
    const uint32_t asked = attr->attr.max_wr;
    av_creation_begin();
    return created_srq(call, next->create_srq_ex(context, attr), asked, &attr->attr, cq);
}

int ibv_modify_srq(struct ibv_srq *srq, struct ibv_srq_attr *srq_attr, int srq_attr_mask)
{
    if (AV_ANY_IS_STALE(__func__, srq))
        return EINVAL;
    const int error = AV_NEXT(ibv_modify_srq)(srq, srq_attr, srq_attr_mask);
    av_enter(__func__);
    struct av_srq_record *record = error ? NULL : av_object_find(srq, AV_SRQ);
    if (record && (srq_attr_mask & IBV_SRQ_MAX_WR))
        record->receives.asked = record->receives.depth = srq_attr->max_wr;
    av_leave();
    return error;
}

static int get_srq_num(struct ibv_srq *srq, uint32_t *number)
{
    const struct verbs_context *next = av_calls_for("ibv_get_srq_num", srq->context, srq, NULL);
    return next ? next->get_srq_num(srq, number) : EINVAL;
}

int ibv_destroy_srq(struct ibv_srq *srq)
{
    return AV_DESTROY(__func__, srq, AV_NEXT(ibv_destroy_srq));
}

void av_wrap_queue_calls(struct ibv_context *context, struct verbs_context *next)
{
    AV_WRAP_EXTENDED_OP(create_qp_ex);
    AV_WRAP_EXTENDED_OP(open_qp);
    AV_WRAP_EXTENDED_OP(create_srq_ex);
    AV_WRAP_EXTENDED_OP(get_srq_num);
}
