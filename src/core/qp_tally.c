#include "core/qp_tally.h"

#include "core/route.h"
#include "core/system.h"
#include "monitor/monitor.h"

static bool is_programs(const struct av_qp *qp)
{
    return !av_context_of(qp->verbs.context)->is_own;
}

/* Of XRC's receiving side, only the deputies carry anything. */
static bool is_deputy(const struct av_qp *qp)
{
    return qp->xrc.target && !qp->xrc.domain;
}

static struct av_port_name port_of(const struct av_qp *qp)
{
    const struct av_host *host = &qp->endpoint->node->host;
    return (struct av_port_name){host->address, host->lid};
}

static void trace_connection(struct av_qp *qp, const struct av_port_name *peer)
{
    const struct av_port_name port = port_of(qp);
    if (qp->type == IBV_QPT_XRC_RECV && !is_deputy(qp))
        return;
    qp->is_traced = true;
    av_trace_connect(&qp->traced, qp->type, qp->number, &port, peer, qp->attr.dest_qp_num);
    struct av_qp *anchor = is_deputy(qp) ? qp->srq->anchor : NULL;
    if (anchor && !anchor->is_traced) {
        anchor->is_traced = true;
        av_trace_lock();
        av_trace_declare_srq(anchor->number, &port);
        av_trace_unlock();
    }
}

void av_qp_tally_open(struct av_qp *qp)
{
    const struct av_port_name port = port_of(qp);
    if (!is_programs(qp))
        return;
    if (av_trace_takes_verbs() && qp->service == AV_SERVICE_UD)
        av_trace_open_for_datagrams(&qp->traced, qp->number, &port);
    qp->is_measured = !is_deputy(qp);
    if (qp->is_measured)
        av_monitor_add_qp();
    if (qp->type != IBV_QPT_XRC_RECV || is_deputy(qp))
        av_tally_open(&qp->tally, &(struct av_flow_label){.type = (uint8_t)qp->type,
                                                          .state = (uint8_t)qp->state,
                                                          .qp_number = qp->number,
                                                          .port = port});
}

void av_qp_tally_follow(struct av_qp *qp)
{
    qp->is_traced &= qp->state != IBV_QPS_RESET;
    if (qp->service == AV_SERVICE_UD || qp->state < IBV_QPS_RTR || qp->state > IBV_QPS_SQD ||
        !is_programs(qp))
        return;
    struct av_port_name peer = {.lid = qp->attr.ah_attr.dlid};
    struct av_reason why;
    if (qp->peer)
        peer = (struct av_port_name){.gid = qp->peer->absence.home.address};
    else if (av_route_to_host(qp->endpoint->node, &qp->attr.ah_attr, &peer.gid, &why) == 0)
        peer.lid = 0;
    av_tally_connect(&qp->tally, &peer, qp->attr.dest_qp_num);
    av_monitor_note_connection();
    if (av_trace_takes_verbs() && !qp->is_traced)
        trace_connection(qp, &peer);
}

void av_qp_trace_datagrams(struct av_qp *qp)
{
    qp->is_traced = true;
    if (!is_programs(qp))
        return;
    av_monitor_note_connection();
    av_trace_expect_arrival(&qp->traced);
}

void av_qp_trace_request(struct av_qp *qp, const struct av_send_request *request)
{
    if (request->kind == AV_PIECE_NONE || request->status != IBV_WC_SUCCESS ||
        qp->state == IBV_QPS_ERR || qp->state == IBV_QPS_SQE)
        return;
    const bool has_immediate = request->piece_flags & AV_PIECE_IMMEDIATE;
    struct av_traced_request traced = {
        .operation = AV_TRACE_READS,
        .is_signalled = request->piece_flags & AV_PIECE_AWAITED,
        .bytes = request->length,
        .aim_number = request->selector,
    };
    if (request->kind < AV_PIECE_READ)
        traced.operation =
            request->kind == AV_PIECE_SEND || has_immediate ? AV_TRACE_DELIVERS : AV_TRACE_WRITES;
    if (qp->service == AV_SERVICE_UD) {
        traced.aim_number = request->remote_qp_number;
        traced.aim_port.gid = request->route.address;
    }
    av_trace_request(&qp->traced, &traced);
}

AV_ASIDE struct av_flow *av_qp_flow_to(struct av_qp *qp, const struct av_address *host,
                                       uint32_t qp_number)
{
    av_monitor_note_connection();
    if (av_trace_takes_verbs() && !qp->is_traced)
        av_qp_trace_datagrams(qp);
    return av_tally_flow_to(&qp->tally, &(struct av_port_name){.gid = *host}, qp_number);
}

/* The first with a request open, among the first few. */
AV_ASIDE void av_peer_tally_retries(const struct av_peer *peer, uint32_t count)
{
    enum {
        QPS_TRIED = 16
    };
    const struct av_qp *chosen = NULL;
    struct av_list *node = peer->qps.next;
    for (unsigned i = 0; i < QPS_TRIED && node != &peer->qps; i++, node = node->next) {
        const struct av_qp *qp = AV_CONTAINER(node, struct av_qp, in_peer);
        if (!chosen ||
            (av_work_queue_is_idle(&chosen->sends) && !av_work_queue_is_idle(&qp->sends)))
            chosen = qp;
    }
    if (chosen)
        av_tally_retries(&chosen->tally, count);
}
