/* Queue pairs. */
#include "backend_rdma/watch.h"
#include "core/names.h"
#include "core/xrc.h"
#include "verbs/builder.h"
#include "verbs/operations.h"
#include "verbs/owner.h"
#include "verbs/refusal.h"

struct ibv_qp *ibv_create_qp(struct ibv_pd *pd, struct ibv_qp_init_attr *qp_init_attr)
{
    if (av_is_real(pd->context))
        return av_real_create_qp(pd, qp_init_attr);
    if (av_inject_refuses(AV_CALL_CREATE_QP))
        return NULL;
    if (qp_init_attr->qp_type == IBV_QPT_XRC_RECV)
        return av_refuse_with_null(
            AV_WHY(EINVAL, "an XRC_RECV QP needs an XRC domain: use ibv_create_qp_ex"));
    struct av_qp *qp;
    const int error = av_qp_create(av_pd_of(pd), qp_init_attr, &qp);
    if (error)
        return av_refuse_with_null(-error);
    qp_init_attr->cap = qp->attr.cap;
    return &qp->verbs;
}

/* qperf's server has librdmacm destroy the QP of its listener, which has none. */
int ibv_destroy_qp(struct ibv_qp *qp)
{
    if (qp && av_is_real(qp->context))
        return av_real_destroy_qp(qp);
    if (av_inject_refuses(AV_CALL_DESTROY_QP))
        return errno;
    return av_result_as_errno(qp ? av_qp_destroy(av_qp_of(qp))
                                 : AV_BECAUSE(EINVAL, "the QP is NULL"));
}

int ibv_modify_qp(struct ibv_qp *qp, struct ibv_qp_attr *attr, int attr_mask)
{
    if (av_is_real(qp->context))
        return av_real_modify_qp(qp, attr, attr_mask);
    if (av_inject_refuses(AV_CALL_MODIFY_QP))
        return errno;
    const bool goes_down = (attr_mask & IBV_QP_STATE) &&
                           (attr->qp_state == IBV_QPS_ERR || attr->qp_state == IBV_QPS_RESET);
    if (!goes_down && av_inject_has_killed_device())
        return av_refuse_with_errno(AV_WHY(EIO, "a fatal error of the device was injected"));
    return av_result_as_errno(av_qp_change(av_qp_of(qp), attr, (unsigned)attr_mask));
}

int ibv_query_qp(struct ibv_qp *qp, struct ibv_qp_attr *attr, int attr_mask,
                 struct ibv_qp_init_attr *init_attr)
{
    if (av_is_real(qp->context))
        return av_real_query_qp(qp, attr, attr_mask, init_attr);
    if (av_inject_refuses(AV_CALL_QUERY_QP))
        return errno;
    av_qp_look(av_qp_of(qp), attr, init_attr);
    if (attr_mask & IBV_QP_STATE)
        __atomic_store_n(&qp->state, attr->qp_state, __ATOMIC_RELAXED);
    if (attr_mask & IBV_QP_RATE_LIMIT)
        attr->rate_limit = 0;
    return 0;
}

/* Only a message's last word is sure to come last. */
int ibv_query_qp_data_in_order(struct ibv_qp *qp, enum ibv_wr_opcode op, uint32_t flags)
{
    if (av_is_real(qp->context))
        return AV_SYSTEM(ibv_query_qp_data_in_order, qp, op, flags);
    return 0;
}

static struct ibv_qp *open_target(struct ibv_context *context, struct ibv_xrcd *xrcd,
                                  uint32_t number, void *user)
{
    if (av_inject_refuses(number ? AV_CALL_OPEN_QP : AV_CALL_CREATE_QP))
        return NULL;
    const char *call = number ? "ibv_open_qp" : "ibv_create_qp_ex";
    if (!xrcd || xrcd->context != context)
        return av_refuse_call_with_null(
            call, AV_WHY(EINVAL, "xrcd is not given, or is another context's"));
    struct av_qp *handle;
    const int error = av_xrc_open_target(av_xrcd_of(xrcd), number, user, &handle);
    return error ? av_refuse_call_with_null(call, -error) : &handle->verbs;
}

static struct ibv_qp *open_qp(struct ibv_context *context, struct ibv_qp_open_attr *attr)
{
    const uint32_t needed = IBV_QP_OPEN_ATTR_NUM | IBV_QP_OPEN_ATTR_XRCD | IBV_QP_OPEN_ATTR_TYPE;
    if (attr->comp_mask >= IBV_QP_OPEN_ATTR_RESERVED)
        return av_refuse_with_null(
            AV_WHY(EOPNOTSUPP, "comp_mask is %#x, with unknown bits", attr->comp_mask));
    if ((attr->comp_mask & needed) != needed || attr->qp_type != IBV_QPT_XRC_RECV ||
        attr->qp_num == 0)
        return av_refuse_with_null(AV_WHY(
            EINVAL, "it needs an xrcd, a qp_num, the type XRC_RECV, and all three in comp_mask"));
    return open_target(context, attr->xrcd, attr->qp_num,
                       attr->comp_mask & IBV_QP_OPEN_ATTR_CONTEXT ? attr->qp_context : NULL);
}

static struct ibv_qp *create_qp_ex(struct ibv_context *context, struct ibv_qp_init_attr_ex *attr)
{
    const uint32_t parts = attr->comp_mask;
    const uint32_t known = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_XRCD |
                           IBV_QP_INIT_ATTR_CREATE_FLAGS | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS;
    const uint32_t flags = parts & IBV_QP_INIT_ATTR_CREATE_FLAGS ? attr->create_flags : 0;
    const bool has_builder = parts & IBV_QP_INIT_ATTR_SEND_OPS_FLAGS;
    if (parts & ~known)
        return av_refuse_with_null(
            AV_WHY(EOPNOTSUPP, "this device lacks the bits %#x of comp_mask", parts & ~known));
    if (flags & ~(uint32_t)IBV_QP_CREATE_BLOCK_SELF_MCAST_LB)
        return av_refuse_with_null(AV_WHY(
            EOPNOTSUPP, "create_flags is %#x, and may have only IBV_QP_CREATE_BLOCK_SELF_MCAST_LB",
            flags));
    if (has_builder && !av_builder_serves(attr->qp_type, attr->send_ops_flags))
        return av_refuse_with_null(
            AV_WHY(EOPNOTSUPP, "send_ops_flags is %#" PRIx64 ", which is more than %s has",
                   attr->send_ops_flags, av_qp_type_name(attr->qp_type)));
    if (attr->qp_type == IBV_QPT_XRC_RECV) {
        struct ibv_qp *handle = open_target(
            context, parts & IBV_QP_INIT_ATTR_XRCD ? attr->xrcd : NULL, 0, attr->qp_context);
        /* It has no use for one, but librdmacm reads its domain back from here. */
        if (handle && (parts & IBV_QP_INIT_ATTR_PD))
            handle->pd = attr->pd;
        return handle;
    }
    if (!(parts & IBV_QP_INIT_ATTR_PD) || !attr->pd || attr->pd->context != context)
        return av_refuse_with_null(
            AV_WHY(EINVAL, "pd is not in comp_mask, or is NULL or another context's"));

    struct ibv_qp_init_attr init = {attr->qp_context, attr->send_cq, attr->recv_cq,   attr->srq,
                                    attr->cap,        attr->qp_type, attr->sq_sig_all};
    struct ibv_qp *qp = ibv_create_qp(attr->pd, &init);
    if (!qp)
        return NULL;
    if (has_builder && av_builder_attach(av_qp_of(qp)) != 0) {
        (void)av_qp_destroy(av_qp_of(qp));
        return av_refuse_with_null(ENOMEM);
    }
    av_qp_of(qp)->ignores_own_multicast = flags & IBV_QP_CREATE_BLOCK_SELF_MCAST_LB;
    attr->cap = init.cap;
    return qp;
}

struct ibv_qp_ex *ibv_qp_to_qp_ex(struct ibv_qp *qp)
{
    if (av_is_real(qp->context))
        return AV_SYSTEM(ibv_qp_to_qp_ex, qp);
    return av_qp_of(qp)->builder
               ? &av_qp_of(qp)->extended
               : av_refuse_with_null(AV_WHY(
                     EOPNOTSUPP, "the QP was created without IBV_QP_INIT_ATTR_SEND_OPS_FLAGS"));
}

void av_offer_extended_qps(struct verbs_context *context)
{
    context->create_qp_ex = create_qp_ex;
    context->open_qp = open_qp;
}
