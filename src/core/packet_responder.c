/* Putting request packets in sequence, and turning them into the pieces of a message. */
#include "core/explain.h"
#include "core/packets.h"

/* The message stays open: the requester goes on from that packet. */
static void ask_for_expected(struct av_qp *qp, const struct av_piece *packet)
{
    struct av_responder *responder = &qp->responder;
    const bool is_open = responder->message.is_open;
    av_count(qp->endpoint->counters, AV_COUNT_OUT_OF_SEQUENCE, 1);
    if (responder->is_refusing && responder->nak_psn == responder->expected_psn)
        return;
    av_explain_sequence(qp, packet);
    av_responder_owe_nak(qp, responder->expected_psn, AV_NAK_SEQUENCE);
    responder->message.is_open = is_open;
}

/* The requester has gone back to `psn`, and will ask for these again. */
static void drop_answers_from(struct av_qp *qp, uint32_t psn)
{
    struct av_responder *responder = &qp->responder;
    for (; responder->answers_queued != responder->answers_sent; responder->answers_queued--) {
        const struct av_answer *answer =
            &responder->answers[(responder->answers_queued - 1) % AV_MAX_RD_ATOMIC];
        const uint32_t last =
            answer->psn + av_psn_count(answer->length, (uint8_t)qp->attr.path_mtu) - 1;
        if (av_psn_distance(psn, last) >= AV_PSN_WINDOW)
            return;
    }
    av_responder_drop_answers(qp);
}

/* No requester may have more open than we have room for, so it has had the oldest answer. */
static void make_room_to_answer(struct av_responder *responder)
{
    if (responder->answers_queued - responder->answers_sent == AV_MAX_RD_ATOMIC &&
        responder->answers[responder->answers_sent % AV_MAX_RD_ATOMIC].is_repeat) {
        responder->answers_sent++;
        responder->answer_sent_bytes = 0;
    }
}

static bool remembers_atomic(const struct av_responder *responder, uint32_t psn)
{
    for (uint32_t i = 0; i < AV_MIN(responder->atomics_done, AV_MAX_RD_ATOMIC); i++)
        if (responder->atomics[i].psn == psn)
            return true;
    return false;
}

/* One that matches nothing that we did is dropped: it may be a stray of long ago. */
static void take_duplicate(struct av_qp *qp, const struct av_piece *packet, uint32_t behind)
{
    const struct av_responder *responder = &qp->responder;
    av_count(qp->endpoint->counters, AV_COUNT_DUPLICATE_REQUESTS, 1);
    if (packet->kind <= AV_PIECE_WRITE) {
        if (packet->flags & (AV_PIECE_AWAITED | AV_PIECE_LAST)) {
            av_responder_owe_ack(qp, responder->expected_psn, true);
            av_peer_schedule(qp);
        }
        return;
    }
    const bool is_known = packet->kind == AV_PIECE_READ
                              ? av_psn_count(packet->total, (uint8_t)qp->attr.path_mtu) <= behind &&
                                    packet->total <= AV_MAX_MESSAGE_BYTES &&
                                    (qp->attr.qp_access_flags & IBV_ACCESS_REMOTE_READ)
                              : remembers_atomic(responder, packet->psn);
    if (is_known && (qp->state != IBV_QPS_ERR || responder->fatal_nak)) {
        drop_answers_from(qp, packet->psn);
        make_room_to_answer(&qp->responder);
        av_responder_answer_again(qp, packet);
    }
}

/* Gives the piece its place in the message. False if the packet can't stand there. */
static bool place(struct av_qp *qp, struct av_piece *piece)
{
    struct av_responder *responder = &qp->responder;
    const bool is_first = piece->flags & AV_PIECE_FIRST;
    const uint32_t full = av_packet_bytes(qp);
    if (is_first == responder->message.is_open ||
        (piece->flags & AV_PIECE_LAST ? piece->length > full || (piece->length == 0 && !is_first)
                                      : piece->length != full))
        return false;
    piece->detail = (uint8_t)qp->attr.path_mtu;
    if (!is_first) {
        piece->offset = responder->message.admitted;
        piece->total = responder->message.total;
        piece->psn = (piece->psn - piece->offset / full) & AV_PSN_MASK;
        responder->is_variant = piece->is_variant; /* only the last packet tells */
    }
    if (piece->kind == AV_PIECE_SEND && !(is_first && (piece->flags & AV_PIECE_LAST))) {
        piece->flags |= AV_PIECE_OPEN_ENDED;
        piece->total = piece->offset + piece->length;
    }
    return piece->total <= AV_MAX_MESSAGE_BYTES && piece->offset + piece->length <= piece->total;
}

/* Returns whether it was taken. */
static bool execute(struct av_qp *qp, const struct av_piece *packet, const uint8_t *payload)
{
    struct av_piece piece = *packet;
    struct av_assembly *message = place(qp, &piece)
                                      ? av_responder_execute(qp, &piece)
                                      : av_responder_reject(qp, &piece, AV_NAK_INVALID_REQUEST);
    if (!message)
        return false;
    const bool is_last = piece.flags & AV_PIECE_LAST;
    if (!av_assembly_store(message, piece.offset, payload, piece.length) ||
        (is_last && !av_assembly_finish(message))) {
        av_responder_abort(qp, &piece, AV_ABORT_NO_ACCESS);
        return false;
    }
    if (is_last) {
        av_responder_finish(qp, &piece);
        return true;
    }
    av_responder_expect(qp, (packet->psn + 1) & AV_PSN_MASK);
    if (piece.flags & AV_PIECE_AWAITED) {
        av_responder_owe_ack(qp, qp->responder.expected_psn, false);
        av_peer_schedule(qp);
    }
    return true;
}

static void take_expected(struct av_qp *qp, const struct av_piece *packet, const uint8_t *payload)
{
    struct av_responder *responder = &qp->responder;
    const bool was_open = responder->message.is_open;
    responder->is_refusing = false;
    responder->nak = 0;
    if (packet->kind >= AV_PIECE_READ)
        make_room_to_answer(responder);
    (void)execute(qp, packet, payload);
    if (!responder->nak)
        return;
    /* A NAK names the packet, not its message. */
    responder->nak_psn = packet->psn;
    if (responder->fatal_nak)
        responder->fatal_psn = packet->psn;
    else /* a WRITE finds no receive only at its last packet */
        responder->message.is_open = was_open;
}

/* A message with a gap is dropped, and its receive serves the next. */
static void take_unreliable(struct av_qp *qp, const struct av_piece *packet, const uint8_t *payload)
{
    struct av_responder *responder = &qp->responder;
    if (packet->flags & AV_PIECE_FIRST || packet->psn != responder->expected_psn)
        responder->message.is_open = false;
    if (!execute(qp, packet, payload))
        responder->message.is_open = false;
    responder->nak = 0;
    av_responder_note_ack_sent(qp);
}

void av_packet_responder_take(struct av_qp *qp, const struct av_piece *packet,
                              const uint8_t *payload)
{
    const struct av_responder *responder = &qp->responder;
    const bool has_failed = qp->state == IBV_QPS_ERR;
    const uint32_t behind = av_psn_distance(packet->psn, responder->expected_psn);
    if (!av_qp_is_reliable(qp)) {
        if (!has_failed)
            take_unreliable(qp, packet, payload);
    } else if (responder->fatal_nak && (packet->psn == responder->fatal_psn || behind == 0)) {
        av_responder_owe_nak(qp, packet->psn, responder->fatal_nak);
    } else if (behind > 0 && behind <= AV_PSN_WINDOW) {
        /* Else a first PSN that is too low would have its messages confirmed unseen. */
        if (responder->is_established)
            take_duplicate(qp, packet, behind);
        else
            av_explain_sequence(qp, packet);
    } else if (!has_failed && behind == 0) {
        take_expected(qp, packet, payload);
    } else if (!has_failed) {
        ask_for_expected(qp, packet);
    } else {
        av_explain_stray(qp->endpoint, packet, &qp->peer->path->location.address);
    }
}
