/* Asynchronous events. */
#include "core/qp.h"
#include "verbs/owner.h"
#include "verbs/refusal.h"

int ibv_get_async_event(struct ibv_context *context, struct ibv_async_event *event)
{
    if (av_is_real(context))
        return AV_SYSTEM(ibv_get_async_event, context, event);
    struct av_event *ours;
    const int error = av_event_take(&av_context_of(context)->async_events, &ours);
    if (error)
        return av_refuse_with_minus_one(-error);
    event->event_type = (enum ibv_event_type)ours->kind;
    if (!ours->object)
        event->element.port_num = ours->kind == IBV_EVENT_DEVICE_FATAL ? 0 : AV_PORT_NUMBER;
    else if (event->event_type == IBV_EVENT_CQ_ERR)
        event->element.cq = ours->object;
    else if (event->event_type == IBV_EVENT_SRQ_LIMIT_REACHED)
        event->element.srq = ours->object;
    else
        event->element.qp = ours->object;
    return 0;
}

/* Ours raises no event of a work queue. */
static bool is_real_event(const struct ibv_async_event *event)
{
    switch (event->event_type) {
    case IBV_EVENT_CQ_ERR:
        return av_is_real(event->element.cq->context);
    case IBV_EVENT_SRQ_ERR:
    case IBV_EVENT_SRQ_LIMIT_REACHED:
        return av_is_real(event->element.srq->context);
    case IBV_EVENT_QP_FATAL:
    case IBV_EVENT_QP_REQ_ERR:
    case IBV_EVENT_QP_ACCESS_ERR:
    case IBV_EVENT_COMM_EST:
    case IBV_EVENT_SQ_DRAINED:
    case IBV_EVENT_PATH_MIG:
    case IBV_EVENT_PATH_MIG_ERR:
    case IBV_EVENT_QP_LAST_WQE_REACHED:
        return av_is_real(event->element.qp->context);
    default:
        return true;
    }
}

void ibv_ack_async_event(struct ibv_async_event *event)
{
    /* These don't say whose they are, and neither library has anything to do for them. */
    if (event->event_type == IBV_EVENT_PORT_ERR || event->event_type == IBV_EVENT_PORT_ACTIVE ||
        event->event_type == IBV_EVENT_DEVICE_FATAL)
        return;
    if (is_real_event(event)) {
        AV_SYSTEM(ibv_ack_async_event, event);
        return;
    }
    if (event->event_type == IBV_EVENT_CQ_ERR) {
        struct ibv_cq *cq = event->element.cq;
        av_event_acknowledge(&av_context_of(cq->context)->async_events, &av_cq_of(cq)->error_event,
                             1);
        return;
    }
    if (event->event_type == IBV_EVENT_SRQ_LIMIT_REACHED) {
        struct ibv_srq *srq = event->element.srq;
        av_event_acknowledge(&av_context_of(srq->context)->async_events,
                             &av_srq_of(srq)->limit_event, 1);
        return;
    }
    struct av_qp *qp = av_qp_of(event->element.qp);
    for (unsigned i = 0; i < AV_QP_EVENTS; i++)
        if (qp->events[i].kind == (int)event->event_type)
            av_event_acknowledge(&av_context_of(qp->verbs.context)->async_events, &qp->events[i],
                                 1);
}
