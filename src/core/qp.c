#include "core/qp.h"

#include "core/deputy.h"
#include "core/explain.h"
#include "core/numbers.h"
#include "core/qp_tally.h"
#include "core/system.h"

#include <stdlib.h>

static int service_of(enum ibv_qp_type type)
{
    switch (type) {
    case IBV_QPT_RC:
        return AV_SERVICE_RC;
    case IBV_QPT_UC:
        return AV_SERVICE_UC;
    case IBV_QPT_UD:
        return AV_SERVICE_UD;
    case IBV_QPT_XRC_SEND:
    case IBV_QPT_XRC_RECV:
        return AV_SERVICE_XRC;
    case IBV_QPT_RAW_PACKET:
    case IBV_QPT_DRIVER:
        return AV_BECAUSE(EOPNOTSUPP, "this device has no QPs of type %s", av_qp_type_name(type));
    }
    return AV_BECAUSE(EINVAL, "qp_type is %d, which is no type of QP", (int)type);
}

/* Drops what the type of QP has no use for: programs leave anything there. */
static struct ibv_qp_init_attr relevant_part(struct ibv_qp_init_attr init)
{
    if (init.qp_type == IBV_QPT_XRC_SEND) {
        init.recv_cq = NULL;
        init.srq = NULL;
    }
    if (init.qp_type == IBV_QPT_XRC_SEND || init.srq)
        init.cap.max_recv_wr = init.cap.max_recv_sge = 0;
    return init;
}

static int check_cq(const struct ibv_context *context, const struct ibv_cq *cq, const char *name)
{
    if (cq && cq->context == context)
        return 0;
    return AV_BECAUSE(EINVAL, "%s is %s", name, cq ? "another context's" : "NULL");
}

static int check_sizes(const struct ibv_qp_cap *cap)
{
    const bool is_bad =
        av_check_range("cap.max_send_wr", cap->max_send_wr, 0, AV_MAX_QUEUE_DEPTH) ||
        av_check_range("cap.max_recv_wr", cap->max_recv_wr, 0, AV_MAX_QUEUE_DEPTH) ||
        av_check_range("cap.max_send_sge", cap->max_send_sge, 0, AV_MAX_SGE) ||
        av_check_range("cap.max_recv_sge", cap->max_recv_sge, 0, AV_MAX_SGE) ||
        av_check_range("cap.max_inline_data", cap->max_inline_data, 0, AV_MAX_INLINE_BYTES);
    return is_bad ? -EINVAL : 0;
}

static int check(const struct ibv_context *context, const struct ibv_qp_init_attr *init)
{
    if (init->qp_type == IBV_QPT_XRC_RECV)
        return 0; /* only xrc.c asks for these */
    if (check_cq(context, init->send_cq, "send_cq") ||
        (init->qp_type != IBV_QPT_XRC_SEND && check_cq(context, init->recv_cq, "recv_cq")))
        return -EINVAL;
    if (init->srq && init->srq->context != context)
        return AV_BECAUSE(EINVAL, "srq is another context's");
    if (init->srq && av_srq_of(init->srq)->xrcd)
        return AV_BECAUSE(EINVAL, "srq is an XRC SRQ, which no QP names");
    return check_sizes(&init->cap);
}

/* Inline bytes and scatter entries share a slot's room. */
static struct ibv_qp_cap grant(const struct ibv_qp_init_attr *init)
{
    const uint32_t entry = sizeof(struct ibv_sge);
    struct ibv_qp_cap cap = init->cap;
    if (init->qp_type == IBV_QPT_XRC_RECV)
        return (struct ibv_qp_cap){0};
    cap.max_send_sge = AV_MAX(cap.max_send_sge, 1);
    if (init->recv_cq && !init->srq)
        cap.max_recv_sge = AV_MAX(cap.max_recv_sge, 1);
    const uint32_t wanted = AV_MAX(cap.max_inline_data, AV_MIN_INLINE_BYTES);
    cap.max_inline_data = AV_MAX((wanted + entry - 1) / entry, cap.max_send_sge) * entry;
    return cap;
}

static int open_queues(struct av_qp *qp)
{
    const struct ibv_qp_cap *cap = &qp->attr.cap;
    int error = av_work_queue_open(&qp->sends, qp->owner, AV_RING_OF_QP, cap->max_send_wr,
                                   sizeof(struct av_send_request) + cap->max_inline_data);
    if (!error)
        error =
            av_work_queue_open(&qp->receives, qp->owner, AV_RING_OF_QP, cap->max_recv_wr,
                               av_receive_stride(qp->srq ? qp->srq->max_sge : cap->max_recv_sge));
    qp->sends.cq = qp->verbs.send_cq ? av_cq_of(qp->verbs.send_cq) : NULL;
    qp->receives.cq = qp->verbs.recv_cq ? av_cq_of(qp->verbs.recv_cq) : NULL;
    return error;
}

static void fail_on_overflow(struct av_timer *timer, av_time now)
{
    (void)now;
    struct av_qp *qp = AV_CONTAINER(timer, struct av_qp, overflow_timer);
    if (qp->state != IBV_QPS_ERR)
        av_explain_failure(qp, "its CQ overflowed",
                           "a completion was lost, since its CQ had overflowed");
    av_qp_fail(qp);
    av_qp_raise(qp, AV_QP_FATAL);
}

static void init_parts(struct av_qp *qp)
{
    static const enum ibv_event_type event_types[AV_QP_EVENTS] = {
        [AV_QP_FATAL] = IBV_EVENT_QP_FATAL,
        [AV_QP_REQUEST_ERROR] = IBV_EVENT_QP_REQ_ERR,
        [AV_QP_ACCESS_ERROR] = IBV_EVENT_QP_ACCESS_ERR,
        [AV_QP_ESTABLISHED] = IBV_EVENT_COMM_EST,
        [AV_QP_DRAINED] = IBV_EVENT_SQ_DRAINED,
        [AV_QP_LAST_RECEIVE] = IBV_EVENT_QP_LAST_WQE_REACHED,
    };
    av_list_init(&qp->in_peer);
    av_list_init(&qp->in_output);
    av_list_init(&qp->in_holding);
    av_list_init(&qp->in_context);
    av_list_init(&qp->xrc.deputies);
    av_list_init(&qp->xrc.in_owner);
    av_list_init(&qp->xrc.in_peer);
    for (unsigned i = 0; i < AV_QP_EVENTS; i++)
        av_event_init(&qp->events[i], &qp->verbs, (int)event_types[i]);
    av_timer_init(&qp->overflow_timer, fail_on_overflow);
    av_requester_init(qp);
    av_responder_init(qp);
}

int av_qp_allocate(struct av_pd *pd, const struct ibv_qp_init_attr *init, struct av_qp **allocated)
{
    static _Atomic uint64_t serials;
    const int service = service_of(init->qp_type);
    if (service < 0)
        return service;
    const struct ibv_qp_init_attr asked = relevant_part(*init);
    if (check(pd->verbs.context, &asked) != 0)
        return -EINVAL;
    struct av_qp *qp = calloc(1, sizeof *qp);
    if (!qp)
        return -ENOMEM;
    qp->verbs = (struct ibv_qp){
        .context = pd->verbs.context,
        .qp_context = asked.qp_context,
        .pd = &pd->verbs,
        .send_cq = asked.send_cq,
        .recv_cq = asked.recv_cq,
        .srq = asked.srq,
        .qp_type = asked.qp_type,
    };
    qp->type = asked.qp_type;
    qp->service = (uint8_t)service;
    qp->opcodes = av_qp_opcodes(qp->type);
    qp->serial = ++serials;
    qp->owner = pd;
    qp->srq = asked.srq ? av_srq_of(asked.srq) : NULL;
    qp->pd = pd->domain;
    qp->receive_pd = qp->srq ? qp->srq->owner->domain : qp->pd;
    qp->signals_all = asked.sq_sig_all;
    qp->attr.cap = grant(&asked);
    init_parts(qp);
    const int error = open_queues(qp);
    if (error)
        av_qp_free(qp);
    else
        *allocated = qp;
    return error;
}

void av_qp_free(struct av_qp *qp)
{
    av_tally_close(&qp->tally);
    av_work_queue_close(&qp->sends);
    av_work_queue_close(&qp->receives);
    free(qp->builder);
    free(qp);
}

void av_qp_enter(struct av_qp *qp, struct av_endpoint *endpoint)
{
    qp->endpoint = endpoint;
    qp->number = av_endpoint_add_qp(endpoint, qp);
    qp->verbs.handle = qp->verbs.qp_num = qp->number;
}

void av_qp_leave(struct av_qp *qp)
{
    av_qp_reset(qp);
    av_endpoint_remove_qp(qp->endpoint, qp->number);
}

void av_qp_revoke_requests(struct av_qp *qp)
{
    if (!qp->peer)
        return;
    av_direct_withdraw(qp);
    av_inbound_forget(&qp->peer->inbound, qp);
    if (!av_work_queue_is_idle(&qp->sends))
        qp->peer->backend->revoke(qp->peer->path, &qp->requester.sender);
}

static void empty_queue(struct av_work_queue *queue)
{
    queue->posted = queue->completed = 0;
    queue->released = 0;
}

static void forget_work(struct av_qp *qp)
{
    if (qp->peer)
        av_peer_disconnect(qp);
    av_timer_cancel(&qp->endpoint->timers, &qp->requester.timer);
    av_timer_cancel(&qp->endpoint->timers, &qp->overflow_timer);
    av_requester_init(qp);
    av_responder_init(qp);
    empty_queue(&qp->sends);
    empty_queue(&qp->receives);
    qp->xrc.srq_number = 0;
}

void av_qp_reset(struct av_qp *qp)
{
    av_direct_withdraw(qp);
    if (qp->peer) {
        av_peer_release_acks(qp->peer);
        if (av_list_is_linked(&qp->in_output))
            av_peer_transmit(qp->peer);
        av_responder_take_leave(qp);
        qp->peer->backend->revoke(qp->peer->path, &qp->requester.sender);
        qp->peer->backend->revoke(qp->peer->path, &qp->responder.sender);
    }
    if (qp->sends.cq)
        av_cq_purge(qp->sends.cq, &qp->sends.released);
    if (qp->receives.cq)
        av_cq_purge(qp->receives.cq, &qp->receives.released);
    forget_work(qp);
    av_qp_set_state(qp, IBV_QPS_RESET);
    qp->attr = (struct ibv_qp_attr){.cap = qp->attr.cap};
    qp->trouble = (struct av_trouble){0};
}

void av_qp_orphan(struct av_qp *qp)
{
    qp->card.access = 0;
    qp->tally.flow = NULL;
    qp->is_measured = false;
    av_lock_reset(&qp->batch_lock);
    av_note_failure(qp, "the QP came through a fork");
    av_deputies_forget(qp);
    forget_work(qp);
    qp->state = IBV_QPS_ERR;
}

void av_qp_abandon_requests(struct av_qp *qp)
{
    av_qp_revoke_requests(qp);
    av_responder_drop_answers(qp);
    qp->sends.completed = qp->sends.posted;
    qp->receives.completed = qp->receives.posted;
    qp->state = IBV_QPS_ERR;
    av_qp_fail(qp);
}

static void flush_sends(struct av_qp *qp)
{
    while (!av_work_queue_is_idle(&qp->sends)) {
        av_explain_flush(qp, &qp->sends);
        av_qp_complete_send(qp, IBV_WC_WR_FLUSH_ERR);
    }
    av_timer_cancel(&qp->endpoint->timers, &qp->requester.timer);
    av_requester_init(qp);
    qp->requester.sending = qp->requester.started = qp->sends.posted;
}

AV_ASIDE void av_qp_fail(struct av_qp *qp)
{
    const bool is_news = qp->state != IBV_QPS_ERR;
    av_qp_revoke_requests(qp);
    av_qp_set_state(qp, IBV_QPS_ERR);
    flush_sends(qp);
    while (!av_work_queue_is_idle(&qp->receives)) {
        av_explain_flush(qp, &qp->receives);
        av_qp_complete_receive(qp, &(struct av_completion){.wc.status = IBV_WC_WR_FLUSH_ERR});
    }
    if (is_news && av_qp_is_current_deputy(qp))
        qp->xrc.target->state = IBV_QPS_ERR;
    if (is_news && qp->srq)
        av_qp_raise(qp, AV_QP_LAST_RECEIVE);
}

AV_ASIDE void av_qp_halt_sends(struct av_qp *qp)
{
    const uint32_t next_psn = qp->requester.next_psn;
    av_qp_set_state(qp, IBV_QPS_SQE);
    flush_sends(qp);
    qp->requester.next_psn = next_psn;
}
