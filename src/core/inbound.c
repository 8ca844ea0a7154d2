#include "core/inbound.h"

#include "capture/tap.h"
#include "core/datagram.h"
#include "core/deputy.h"
#include "core/dma.h"
#include "core/explain.h"
#include "core/express.h"
#include "core/numbers.h"
#include "core/peer.h"
#include "core/qp.h"
#include "core/system.h"

void av_inbound_forget(struct av_inbound *inbound, const struct av_qp *qp)
{
    if (inbound->qp == qp) {
        inbound->qp = NULL;
        inbound->assembly = NULL;
    }
}

/* Answers a request that no connected QP owns. If the path is full the answer is dropped, and the
 * requester's query asks for it again. */
static void refuse(struct av_peer *peer, uint8_t syndrome)
{
    const struct av_piece *request = &peer->inbound.piece;
    const uint64_t burst =
        (uint64_t)request->destination << 32 | (uint64_t)request->source << 8 | request->attempt;
    if (burst == peer->inbound.last_refused && request->kind != AV_PIECE_QUERY)
        return;
    av_explain_stray(peer->endpoint, request, &peer->path->location.address);
    /* It must not overtake the last ACK of the QP that has gone. */
    if (!av_list_is_empty(&peer->last_words))
        return;
    const struct av_piece refusal = {
        .kind = AV_PIECE_NAK,
        .flags = AV_PIECE_FIRST | AV_PIECE_LAST,
        .attempt = request->attempt,
        .detail = syndrome,
        .destination = request->source,
        .source = request->destination,
    };
    if (av_peer_queue(peer, &refusal, NULL))
        peer->inbound.last_refused = burst;
}

static void abort_piece(struct av_inbound *inbound, enum av_abort_cause cause)
{
    if (!inbound->assembly)
        return;
    inbound->assembly->is_open = false;
    inbound->assembly = NULL;
    if (av_piece_is_request(&inbound->piece))
        av_responder_abort(inbound->qp, &inbound->piece, cause);
    else
        av_completer_abort(inbound->qp, cause);
}

static void advance(struct av_inbound *inbound, uint32_t length)
{
    inbound->payload_left -= length;
    if (inbound->payload_left > 0 || !inbound->assembly)
        return;
    if (inbound->piece.flags & AV_PIECE_LAST) {
        if (!av_assembly_finish(inbound->assembly))
            abort_piece(inbound, AV_ABORT_NO_ACCESS);
        else if (av_piece_is_request(&inbound->piece))
            av_responder_finish(inbound->qp, &inbound->piece);
        else
            av_completer_finish(inbound->qp);
    }
    inbound->assembly = NULL;
}

/* A connected QP hears only its peer. Returns NULL, with the reason, for any other. */
static struct av_qp *addressee(struct av_peer *peer, const struct av_piece *piece,
                               uint8_t *syndrome)
{
    if (piece->service == AV_SERVICE_XRC)
        return av_deputy_for(peer, piece, syndrome);
    struct av_qp *qp = av_endpoint_qp(peer->endpoint, piece->destination);
    if (qp && qp->peer == peer && qp->attr.dest_qp_num == piece->source &&
        (qp->service == piece->service || !av_piece_is_request(piece)))
        return qp;
    const bool is_held = qp && qp->peer && qp->peer->absence.is_holder;
    const bool may_yet_connect =
        qp &&
        (qp->state == IBV_QPS_RESET || qp->state == IBV_QPS_INIT ||
         (qp->peer && qp->peer != peer && !is_held && av_absence_may_succeed(peer, qp->peer)));
    *syndrome = is_held ? AV_NO_ANSWER : may_yet_connect ? AV_NAK_NOT_READY : AV_NAK_GONE;
    return NULL;
}

AV_ASIDE static void take_note(struct av_peer *peer, const struct av_piece *piece)
{
    if (peer->endpoint->only_forwards)
        av_absence_forward(peer);
    else
        av_absence_take_note(peer, piece);
}

static bool begin_piece(struct av_peer *peer, const uint8_t *header)
{
    struct av_inbound *inbound = &peer->inbound;
    const struct av_piece *piece = &inbound->piece;
    if (!av_piece_decode(header, &inbound->piece))
        return false;
    if (peer->tap)
        av_tap_header(peer->tap, piece);
    av_count_received(peer->endpoint->counters, piece->length);
    inbound->payload_left = piece->length;
    inbound->qp = NULL;
    if (piece->kind == AV_PIECE_NOTE || peer->endpoint->only_forwards) {
        take_note(peer, piece);
        return true;
    }
    if (piece->service == AV_SERVICE_UD) {
        if (piece->length == 0)
            av_datagram_take(peer, piece, 0, header, 0);
        return true;
    }

    uint8_t syndrome = 0;
    inbound->qp = addressee(peer, piece, &syndrome);
    if (!av_piece_is_request(piece))
        inbound->assembly = inbound->qp ? av_completer_begin(inbound->qp, piece) : NULL;
    else if (inbound->qp)
        inbound->assembly = av_responder_begin(inbound->qp, piece);
    else if (syndrome != AV_NO_ANSWER)
        refuse(peer, syndrome);
    advance(inbound, 0);
    return true;
}

static size_t padding_length(const uint8_t *bytes, size_t length)
{
    size_t zeros = 0;
    while (zeros < length && bytes[zeros] == 0)
        zeros++;
    return zeros;
}

/* Returns the bytes used, or 0 if they are no header. */
AV_ASIDE static size_t take_header(struct av_peer *peer, const uint8_t *bytes, size_t length)
{
    struct av_inbound *inbound = &peer->inbound;
    if (inbound->header_fill == 0 && length >= AV_PIECE_BASE_BYTES) {

        /* A copy, since the sender may still be able to change the bytes. */
        memcpy(inbound->header, bytes, AV_PIECE_BASE_BYTES);
        const uint32_t needed = av_piece_header_length(inbound->header);
        if (needed > 0 && needed <= length) {
            av_dma_copy(&inbound->header[AV_PIECE_BASE_BYTES], bytes + AV_PIECE_BASE_BYTES,
                        needed - AV_PIECE_BASE_BYTES);
            return begin_piece(peer, inbound->header) ? needed : 0;
        }
    }
    if (inbound->header_fill == 0 && bytes[0] == 0)
        return padding_length(bytes, length);

    const bool has_base = inbound->header_fill >= AV_PIECE_BASE_BYTES;
    const uint32_t goal = has_base ? av_piece_header_length(inbound->header) : AV_PIECE_BASE_BYTES;
    const uint32_t used = (uint32_t)AV_MIN(length, goal - inbound->header_fill);
    memcpy(&inbound->header[inbound->header_fill], bytes, used);
    inbound->header_fill += used;
    if (inbound->header_fill < AV_PIECE_BASE_BYTES)
        return used;
    const uint32_t needed = av_piece_header_length(inbound->header);
    if (inbound->header_fill < needed)
        return used;
    inbound->header_fill = 0;
    return needed > 0 && begin_piece(peer, inbound->header) ? used : 0;
}

static uint32_t next_offset(const struct av_inbound *inbound)
{
    return inbound->piece.offset + inbound->piece.length - inbound->payload_left;
}

AV_ASIDE static size_t take_payload(struct av_peer *peer, const uint8_t *bytes, size_t length)
{
    struct av_inbound *inbound = &peer->inbound;
    const uint32_t used = (uint32_t)AV_MIN(length, inbound->payload_left);
    if (peer->tap)
        av_tap_payload(peer->tap, bytes, used);
    if (inbound->piece.service == AV_SERVICE_UD)
        av_datagram_take(peer, &inbound->piece, next_offset(inbound), bytes, used);
    if (inbound->assembly &&
        !av_assembly_store(inbound->assembly, next_offset(inbound), bytes, used))
        abort_piece(inbound, AV_ABORT_NO_ACCESS);
    advance(inbound, used);
    return used;
}

AV_HOT bool av_peer_deliver(struct av_peer *peer, const uint8_t *bytes, size_t length)
{
    av_peer_heard(peer);
    struct av_inbound *inbound = &peer->inbound;
    while (length > 0) {
        size_t used =
            inbound->payload_left == 0 && inbound->header_fill == 0 && !peer->endpoint->is_unusual
                ? av_express_deliver(peer, bytes, length)
                : 0;
        if (used == 0)
            used = inbound->payload_left > 0 ? take_payload(peer, bytes, length)
                                             : take_header(peer, bytes, length);
        if (used == 0)
            return false;
        bytes += used;
        length -= used;
    }
    return true;
}

unsigned av_peer_landing(struct av_peer *peer, struct iovec spans[AV_MAX_LANDING_SPANS])
{
    struct av_inbound *inbound = &peer->inbound;
    if (!inbound->assembly || peer->tap)
        return 0;
    return av_assembly_spans(inbound->assembly, next_offset(inbound), inbound->payload_left, spans);
}

void av_peer_landed(struct av_peer *peer, size_t length)
{
    av_peer_heard(peer);
    advance(&peer->inbound, (uint32_t)length);
}

void av_peer_landing_faulted(struct av_peer *peer)
{
    abort_piece(&peer->inbound, AV_ABORT_NO_ACCESS);
}

bool av_peer_omit(struct av_peer *peer, size_t length)
{
    if (length > peer->inbound.payload_left)
        return false;
    if (peer->tap)
        av_tap_omission(peer->tap);
    abort_piece(&peer->inbound, AV_ABORT_REVOKED);
    advance(&peer->inbound, (uint32_t)length);
    return true;
}
