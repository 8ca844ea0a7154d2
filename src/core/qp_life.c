/* A QP's ties to its context, its CQs and its lane. */
#include "core/explain.h"
#include "core/lanes.h"
#include "core/moving.h"
#include "core/qp.h"
#include "core/qp_tally.h"
#include "core/xrc.h"
#include "monitor/monitor.h"

static int attach_cqs(struct av_qp *qp)
{
    int error = qp->sends.cq ? av_cq_attach(qp->sends.cq, qp->lane) : 0;
    if (error || !qp->receives.cq)
        return error;
    error = av_cq_attach(qp->receives.cq, qp->lane);
    if (error && qp->sends.cq)
        av_cq_detach(qp->sends.cq, qp->lane);
    return error;
}

static int install(struct av_qp *qp, struct av_context *context)
{
    if (context->qp_count >= AV_MAX_QP)
        return AV_BECAUSE(ENOMEM, "the context has %d QPs, the most that it can", AV_MAX_QP);
    struct av_reason why;
    const bool carries_traffic = qp->sends.cq || qp->receives.cq;
    int error = av_lanes_assign(context->node, carries_traffic, &qp->lane, &why);
    if (error) {
        av_warn("can't create a QP: %s", why.text);
        return AV_BECAUSE(-error, "%s", why.text);
    }
    error = attach_cqs(qp);
    if (error) {
        av_lanes_release(qp->lane);
        return error;
    }
    av_lock(&qp->lane->lock);
    av_qp_enter(qp, &qp->lane->endpoint);
    av_qp_tally_open(qp);
    av_unlock(&qp->lane->lock);
    qp->owner->users++;
    if (qp->srq)
        qp->srq->users++;
    context->qp_count++;
    av_list_append(&context->qps, &qp->in_context);
    return 0;
}

int av_qp_create(struct av_pd *pd, const struct ibv_qp_init_attr *init, struct av_qp **created)
{
    struct av_qp *qp;
    int error = av_qp_allocate(pd, init, &qp);
    if (error)
        return error;
    av_monitor_start(); /* the child of a fork may use a context that it inherited */
    av_process_lock();
    error = install(qp, av_context_of(pd->verbs.context));
    av_process_unlock();
    if (error)
        av_qp_free(qp);
    else
        *created = qp;
    return error;
}

int av_qp_change(struct av_qp *qp, const struct ibv_qp_attr *attr, unsigned mask)
{
    /* A QP that came through a fork has no sockets, and stays in the error state. */
    if (qp->lane->is_orphan)
        return AV_BECAUSE(EIO, "%s came through a fork, and stays in ERR", av_qp_label(qp).text);
    if (qp->xrc.target)
        return av_xrc_change_target(qp, attr, mask);
    int error = 0;
    if ((mask & IBV_QP_STATE) && attr->qp_state == IBV_QPS_RTR) {
        av_process_lock();
        error = av_daemons_start(qp->lane);
        av_process_unlock();
    }
    if (error) {
        av_warn("can't start the daemons of QP %#x: %s", qp->number, strerror(-error));
        return AV_BECAUSE(-error, "the threads of %s can't be started", av_qp_label(qp).text);
    }
    av_lane_enter(qp->lane);

    error = av_qp_modify(qp, attr, mask);
    if (!error && (mask & IBV_QP_STATE))
        qp->verbs.state = attr->qp_state;
    av_lane_leave(qp->lane);
    return error;
}

void av_qp_look(struct av_qp *qp, struct ibv_qp_attr *attr, struct ibv_qp_init_attr *init)
{
    if (qp->xrc.target)
        av_xrc_refresh_target(qp);
    av_lock(&qp->lane->lock);
    av_qp_query(qp, attr, init);
    av_unlock(&qp->lane->lock);
}

/* While other QPs talk to the peer, its path may never fall quiet; the last one waits. A peer that
 * is waiting for this process may still need an answer, so a pause is sat out. */
static void take_leave(struct av_qp *qp)
{
    struct av_lane *lane = qp->lane;
    if (!qp->peer || (qp->in_peer.next != qp->in_peer.previous && !av_peer_may_ask_again(qp->peer)))
        return;
    av_endpoint_transmit(qp->endpoint);
    av_qp_abandon_requests(qp);
    /* Each resume raises new doubt, so all the spells between pauses share one limit. */
    av_time spent = 0;
    for (bool may_go_on = true; may_go_on && spent < AV_LINGER;) {
        const av_time start = qp->endpoint->now;
        av_lane_linger(lane, &qp->peer, start + AV_LINGER - spent);
        if (qp->endpoint->presence == AV_PRESENT)
            return;
        spent += AV_MAX(qp->endpoint->now, start) - start;
        av_lane_leave(lane);
        av_process_lock();
        av_moving_await_return();
        may_go_on = !av_moving_is_paused();
        av_process_unlock();
        av_lane_enter(lane);
    }
}

int av_qp_destroy(struct av_qp *qp)
{
    struct av_context *context = av_context_of(qp->verbs.context);
    if (qp->groups > 0)
        return AV_BECAUSE(EBUSY, "%s is still attached to %u multicast groups",
                          av_qp_label(qp).text, qp->groups);
    if (qp->xrc.target)
        av_xrc_release_target(qp);
    if (qp->is_measured)
        av_monitor_remove_qp();
    av_lane_enter(qp->lane);
    av_tally_close(&qp->tally);
    take_leave(qp);
    av_qp_leave(qp);
    av_lane_leave(qp->lane);

    for (unsigned i = 0; i < AV_QP_EVENTS; i++)
        av_event_retire(&context->async_events, &qp->events[i], !context->closing);
    av_process_lock();
    if (qp->sends.cq)
        av_cq_detach(qp->sends.cq, qp->lane);
    if (qp->receives.cq)
        av_cq_detach(qp->receives.cq, qp->lane);
    av_lanes_release(qp->lane);
    qp->owner->users--;
    if (qp->srq)
        qp->srq->users--;
    context->qp_count--;
    av_list_remove(&qp->in_context);
    av_process_unlock();
    av_qp_free(qp);
    return 0;
}
