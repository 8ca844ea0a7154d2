/* What a QP tells the program: completions and events. */
#include "core/qp_tally.h"
#include "core/system.h"

static void push(struct av_qp *qp, struct av_work_queue *queue, struct av_completion *completion)
{
    /* A deputy may go before its completions are polled. */
    completion->released = qp->xrc.target ? &qp->srq->anchor->receives.released : &queue->released;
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
    if (status == IBV_WC_SUCCESS)
        av_qp_tally_request(qp, request);
    else
        av_tally_error(&qp->tally, status);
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
    if (completion->wc.status != IBV_WC_SUCCESS)
        av_tally_error(&qp->tally, completion->wc.status);
    else if (qp->service != AV_SERVICE_UD)
        av_qp_tally_received(qp, completion->wc.byte_len);
    if (qp->service != AV_SERVICE_UD) {
        completion->wc.src_qp = qp->attr.dest_qp_num;
        completion->wc.slid = qp->attr.ah_attr.dlid;
    }
    push(qp, &qp->receives, completion);
}

void av_qp_raise(struct av_qp *qp, enum av_qp_event event)
{
    if (event == AV_QP_FATAL || event == AV_QP_REQUEST_ERROR || event == AV_QP_ACCESS_ERROR)
        av_tally_error(&qp->tally, IBV_WC_GENERAL_ERR);
    if (qp->xrc.target)
        return; /* the handles of a target may be in any process */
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
