#include "core/qp.h"

#include "core/numbers.h"
#include "core/system.h"

#include <stdlib.h>

static int open_queue(struct av_work_queue *queue, struct ibv_cq *cq, uint32_t depth, size_t stride)
{
    const uint32_t slots = av_power_of_two_from(depth);
    queue->cq = av_cq_of(cq);
    queue->slots = calloc(slots, stride);
    queue->stride = (uint32_t)stride;
    queue->mask = slots - 1;
    queue->depth = depth;
    return queue->slots ? 0 : -ENOMEM;
}

static int check_init(const struct av_pd *pd, const struct ibv_qp_init_attr *init)
{
    const struct ibv_qp_cap *cap = &init->cap;
    if (init->qp_type != IBV_QPT_RC || init->srq)
        return -EOPNOTSUPP;
    if (!init->send_cq || init->send_cq->context != pd->verbs.context || !init->recv_cq ||
        init->recv_cq->context != pd->verbs.context)
        return -EINVAL;
    if (cap->max_send_wr > AV_MAX_QUEUE_DEPTH || cap->max_recv_wr > AV_MAX_QUEUE_DEPTH ||
        cap->max_send_sge > AV_MAX_SGE || cap->max_recv_sge > AV_MAX_SGE ||
        cap->max_inline_data > AV_MAX_INLINE_BYTES)
        return -EINVAL;
    return 0;
}

/* Inline bytes and scatter entries share a slot's room. */
static struct ibv_qp_cap grant(struct ibv_qp_cap cap)
{
    const uint32_t entry = sizeof(struct ibv_sge);
    cap.max_send_sge = AV_MAX(cap.max_send_sge, 1);
    cap.max_recv_sge = AV_MAX(cap.max_recv_sge, 1);
    const uint32_t wanted = AV_MAX(cap.max_inline_data, AV_MIN_INLINE_BYTES);
    cap.max_inline_data = AV_MAX((wanted + entry - 1) / entry, cap.max_send_sge) * entry;
    return cap;
}

static void fail_on_overflow(struct av_timer *timer, av_time now)
{
    (void)now;
    struct av_qp *qp = AV_CONTAINER(timer, struct av_qp, overflow_timer);
    av_qp_fail(qp);
    av_qp_raise(qp, AV_QP_FATAL);
}

int av_qp_allocate(struct av_pd *pd, const struct ibv_qp_init_attr *init, struct av_qp **allocated)
{
    static const enum ibv_event_type event_types[AV_QP_EVENTS] = {
        [AV_QP_FATAL] = IBV_EVENT_QP_FATAL,
        [AV_QP_REQUEST_ERROR] = IBV_EVENT_QP_REQ_ERR,
        [AV_QP_ACCESS_ERROR] = IBV_EVENT_QP_ACCESS_ERR,
        [AV_QP_ESTABLISHED] = IBV_EVENT_COMM_EST,
        [AV_QP_DRAINED] = IBV_EVENT_SQ_DRAINED,
    };
    int error = check_init(pd, init);
    if (error)
        return error;
    struct av_qp *qp = calloc(1, sizeof *qp);
    if (!qp)
        return -ENOMEM;
    const struct ibv_qp_cap cap = grant(init->cap);
    error = open_queue(&qp->sends, init->send_cq, cap.max_send_wr,
                       sizeof(struct av_send_request) + cap.max_inline_data);
    if (!error)
        error = open_queue(&qp->receives, init->recv_cq, cap.max_recv_wr,
                           sizeof(struct av_receive_request) +
                               cap.max_recv_sge * sizeof(struct ibv_sge));
    if (error) {
        av_qp_free(qp);
        return error;
    }

    qp->verbs = (struct ibv_qp){
        .context = pd->verbs.context,
        .qp_context = init->qp_context,
        .pd = &pd->verbs,
        .send_cq = init->send_cq,
        .recv_cq = init->recv_cq,
        .qp_type = init->qp_type,
    };
    qp->pd = pd;
    qp->signals_all = init->sq_sig_all;
    qp->attr.cap = cap;
    av_list_init(&qp->in_peer);
    av_list_init(&qp->in_output);
    av_list_init(&qp->in_holding);
    av_list_init(&qp->in_context);
    for (unsigned i = 0; i < AV_QP_EVENTS; i++)
        av_event_init(&qp->events[i], &qp->verbs, (int)event_types[i]);
    av_timer_init(&qp->overflow_timer, fail_on_overflow);
    av_requester_init(qp);
    av_responder_init(qp);
    *allocated = qp;
    return 0;
}

void av_qp_free(struct av_qp *qp)
{
    free(qp->sends.slots);
    free(qp->receives.slots);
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
    av_cq_purge(qp->sends.cq, &qp->sends.released);
    av_cq_purge(qp->receives.cq, &qp->receives.released);
    forget_work(qp);
    qp->state = IBV_QPS_RESET;
    qp->attr = (struct ibv_qp_attr){.cap = qp->attr.cap};
}

void av_qp_orphan(struct av_qp *qp)
{
    qp->card.access = 0;
    forget_work(qp);
    qp->state = IBV_QPS_ERR;
}

void av_qp_abandon_requests(struct av_qp *qp)
{
    av_qp_revoke_requests(qp);
    av_responder_drop_answers(qp);
    qp->sends.completed = qp->sends.posted;
    qp->receives.completed = qp->receives.posted;
    av_qp_fail(qp);
}

AV_ASIDE void av_qp_fail(struct av_qp *qp)
{
    av_qp_revoke_requests(qp);
    qp->state = IBV_QPS_ERR;
    while (!av_work_queue_is_idle(&qp->sends))
        av_qp_complete_send(qp, IBV_WC_WR_FLUSH_ERR);
    while (!av_work_queue_is_idle(&qp->receives))
        av_qp_complete_receive(qp, &(struct av_completion){.wc.status = IBV_WC_WR_FLUSH_ERR});
    av_timer_cancel(&qp->endpoint->timers, &qp->requester.timer);
    av_requester_init(qp);
    qp->requester.sending = qp->requester.started = qp->sends.posted;
}

static void push(struct av_qp *qp, struct av_work_queue *queue, struct av_completion *completion)
{
    completion->released = &queue->released;
    completion->release_to = queue->completed;
    completion->wc.qp_num = qp->number;
    av_outcomes_add(&qp->endpoint->outcomes, qp, queue->cq, completion);
}

AV_ASIDE void av_qp_lost_completion(struct av_qp *qp)
{
    /* Failing here would pull the QP from under the role that is completing. */
    if (qp->state != IBV_QPS_ERR)
        av_timer_arm(&qp->endpoint->timers, &qp->overflow_timer, qp->endpoint->now);
}

void av_qp_complete_send(struct av_qp *qp, enum ibv_wc_status status)
{
    const struct av_send_request *request = av_qp_send_at(qp, qp->sends.completed++);
    if (status == IBV_WC_SUCCESS && !(request->piece_flags & AV_PIECE_AWAITED))
        return;
    struct av_completion completion = {
        .wc.wr_id = request->wr_id,
        .wc.status = status,
        .wc.opcode = (enum ibv_wc_opcode)request->wc_opcode,
        .wc.byte_len = status == IBV_WC_SUCCESS ? request->length : 0,
    };
    push(qp, &qp->sends, &completion);
}

void av_qp_complete_receive(struct av_qp *qp, struct av_completion *completion)
{
    const struct av_receive_request *request =
        av_work_queue_at(&qp->receives, qp->receives.completed++);
    completion->wc.wr_id = request->wr_id;
    completion->wc.opcode |= IBV_WC_RECV;
    completion->wc.src_qp = qp->attr.dest_qp_num;
    completion->wc.slid = qp->attr.ah_attr.dlid;
    push(qp, &qp->receives, completion);
}

void av_qp_raise(struct av_qp *qp, enum av_qp_event event)
{
    /* Whoever takes the event finds the completions that led to it. */
    av_outcomes_publish(&qp->endpoint->outcomes);
    av_event_raise(&av_context_of(qp->verbs.context)->async_events, &qp->events[event]);
}

void av_qp_report_drained(struct av_qp *qp)
{
    if (qp->reports_drain && qp->sends.completed == qp->requester.started) {
        qp->reports_drain = false;
        av_qp_raise(qp, AV_QP_DRAINED);
    }
}
