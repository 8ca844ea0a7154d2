/* CQs, and polling. */
#include "check/next.h"
#include "check/objects.h"
#include "check/report.h"
#include "check/requests.h"
#include "check/tables.h"

static void complete(const char *call, const void *cq, const struct ibv_wc *wcs, int count)
{
    av_enter(call);
    struct av_cq_record *record = av_object_find(cq, AV_CQ);
    for (int i = 0; record && i < count; i++)
        av_requests_complete(record, &wcs[i]);
    av_leave();
}

static int poll_cq(struct ibv_cq *cq, int room, struct ibv_wc *wcs)
{
    const struct verbs_context *next = av_calls_for("ibv_poll_cq", cq->context, cq, NULL);
    const int count = next ? next->context.ops.poll_cq(cq, room, wcs) : -EINVAL;
    if (count > 0)
        complete("ibv_poll_cq", cq, wcs, count);
    return count;
}

static int req_notify_cq(struct ibv_cq *cq, int solicited_only)
{
    const struct verbs_context *next = av_calls_for("ibv_req_notify_cq", cq->context, cq, NULL);
    return next ? next->context.ops.req_notify_cq(cq, solicited_only) : EINVAL;
}

static int modify_cq(struct ibv_cq *cq, struct ibv_modify_cq_attr *attr)
{
    const struct verbs_context *next = av_calls_for("ibv_modify_cq", cq->context, cq, NULL);
    return next ? next->modify_cq(cq, attr) : EINVAL;
}

static const struct ibv_cq_ex *cursor_calls_of(const char *call, const struct ibv_cq_ex *cq)
{
    av_enter(call);
    const struct av_cq_record *record = av_is_stale(cq) ? NULL : av_object_find(cq, AV_CQ);
    av_leave();
    return record ? &record->next : NULL;
}

static int complete_current(const char *call, struct ibv_cq_ex *cq, int error)
{
    if (error)
        return error;
    struct ibv_wc wc = {.wr_id = cq->wr_id, .status = cq->status, .qp_num = ibv_wc_read_qp_num(cq)};
    if (wc.status == IBV_WC_SUCCESS)
        wc.opcode = ibv_wc_read_opcode(cq);
    complete(call, cq, &wc, 1);
    return 0;
}

static int start_poll(struct ibv_cq_ex *cq, struct ibv_poll_cq_attr *attr)
{
    const struct ibv_cq_ex *next = cursor_calls_of("ibv_start_poll", cq);
    return next ? complete_current("ibv_start_poll", cq, next->start_poll(cq, attr)) : EINVAL;
}

static int next_poll(struct ibv_cq_ex *cq)
{
    const struct ibv_cq_ex *next = cursor_calls_of("ibv_next_poll", cq);
    return next ? complete_current("ibv_next_poll", cq, next->next_poll(cq)) : EINVAL;
}

static void end_poll(struct ibv_cq_ex *cq)
{
    const struct ibv_cq_ex *next = cursor_calls_of("ibv_end_poll", cq);
    if (next)
        next->end_poll(cq);
}

/* Room that was rounded up is luck, unless the program learns of it, so it is hidden. A real
 * device's driver may use `cqe` itself. */
static uint64_t promise(const struct av_cq_record *record, int *cqe, int asked)
{
    if (record->object.context->is_software)
        *cqe = asked;
    return (uint64_t)*cqe;
}

static struct ibv_cq_ex *create_cq_ex(struct ibv_context *context, struct ibv_cq_init_attr_ex *attr)
{
    const char *call = "ibv_create_cq_ex";
    const uint32_t parts = attr->comp_mask;
    const struct verbs_context *next =
        av_calls_for(call, context, attr->channel,
                     parts & IBV_CQ_INIT_ATTR_MASK_PD ? attr->parent_domain : NULL);
    if (!next)
        return NULL;
    /* The program's struct may be an older and shorter one. */
    struct ibv_cq_init_attr_ex ours = {
        .cqe = attr->cqe,
        .cq_context = attr->cq_context,
        .channel = attr->channel,
        .comp_vector = attr->comp_vector,
        .wc_flags = attr->wc_flags | IBV_WC_EX_WITH_QP_NUM,
        .comp_mask = parts,
        .flags = parts & IBV_CQ_INIT_ATTR_MASK_FLAGS ? attr->flags : 0,
        .parent_domain = parts & IBV_CQ_INIT_ATTR_MASK_PD ? attr->parent_domain : NULL,
    };
    av_creation_begin();
    struct ibv_cq_ex *cq = next->create_cq_ex(context, &ours);
    struct av_cq_record *record = av_creation_end(call, AV_CQ, cq);
    if (record) {
        if (!(ours.flags & IBV_CREATE_CQ_ATTR_IGNORE_OVERRUN))
            record->entries = promise(record, &cq->cqe, (int)attr->cqe);
        record->is_token = attr->cqe <= 1;
        record->next.start_poll = cq->start_poll;
        record->next.next_poll = cq->next_poll;
        record->next.end_poll = cq->end_poll;
        cq->start_poll = start_poll;
        cq->next_poll = next_poll;
        cq->end_poll = end_poll;
        av_leave();
    }
    return cq;
}

struct ibv_cq *ibv_create_cq(struct ibv_context *context, int cqe, void *cq_context,
                             struct ibv_comp_channel *channel, int comp_vector)
{
    if (AV_ANY_IS_STALE(__func__, context, channel))
        return NULL;
    av_creation_begin();
    struct ibv_cq *cq = AV_NEXT(ibv_create_cq)(context, cqe, cq_context, channel, comp_vector);
    struct av_cq_record *record = av_creation_end(__func__, AV_CQ, cq);
    if (record) {
        record->entries = promise(record, &cq->cqe, cqe);
        record->is_token = cqe <= 1;
        av_leave();
    }
    return cq;
}

int ibv_resize_cq(struct ibv_cq *cq, int cqe)
{
    if (AV_ANY_IS_STALE(__func__, cq))
        return EINVAL;
    const int error = AV_NEXT(ibv_resize_cq)(cq, cqe);
    av_enter(__func__);
    struct av_cq_record *record = av_object_find(cq, AV_CQ);
    if (record && !error && record->entries > 0)
        record->entries = promise(record, &cq->cqe, cqe);
    av_leave();
    return error;
}

int ibv_destroy_cq(struct ibv_cq *cq)
{
    return AV_DESTROY(__func__, cq, AV_NEXT(ibv_destroy_cq));
}

void av_wrap_cq_calls(struct ibv_context *context, struct verbs_context *next)
{
    AV_WRAP_OP(poll_cq);
    AV_WRAP_OP(req_notify_cq);
    AV_WRAP_EXTENDED_OP(modify_cq);
    AV_WRAP_EXTENDED_OP(create_cq_ex);
}
