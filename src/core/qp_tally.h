/* What a QP of the software device publishes. All of it needs its lane's lock. */
#ifndef AV_CORE_QP_TALLY_H
#define AV_CORE_QP_TALLY_H

#include "core/qp.h"

void av_qp_tally_open(struct av_qp *qp);
/* Its attributes have changed. */
void av_qp_tally_follow(struct av_qp *qp);

/* For --trace. A UD QP is about to carry its first message. */
void av_qp_trace_datagrams(struct av_qp *qp);
/* It has just been posted. Needs the recorder's lock. */
void av_qp_trace_request(struct av_qp *qp, const struct av_send_request *request);

/* The flow of a UD QP that has a tally. */
struct av_flow *av_qp_flow_to(struct av_qp *qp, const struct av_address *host, uint32_t qp_number);

static inline void av_qp_set_state(struct av_qp *qp, enum ibv_qp_state state)
{
    qp->state = state;
    av_tally_set_state(&qp->tally, state);
}

static inline void av_qp_tally_sent(const struct av_qp *qp, uint64_t bytes)
{
    if (qp->tally.flow)
        av_flow_add_message(&qp->tally.flow->counts.sent, bytes);
}

static inline void av_qp_tally_received(const struct av_qp *qp, uint64_t bytes)
{
    if (qp->tally.flow)
        av_flow_add_message(&qp->tally.flow->counts.received, bytes);
}

/* The request has succeeded. */
static inline void av_qp_tally_request(struct av_qp *qp, const struct av_send_request *request)
{
    struct av_flow *flow = qp->tally.flow;
    if (!flow || request->kind == AV_PIECE_NONE)
        return;
    if (qp->service == AV_SERVICE_UD)
        flow = av_qp_flow_to(qp, &request->route.address, request->remote_qp_number);
    av_flow_add_message(request->kind == AV_PIECE_READ ? &flow->counts.received
                                                       : &flow->counts.sent,
                        request->length);
}

/* Beside that: it was served directly, so the peer has not counted it. */
static inline void av_qp_tally_unseen(const struct av_qp *qp, const struct av_send_request *request)
{
    struct av_flow *flow = qp->tally.flow;
    if (flow)
        av_flow_add_message(request->kind == AV_PIECE_READ ? &flow->counts.received_unseen
                                                           : &flow->counts.sent_unseen,
                            request->length);
}

#endif
