/* Shared receive queues. */
#include "core/explain.h"
#include "core/xrc.h"
#include "verbs/operations.h"
#include "verbs/owner.h"
#include "verbs/refusal.h"
#include "verbs/tracing.h"

struct ibv_srq *ibv_create_srq(struct ibv_pd *pd, struct ibv_srq_init_attr *srq_init_attr)
{
    if (av_is_real(pd->context))
        return AV_SYSTEM(ibv_create_srq, pd, srq_init_attr);
    if (av_inject_refuses(AV_CALL_CREATE_SRQ))
        return NULL;
    struct av_srq *srq;
    const int error =
        av_srq_create(av_pd_of(pd), &srq_init_attr->attr, srq_init_attr->srq_context, &srq);
    return error ? av_refuse_with_null(-error) : &srq->verbs;
}

int ibv_modify_srq(struct ibv_srq *srq, struct ibv_srq_attr *srq_attr, int srq_attr_mask)
{
    if (av_is_real(srq->context))
        return AV_SYSTEM(ibv_modify_srq, srq, srq_attr, srq_attr_mask);
    if (av_inject_refuses(AV_CALL_MODIFY_SRQ))
        return errno;
    return av_result_as_errno(av_srq_modify(av_srq_of(srq), srq_attr, (unsigned)srq_attr_mask));
}

int ibv_query_srq(struct ibv_srq *srq, struct ibv_srq_attr *srq_attr)
{
    if (av_is_real(srq->context))
        return AV_SYSTEM(ibv_query_srq, srq, srq_attr);
    if (av_inject_refuses(AV_CALL_QUERY_SRQ))
        return errno;
    av_srq_query(av_srq_of(srq), srq_attr);
    return 0;
}

int ibv_destroy_srq(struct ibv_srq *srq)
{
    if (av_is_real(srq->context))
        return AV_SYSTEM(ibv_destroy_srq, srq);
    if (av_inject_refuses(AV_CALL_DESTROY_SRQ))
        return errno;
    return av_result_as_errno(av_srq_destroy(av_srq_of(srq)));
}

static int check_extended(const struct ibv_context *context,
                          const struct ibv_srq_init_attr_ex *attr, enum ibv_srq_type type)
{
    const uint32_t for_xrc = IBV_SRQ_INIT_ATTR_XRCD | IBV_SRQ_INIT_ATTR_CQ;
    if (attr->comp_mask >= IBV_SRQ_INIT_ATTR_RESERVED || type == IBV_SRQT_TM)
        return AV_BECAUSE(EOPNOTSUPP,
                          "this device has no tag matching, and knows no later bit of comp_mask");
    if (!(attr->comp_mask & IBV_SRQ_INIT_ATTR_PD) || !attr->pd || attr->pd->context != context)
        return AV_BECAUSE(EINVAL, "pd is not in comp_mask, or is NULL or another context's");
    if (type == IBV_SRQT_BASIC)
        return 0;
    if (type != IBV_SRQT_XRC)
        return AV_BECAUSE(EINVAL, "srq_type is %d, which is no type of SRQ", (int)type);
    const bool is_whole = (attr->comp_mask & for_xrc) == for_xrc && attr->xrcd && attr->cq;
    if (is_whole && attr->xrcd->context == context && attr->cq->context == context)
        return 0;
    return AV_BECAUSE(EINVAL,
                      "an XRC SRQ needs an xrcd and a cq of this context, both in comp_mask");
}

static struct ibv_srq *create_srq_ex(struct ibv_context *context, struct ibv_srq_init_attr_ex *attr)
{
    if (av_inject_refuses(AV_CALL_CREATE_SRQ))
        return NULL;
    const enum ibv_srq_type type =
        attr->comp_mask & IBV_SRQ_INIT_ATTR_TYPE ? attr->srq_type : IBV_SRQT_BASIC;
    struct av_srq *srq;
    int error = check_extended(context, attr, type);
    if (!error)
        error = av_srq_create(av_pd_of(attr->pd), &attr->attr, attr->srq_context, &srq);
    if (!error && type == IBV_SRQT_XRC) {
        error = av_xrc_offer_srq(srq, av_xrcd_of(attr->xrcd), av_cq_of(attr->cq));
        if (error)
            (void)av_srq_destroy(srq);
    }
    return error ? av_refuse_with_null(-error) : &srq->verbs;
}

static int get_srq_num(struct ibv_srq *srq, uint32_t *number)
{
    const struct av_qp *anchor = av_srq_of(srq)->anchor;
    if (!anchor)
        return av_refuse_with_errno(AV_WHY(EOPNOTSUPP, "only an XRC SRQ has a number"));
    *number = anchor->number;
    return 0;
}

static int post(struct av_srq *srq, struct ibv_recv_wr **wr)
{
    const int error = av_srq_post(srq, wr);
    if (error) {
        av_explain_post_shared(srq, *wr, -error);
        av_log_refusal("ibv_post_srq_recv", -error);
    }
    return error;
}

static int post_srq_recv(struct ibv_srq *srq, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad_wr)
{
    const int error = av_inject_refuses(AV_CALL_POST_SRQ_RECV) ? -errno : post(av_srq_of(srq), &wr);
    if (error && bad_wr)
        *bad_wr = wr;
    return -error;
}

static int post_srq_recv_traced(struct ibv_srq *srq, struct ibv_recv_wr *wr,
                                struct ibv_recv_wr **bad_wr)
{
    av_trace_receives(NULL, wr);
    return post_srq_recv(srq, wr, bad_wr);
}

void av_offer_srqs(struct verbs_context *context)
{
    context->create_srq_ex = create_srq_ex;
    context->get_srq_num = get_srq_num;
    context->context.ops.post_srq_recv =
        av_logs(AV_LOG_DEBUG) ? post_srq_recv_traced : post_srq_recv;
}
