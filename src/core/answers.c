/* What the responder owes, and when it leaves.
 *
 * A frame for an ACK alone doubles the latency of a ping-pong, while holding one back for a reply
 * that never comes stalls the requester. So an ACK is held only once the program has been seen to
 * reply quickly, and each miss doubles the number of quick replies that it takes to hold again. */
#include "core/dma.h"
#include "core/numbers.h"
#include "core/packets.h"
#include "core/qp.h"
#include "core/responder.h"
#include "core/system.h"

#define QUICK_REPLY (40 * AV_MICROSECOND)
/* Nobody waits for the ACK of an unsignalled request. */
#define LEISURE (200 * AV_MICROSECOND)

enum {
    MOST_HELD_FOR_REPLY = 4,
    MOST_DISTRUST = 1024,
};

static void mark_unreadable(struct av_sender *sender, uint32_t psn)
{
    struct av_responder *responder = AV_CONTAINER(sender, struct av_responder, sender);
    if (!responder->has_unreadable)
        responder->unreadable_psn = psn;
    responder->has_unreadable = true;
}

void av_responder_init(struct av_qp *qp)
{
    /* The two tables are read only where they were written, and are left untouched. */
    memset(&qp->responder, 0, offsetof(struct av_responder, answers));
    qp->responder.sender.faulted = mark_unreadable;
}

void av_responder_drop_answers(struct av_qp *qp)
{
    struct av_responder *responder = &qp->responder;
    responder->answers_sent = responder->answers_queued;
    responder->answer_sent_bytes = 0;
}

void av_responder_start_over(struct av_qp *qp)
{
    struct av_responder *responder = &qp->responder;
    av_responder_drop_answers(qp);
    responder->message.is_open = false;
    responder->is_refusing = false;
    responder->unacknowledged = 0;
    responder->nak = 0;
    responder->holds_for_reply = false;
    av_list_remove(&qp->in_holding);
}

void av_responder_owe_answer(struct av_qp *qp, const struct av_answer *answer)
{
    struct av_responder *responder = &qp->responder;
    responder->answers[responder->answers_queued++ % AV_MAX_RD_ATOMIC] = *answer;
    responder->unacknowledged = 0; /* the answer confirms them */
    /* At once, so that a short READ sees memory as it was before the requests behind it. */
    if (av_responder_emit(qp) != AV_EMIT_DONE)
        av_peer_schedule(qp);
}

void av_responder_owe_ack(struct av_qp *qp, uint32_t psn, bool is_awaited)
{
    struct av_responder *responder = &qp->responder;
    const av_time now = qp->endpoint->now;
    responder->ack_psn = psn;
    responder->unacknowledged++;
    if (!is_awaited) {
        av_peer_hold_ack(qp, now + LEISURE);
        return;
    }
    responder->awaited_at = now;
    responder->holds_for_reply =
        responder->expects_reply && responder->unacknowledged <= MOST_HELD_FOR_REPLY;
    if (responder->holds_for_reply)
        av_peer_hold_ack(qp, now + QUICK_REPLY);
    else
        av_peer_schedule(qp);
}

void av_responder_owe_nak(struct av_qp *qp, uint32_t psn, uint8_t syndrome)
{
    struct av_responder *responder = &qp->responder;
    responder->nak = syndrome;
    responder->nak_psn = psn;
    responder->is_refusing = true;
    responder->message.is_open = false;
    av_peer_schedule(qp);
}

void av_responder_note_reply(struct av_qp *qp)
{
    struct av_responder *responder = &qp->responder;
    if (responder->awaited_at && qp->endpoint->now - responder->awaited_at < QUICK_REPLY) {
        if (responder->replies_to_trust > 0)
            responder->replies_to_trust--;
        else if (responder->expects_reply && responder->distrust > 0)
            responder->distrust--;
        else
            responder->expects_reply = true;
    }
    responder->awaited_at = 0;
}

void av_responder_held_in_vain(struct av_qp *qp)
{
    struct av_responder *responder = &qp->responder;
    if (!responder->holds_for_reply)
        return;
    responder->expects_reply = false;
    responder->replies_to_trust = responder->distrust;
    responder->distrust = (uint16_t)AV_MIN(2 * responder->distrust + 2, MOST_DISTRUST);
}

static struct av_piece piece_for(const struct av_qp *qp, uint8_t kind, uint32_t psn)
{
    struct av_piece piece = {
        .kind = kind,
        .flags = kind == AV_PIECE_READ_DATA ? 0 : AV_PIECE_FIRST | AV_PIECE_LAST,
        .attempt = qp->responder.attempt,
        .destination = qp->attr.dest_qp_num,
        .source = qp->number,
        .psn = psn,
    };
    if (qp->endpoint->carries_packets) {
        av_packet_label(qp, &piece);
        piece.messages = qp->responder.messages;
    }
    return piece;
}

static struct av_piece nak_of(const struct av_qp *qp)
{
    struct av_piece nak = piece_for(qp, AV_PIECE_NAK, qp->responder.nak_psn);
    nak.detail = qp->responder.nak;
    return nak;
}

enum queueing {
    QUEUED,
    NO_ROOM,
    NO_ACCESS,
};

static bool open_data(const struct av_qp *qp, const struct av_answer *answer,
                      const struct av_piece *piece, struct av_span *span)
{
    const struct ibv_sge range = {answer->value + piece->offset, piece->length, answer->rkey};
    return av_span_open(qp->pd, &range, IBV_ACCESS_REMOTE_READ, span);
}

static enum queueing queue_in_place(struct av_qp *qp, const struct av_answer *answer,
                                    const struct av_piece *piece)
{
    static uint8_t zeroes[sizeof(uint64_t)];
    struct av_payload payload = {0};
    if (answer->is_blank) {
        payload =
            (struct av_payload){zeroes, piece->length, {&qp->responder.sender, NULL, answer->psn}};
    } else if (piece->length > 0) {
        struct av_span span;
        if (!open_data(qp, answer, piece, &span))
            return NO_ACCESS;
        payload = (struct av_payload){
            .bytes = span.bytes,
            .length = piece->length,
            .tag = {&qp->responder.sender, span.region, answer->psn},
        };
    }
    return av_peer_queue(qp->peer, piece, &payload) ? QUEUED : NO_ROOM;
}

/* A QP of another lane may close a window at any moment, and can't revoke our payloads. So the data
 * is copied, and counts only if the window is still open afterwards. */
AV_ASIDE static enum queueing queue_from_window(struct av_qp *qp, const struct av_answer *answer,
                                                const struct av_piece *piece)
{
    uint8_t bytes[AV_PIECE_MAX_HEADER_BYTES + AV_MAX_DATAGRAM_BYTES];
    const uint32_t header_length = av_piece_encode(piece, bytes);
    struct av_span span;
    if (!open_data(qp, answer, piece, &span))
        return NO_ACCESS;
    av_dma_copy(bytes + header_length, span.bytes, piece->length);
    if (!open_data(qp, answer, piece, &span))
        return NO_ACCESS;
    const bool is_queued = qp->endpoint->carries_packets
                               ? av_peer_queue_packet(qp->peer, piece, bytes + header_length)
                               : av_peer_queue_copy(qp->peer, bytes, header_length, piece->length);
    return is_queued ? QUEUED : NO_ROOM;
}

AV_COLD static void deny_read(struct av_qp *qp, const struct av_answer *answer, uint32_t psn)
{
    const struct av_piece read = {.kind = AV_PIECE_READ,
                                  .psn = psn,
                                  .total = answer->length,
                                  .rkey = answer->rkey,
                                  .remote_address = answer->value};
    av_responder_start_over(qp);
    av_responder_deny(qp, &read, AV_NAK_REMOTE_ACCESS);
}

static bool queue_answer(struct av_qp *qp)
{
    struct av_responder *responder = &qp->responder;
    struct av_answer *answer = &responder->answers[responder->answers_sent % AV_MAX_RD_ATOMIC];
    struct av_piece piece = piece_for(qp, answer->kind, answer->psn);
    piece.operand = answer->value;
    if (answer->kind == AV_PIECE_NAK)
        piece.detail = AV_NAK_REMOTE_ACCESS;
    if (answer->kind == AV_PIECE_READ_DATA) {
        struct av_fragmenting how = av_peer_fragmenting(qp->peer);
        if (qp->endpoint->carries_packets)
            how = (struct av_fragmenting){.fragment_bytes = av_packet_bytes(qp)};
        if (answer->is_through_window)
            how.fragment_bytes = AV_MIN(how.fragment_bytes, AV_MAX_DATAGRAM_BYTES);
        piece.total = answer->length;
        av_fragment_next(&how, NULL, responder->answer_sent_bytes, &piece);
    }
    const enum queueing result = answer->is_through_window ? queue_from_window(qp, answer, &piece)
                                                           : queue_in_place(qp, answer, &piece);
    if (result == NO_ROOM)
        return false;
    if (result == NO_ACCESS) {
        /* It went while its data waited here. */
        const uint32_t packets =
            qp->endpoint->carries_packets ? piece.offset / av_packet_bytes(qp) : 0;
        const uint32_t psn = (answer->psn + packets) & AV_PSN_MASK;
        if (answer->is_repeat) {
            *answer = (struct av_answer){.kind = AV_PIECE_NAK, .psn = psn, .is_repeat = true};
            return true;
        }
        deny_read(qp, answer, psn);
        return true;
    }
    responder->answer_sent_bytes += piece.length;
    if (piece.flags & AV_PIECE_LAST) {
        responder->answers_sent++;
        responder->answer_sent_bytes = 0;
    }
    return true;
}

void av_responder_note_ack_sent(struct av_qp *qp)
{
    qp->responder.unacknowledged = 0;
    qp->responder.holds_for_reply = false;
    av_list_remove(&qp->in_holding);
}

enum av_emit av_responder_emit(struct av_qp *qp)
{
    struct av_responder *responder = &qp->responder;
    if (responder->answers_sent != responder->answers_queued && !queue_answer(qp))
        return AV_EMIT_FULL;
    if (responder->answers_sent != responder->answers_queued)
        return AV_EMIT_MORE;

    if (responder->unacknowledged > 0) {
        const struct av_piece ack = piece_for(qp, AV_PIECE_ACK, responder->ack_psn);
        if (!av_peer_queue(qp->peer, &ack, NULL))
            return AV_EMIT_FULL;
        av_responder_note_ack_sent(qp);
    }
    if (responder->nak) {
        const struct av_piece nak = nak_of(qp);
        if (!av_peer_queue(qp->peer, &nak, NULL))
            return AV_EMIT_FULL;
        responder->nak = 0;
    }
    return AV_EMIT_DONE;
}

void av_responder_repeat_ack(struct av_qp *qp)
{
    enum {
        COPIES = 2
    };
    const struct av_responder *responder = &qp->responder;
    if (!qp->endpoint->carries_packets || !av_qp_is_reliable(qp) || responder->messages == 0 ||
        responder->ack_psn != responder->expected_psn)
        return;
    const struct av_piece ack = piece_for(qp, AV_PIECE_ACK, responder->ack_psn);
    for (int i = 0; i < COPIES; i++)
        av_peer_leave_word(qp->peer, &ack);
}

void av_responder_take_leave(struct av_qp *qp)
{
    const struct av_responder *responder = &qp->responder;
    av_responder_repeat_ack(qp);
    if (responder->unacknowledged > 0) {
        const struct av_piece ack = piece_for(qp, AV_PIECE_ACK, responder->ack_psn);
        av_peer_leave_word(qp->peer, &ack);
    }
    if (responder->nak) {
        const struct av_piece nak = nak_of(qp);
        av_peer_leave_word(qp->peer, &nak);
    }
    av_responder_start_over(qp);
}
