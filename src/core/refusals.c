/* What becomes of a request that the responder can't take. The error classes are those of the
 * InfiniBand specification, section 9.9.3. */
#include "core/explain.h"
#include "core/qp.h"

/* UC loses a message where the others refuse it. Its ACK only frees the sender's buffer. */
static struct av_assembly *lose(struct av_qp *qp, const struct av_piece *request)
{
    qp->responder.message.is_open = false;
    if (!(request->flags & AV_PIECE_LAST))
        return NULL;
    const uint8_t mtu = AV_MIN(request->detail, IBV_MTU_4096); /* the sender's, which may differ */
    av_count(qp->endpoint->counters, AV_COUNT_RECEIVE_DISCARDS, 1);
    av_responder_owe_ack(qp, (request->psn + av_psn_count(request->total, mtu)) & AV_PSN_MASK,
                         true);
    return NULL;
}

struct av_assembly *av_responder_put_off(struct av_qp *qp, const struct av_piece *request,
                                         uint8_t syndrome)
{
    if (qp->service == AV_SERVICE_UC)
        return lose(qp, request);
    av_responder_owe_nak(qp, request->psn, syndrome);
    return NULL;
}

static void complete_receive_in_error(struct av_qp *qp, enum ibv_wc_status status)
{
    av_qp_complete_receive(qp, &(struct av_completion){.wc.status = status});
}

static void owe_fatal_nak(struct av_qp *qp, uint32_t psn, uint8_t syndrome)
{
    av_count(qp->endpoint->counters, AV_COUNT_REQUESTS_REJECTED, 1);
    qp->responder.fatal_nak = syndrome;
    qp->responder.fatal_psn = psn;
    av_responder_owe_nak(qp, psn, syndrome);
}

static void fail_with_event(struct av_qp *qp, uint32_t psn, uint8_t syndrome,
                            enum av_qp_event event)
{
    owe_fatal_nak(qp, psn, syndrome);
    if (qp->state == IBV_QPS_ERR)
        return;
    av_qp_fail(qp);
    av_qp_raise(qp, event);
}

void av_responder_deny(struct av_qp *qp, const struct av_piece *request, uint8_t syndrome)
{
    av_explain_rejection(qp, request, syndrome, IBV_WC_SUCCESS);
    fail_with_event(qp, request->psn, syndrome, AV_QP_ACCESS_ERROR);
}

struct av_assembly *av_responder_reject(struct av_qp *qp, const struct av_piece *request,
                                        uint8_t syndrome)
{
    av_explain_rejection(qp, request, syndrome, IBV_WC_SUCCESS);
    if (qp->service == AV_SERVICE_UC)
        return lose(qp, request);
    fail_with_event(qp, request->psn, syndrome,
                    syndrome == AV_NAK_REMOTE_ACCESS ? AV_QP_ACCESS_ERROR : AV_QP_REQUEST_ERROR);
    return NULL;
}

struct av_assembly *av_responder_reject_receive(struct av_qp *qp, const struct av_piece *request,
                                                uint8_t syndrome, enum ibv_wc_status status)
{
    av_explain_rejection(qp, request, syndrome, status);
    if (qp->service == AV_SERVICE_UC && status != IBV_WC_LOC_PROT_ERR) {
        if (request->kind == AV_PIECE_SEND)
            complete_receive_in_error(qp, status);
        return lose(qp, request);
    }
    owe_fatal_nak(qp, request->psn, syndrome);
    av_inbound_forget(&qp->peer->inbound, qp);
    complete_receive_in_error(qp, status);
    av_qp_fail(qp);
    return NULL;
}

struct av_assembly *av_responder_reject_destination(struct av_qp *qp,
                                                    const struct av_piece *request)
{
    if (request->kind == AV_PIECE_SEND)
        return av_responder_reject_receive(qp, request, AV_NAK_REMOTE_OPERATION,
                                           IBV_WC_LOC_PROT_ERR);
    if (qp->responder.uses_receive)
        return av_responder_reject_receive(qp, request, AV_NAK_REMOTE_ACCESS,
                                           IBV_WC_LOC_ACCESS_ERR);
    return av_responder_reject(qp, request, AV_NAK_REMOTE_ACCESS);
}
