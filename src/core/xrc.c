#include "core/xrc.h"

#include "core/deputy.h"
#include "core/lane.h"
#include "core/route.h"

#include <stdlib.h>

#define WAIT_FOR_MEMORY (10 * AV_MILLISECOND)

int av_xrcd_open(struct av_context *context, int fd, int flags, struct av_xrcd **opened)
{
    struct av_xrcd *xrcd = calloc(1, sizeof *xrcd);
    int error = xrcd ? av_pd_create(context, &xrcd->pd) : -ENOMEM;
    if (error) {
        free(xrcd);
        return error;
    }
    xrcd->verbs.context = &context->verbs.context;
    av_list_init(&xrcd->handles);
    av_list_init(&xrcd->in_context);
    av_process_lock();
    error = av_xrc_table_open(&xrcd->table, &context->node->host, fd, flags);
    if (!error)
        av_list_append(&context->xrcds, &xrcd->in_context);
    av_process_unlock();
    if (error) {
        (void)av_pd_destroy(xrcd->pd);
        free(xrcd);
        return error;
    }
    *opened = xrcd;
    return 0;
}

int av_xrcd_close(struct av_xrcd *xrcd)
{
    const int error = av_pd_destroy(xrcd->pd);
    if (error)
        return error;
    av_process_lock();
    av_xrc_table_close(&xrcd->table);
    av_list_remove(&xrcd->in_context);
    av_process_unlock();
    free(xrcd);
    return 0;
}

int av_xrc_offer_srq(struct av_srq *srq, struct av_xrcd *xrcd, struct av_cq *cq)
{
    struct av_qp *anchor;
    int error = av_qp_create(
        xrcd->pd, &(struct ibv_qp_init_attr){.qp_type = IBV_QPT_XRC_RECV, .recv_cq = &cq->verbs},
        &anchor);
    if (error)
        return error;
    av_process_lock();
    av_list_remove(&anchor->in_context); /* it goes with the SRQ */
    error = av_daemons_start(anchor->lane);
    av_process_unlock();
    if (error) {
        (void)av_qp_destroy(anchor);
        return error;
    }
    av_lock(&anchor->lane->lock);
    srq->xrcd = xrcd;
    srq->anchor = anchor;
    anchor->srq = srq;
    av_unlock(&anchor->lane->lock);
    return 0;
}

void av_xrc_withdraw_srq(struct av_srq *srq)
{
    struct av_qp *anchor = srq->anchor;
    av_lane_enter(anchor->lane);
    av_deputies_dismiss(anchor);
    anchor->srq = NULL;
    srq->anchor = NULL;
    av_lane_leave(anchor->lane);
    (void)av_qp_destroy(anchor);
}

bool av_xrc_must_aim(const struct av_qp *qp)
{
    return qp->service == AV_SERVICE_XRC && !qp->endpoint->carries_packets &&
           qp->state == IBV_QPS_RTS && !av_work_queue_is_idle(&qp->sends) &&
           qp->requester.started == qp->sends.completed &&
           (!qp->peer || av_qp_send_at(qp, qp->sends.completed)->selector != qp->xrc.srq_number);
}

AV_ASIDE bool av_xrc_aim(struct av_qp *qp)
{
    const struct av_node *node = qp->endpoint->node;
    while (av_xrc_must_aim(qp) && av_qp_send_at(qp, qp->sends.completed)->kind == AV_PIECE_NONE)
        av_requester_settle_oldest(qp);
    if (!av_xrc_must_aim(qp))
        return !av_work_queue_is_idle(&qp->sends);

    const uint32_t srq_number = av_qp_send_at(qp, qp->sends.completed)->selector;
    struct av_location location;
    struct av_reason why;
    if (!av_route_to_port(node, srq_number, &location.port)) {
        av_qp_note_nak(qp, AV_NAK_NO_SUCH_SRQ, 0);
        av_completer_fail(qp, IBV_WC_REM_INV_REQ_ERR);
        return false;
    }
    const bool is_located = av_route_to_host(node, &qp->attr.ah_attr, &location.address, &why) == 0;
    struct av_peer *peer = is_located ? av_endpoint_peer(qp->endpoint, &location) : NULL;
    av_qp_turn_to(qp, peer);
    if (is_located && !peer) {
        av_log_limited(AV_LOG_CAUSE, 0, "QP %#x waits for memory to reach SRQ %#x",
                       qp->verbs.qp_num, srq_number);
        av_timer_arm(&qp->endpoint->timers, &qp->requester.timer,
                     qp->endpoint->now + WAIT_FOR_MEMORY);
        return false;
    }
    qp->xrc.srq_number = srq_number;
    /* The last SRQ's deputy may still answer a query, and the next may remember an attempt that it
     * refused. */
    qp->requester.attempt++;
    qp->requester.owes_query = false;
    return true;
}
