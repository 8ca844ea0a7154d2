#include "core/requester.h"

#include "core/datagram.h"
#include "core/numbers.h"
#include "core/packets.h"
#include "core/qp.h"
#include "core/system.h"
#include "core/window.h"
#include "core/xrc.h"

static void mark_unreadable(struct av_sender *sender, uint32_t index)
{
    struct av_qp *qp = AV_CONTAINER(sender, struct av_qp, requester.sender);
    if (index - qp->sends.completed < qp->sends.posted - qp->sends.completed)
        av_qp_send_at(qp, index)->status = IBV_WC_LOC_PROT_ERR;
}

void av_requester_init(struct av_qp *qp)
{
    /* Late answers to the QP's last life must not pass for this one's. */
    const uint8_t attempt = (uint8_t)(qp->requester.attempt + qp->requester.has_sent);
    qp->requester = (struct av_requester){.sender.faulted = mark_unreadable, .attempt = attempt};
    av_completer_init(qp);
}

void av_requester_start(struct av_qp *qp)
{
    if (qp->service == AV_SERVICE_UD) {
        av_datagram_send_posted(qp);
        return;
    }
    if (qp->service == AV_SERVICE_XRC && !av_xrc_aim(qp))
        return;
    if (!qp->peer) {
        av_completer_give_up(qp);
        return;
    }
    qp->requester.has_sent = true;
    qp->peer->asked_at = qp->endpoint->now;
    if (!qp->endpoint->carries_packets) /* there the wait begins as a packet leaves */
        av_completer_start_waiting(qp);
    if (qp->requester.sending != qp->sends.posted)
        av_peer_schedule(qp);
}

void av_requester_rewind(struct av_qp *qp)
{
    av_tally_retries(&qp->tally, 1);
    av_requester_start_over(qp);
}

void av_requester_start_over(struct av_qp *qp)
{
    struct av_requester *requester = &qp->requester;
    requester->sending = qp->sends.completed;
    requester->sent_bytes = 0;
    requester->open_reads = 0;
    requester->attempt++;
    requester->is_cautious = true;
    requester->owes_query = false;
    requester->read_data.is_open = false;
    av_peer_schedule(qp);
}

static struct av_piece piece_for(const struct av_qp *qp, uint8_t kind, uint32_t psn)
{
    return (struct av_piece){
        .kind = kind,
        .service = qp->service,
        .selector = qp->xrc.srq_number,
        .attempt = qp->requester.attempt,
        .detail = (uint8_t)qp->attr.path_mtu,
        .destination = qp->attr.dest_qp_num,
        .source = qp->number,
        .psn = psn,
    };
}

static bool queue_query(struct av_qp *qp)
{
    const struct av_requester *requester = &qp->requester;
    const bool all_sent = requester->sending == requester->started;
    struct av_piece query =
        piece_for(qp, AV_PIECE_QUERY,
                  all_sent ? requester->next_psn : av_qp_send_at(qp, requester->sending)->psn);
    query.flags = AV_PIECE_FIRST | AV_PIECE_LAST | (requester->attempt ? AV_PIECE_RESENT : 0);
    return av_peer_queue(qp->peer, &query, NULL);
}

bool av_requester_may_start(const struct av_qp *qp, const struct av_send_request *request)
{
    const struct av_requester *requester = &qp->requester;
    if (qp->state == IBV_QPS_SQD && requester->sending == requester->started)
        return false;
    if (requester->sending == qp->sends.completed)
        return true;
    if (requester->is_cautious || request->kind == AV_PIECE_NONE ||
        (request->is_fenced && requester->open_reads > 0))
        return false;
    if (av_request_is_read_or_atomic(request) &&
        requester->open_reads >= AV_MAX(qp->attr.max_rd_atomic, 1U))
        return false;
    return request->end_psn - av_qp_send_at(qp, qp->sends.completed)->psn <= AV_PSN_WINDOW;
}

bool av_requester_has_local_access(const struct av_qp *qp, const struct av_send_request *request)
{
    const unsigned access = av_request_is_read_or_atomic(request) ? IBV_ACCESS_LOCAL_WRITE : 0;
    return request->is_inline ||
           av_scatter_is_valid(qp->pd, request->sges, request->length, access);
}

static bool cut_payload(struct av_qp *qp, struct av_send_request *request, struct av_piece *piece,
                        struct av_payload *payload)
{
    const struct av_fragmenting how = av_peer_fragmenting(qp->peer);
    av_fragment_next(&how, request->is_inline ? NULL : request->sges, qp->requester.sent_bytes,
                     piece);
    struct av_span span = {.bytes = (uint8_t *)request->sges};
    if (request->is_inline)
        span.bytes += piece->offset;
    else if (piece->length > 0 &&
             !av_scatter_span(qp->pd, request->sges, piece->offset, piece->length, 0, &span))
        return false;
    *payload = (struct av_payload){
        .bytes = span.bytes,
        .length = piece->length,
        .tag = {&qp->requester.sender, span.region, qp->requester.sending},
    };
    return true;
}

/* False on a local error, which is left in the request. */
static bool next_piece(struct av_qp *qp, struct av_send_request *request, struct av_piece *piece,
                       struct av_payload *payload)
{
    const struct av_requester *requester = &qp->requester;
    if (request->status != IBV_WC_SUCCESS)
        return false;
    *piece = piece_for(qp, request->kind, request->psn);
    piece->flags = request->piece_flags;
    if (requester->sending != requester->started)
        piece->flags |= AV_PIECE_RESENT;
    /* Under XRC, a request for another SRQ may be waiting for the answer. */
    if (requester->is_cautious || qp->service == AV_SERVICE_XRC)
        piece->flags |= AV_PIECE_AWAITED;
    piece->is_variant = request->is_variant;
    piece->total = request->length;
    piece->remote_address = request->remote_address;
    piece->rkey = request->rkey;
    piece->immediate = request->immediate;
    piece->operand = request->operand;
    piece->swap = request->swap;

    bool valid = true;
    if (av_request_is_read_or_atomic(request))
        piece->flags |= AV_PIECE_FIRST | AV_PIECE_LAST | AV_PIECE_EXTENT;
    else
        valid = cut_payload(qp, request, piece, payload);
    /* Cutting checks only its own piece, and nothing may leave of a message that will fail. */
    if (valid && requester->sent_bytes == 0 && piece->length < request->length)
        valid = av_requester_has_local_access(qp, request);
    if (!valid)
        request->status = IBV_WC_LOC_PROT_ERR;
    return valid;
}

AV_ASIDE void av_requester_settle_oldest(struct av_qp *qp)
{
    struct av_send_request *request = av_qp_send_at(qp, qp->sends.completed);
    const bool was_started = qp->requester.started != qp->sends.completed;
    if (request->wc_opcode == IBV_WC_BIND_MW && !av_window_bind(qp, &request->bind))
        request->status = IBV_WC_MW_BIND_ERR;
    if (request->wc_opcode == IBV_WC_LOCAL_INV && !av_window_invalidate(qp, request->bind.key))
        request->status = IBV_WC_MW_BIND_ERR;
    if (!was_started && request->status == IBV_WC_SUCCESS &&
        !av_requester_has_local_access(qp, request))
        request->status = IBV_WC_LOC_PROT_ERR;
    if (request->status != IBV_WC_SUCCESS) {
        av_completer_fail(qp, (enum ibv_wc_status)request->status);
        return;
    }
    qp->requester.started += !was_started;
    av_qp_complete_send(qp, IBV_WC_SUCCESS);
    qp->requester.sending = qp->sends.completed;
}

static enum av_emit emit_piece(struct av_qp *qp)
{
    struct av_requester *requester = &qp->requester;
    if (requester->sending == qp->sends.posted || requester->paused_until)
        return AV_EMIT_DONE;
    struct av_send_request *request = av_qp_send_at(qp, requester->sending);
    const bool is_new = requester->sending == requester->started;
    if (is_new) {
        request->psn = requester->next_psn;
        request->end_psn = request->psn + av_psn_count(request->length, (uint8_t)qp->attr.path_mtu);
    }
    if (requester->sent_bytes == 0 && !av_requester_may_start(qp, request))
        return AV_EMIT_DONE;
    if (request->kind == AV_PIECE_NONE) {
        av_requester_settle_oldest(qp);
        return requester->sending == qp->sends.posted ? AV_EMIT_DONE : AV_EMIT_MORE;
    }
    if (request->selector != qp->xrc.srq_number) {
        /* It can't turn to another peer in the middle of this one's turn. */
        if (requester->sending == qp->sends.completed)
            av_timer_arm(&qp->endpoint->timers, &requester->timer, qp->endpoint->now);
        return AV_EMIT_DONE;
    }
    if (av_direct_suits(qp->peer, request) && is_new && requester->sending == qp->sends.completed &&
        av_direct_serve(qp))
        return requester->sending == qp->sends.posted ? AV_EMIT_DONE : AV_EMIT_MORE;

    struct av_piece piece;
    struct av_payload payload = {0};
    if (!next_piece(qp, request, &piece, &payload)) {
        /* Completions are in order, so the error waits for the requests before it. */
        if (requester->sending == qp->sends.completed)
            av_completer_fail(qp, (enum ibv_wc_status)request->status);
        return AV_EMIT_DONE;
    }
    if (!av_peer_queue(qp->peer, &piece, &payload))
        return AV_EMIT_FULL;

    if (is_new) {
        requester->started++;
        requester->next_psn = request->end_psn;
        requester->served_bytes = 0;
    }
    requester->sent_bytes += piece.length;
    if (piece.flags & AV_PIECE_LAST) {
        requester->open_reads += av_request_is_read_or_atomic(request);
        requester->sending++;
        requester->sent_bytes = 0;
    }
    return requester->sending == qp->sends.posted ? AV_EMIT_DONE : AV_EMIT_MORE;
}

enum av_emit av_requester_emit(struct av_qp *qp)
{
    enum {
        BYTES_PER_TURN = 4096
    };
    if (qp->endpoint->carries_packets)
        return av_packet_requester_emit(qp);
    if (qp->requester.owes_query) {
        if (!queue_query(qp))
            return AV_EMIT_FULL;
        qp->requester.owes_query = false;
    }
    const size_t enough = qp->peer->queued_bytes + BYTES_PER_TURN;
    enum av_emit result;
    do
        result = emit_piece(qp);
    while (result == AV_EMIT_MORE && qp->peer->queued_bytes < enough);
    return result;
}
