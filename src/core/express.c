#include "core/express.h"

#include "core/dma.h"

enum {
    /* No fragment is shorter, and the message has one PSN at any path MTU. */
    LONGEST_MESSAGE = 256,
    WHOLE = AV_PIECE_FIRST | AV_PIECE_LAST,
    FREE_FLAGS = AV_PIECE_AWAITED | AV_PIECE_SOLICITED,
};

_Static_assert((int)LONGEST_MESSAGE <= (int)AV_MIN_FRAGMENT_BYTES, "it travels in one piece");

static bool may_go_at_once(const struct av_qp *qp, const struct av_send_request *request)
{
    const struct av_requester *requester = &qp->requester;
    const bool is_in_window =
        qp->sends.completed == requester->sending ||
        requester->next_psn - av_qp_send_at(qp, qp->sends.completed)->psn < AV_PSN_WINDOW;
    return request->kind == AV_PIECE_SEND && request->length - 1 < LONGEST_MESSAGE &&
           !(request->piece_flags & AV_PIECE_IMMEDIATE) && !request->is_fenced &&
           requester->sending + 1 == qp->sends.posted && requester->started == requester->sending &&
           !requester->is_cautious && !requester->paused_until && is_in_window && qp->peer &&
           av_list_is_empty(&qp->peer->qps_with_output) && av_list_is_empty(&qp->peer->last_words);
}

static uint8_t *payload_of(const struct av_qp *qp, struct av_send_request *request)
{
    if (request->is_inline)
        return (uint8_t *)request->sges;
    const struct ibv_sge *sge = request->sges;
    const struct av_region *region =
        sge->length == request->length
            ? av_region_find(qp->pd, sge->lkey, sge->addr, sge->length, 0)
            : NULL;
    return region ? av_region_at(region, sge->addr) : NULL;
}

static inline uint8_t *put_headers(const struct av_qp *qp, const struct av_send_request *request,
                                   bool with_ack, uint8_t *at)
{
    const uint32_t destination = qp->attr.dest_qp_num;
    if (with_ack)
        at = av_piece_put_base(
            at, (struct av_piece_base){
                    av_piece_word(AV_PIECE_ACK, destination, WHOLE, qp->number),
                    av_piece_word(qp->responder.attempt, qp->responder.ack_psn, 0, 0),
                });
    return av_piece_put_base(
        at, (struct av_piece_base){
                av_piece_word(AV_PIECE_SEND, destination, request->piece_flags | WHOLE, qp->number),
                av_piece_word(qp->requester.attempt, qp->requester.next_psn,
                              (uint8_t)qp->attr.path_mtu, request->length),
            });
}

static bool queue(struct av_qp *qp, struct av_send_request *request, bool with_ack, bool is_last)
{
    const struct av_backend *backend = qp->peer->backend;
    struct av_path *path = qp->peer->path;
    const uint32_t header_bytes = (1U + with_ack) * AV_PIECE_BASE_BYTES;
    const uint8_t *payload = payload_of(qp, request);
    if (!payload)
        return false;
    if (!backend->reserve) {
        /* All as header, which backends copy. */
        uint8_t bytes[2 * AV_PIECE_BASE_BYTES + LONGEST_MESSAGE];
        av_dma_copy(put_headers(qp, request, with_ack, bytes), payload, request->length);
        return backend->queue(path, bytes, header_bytes + request->length, &(struct av_payload){0});
    }
    uint8_t *place = backend->reserve(path, header_bytes + request->length, is_last);
    if (!place)
        return false;
    av_dma_copy(put_headers(qp, request, with_ack, place), payload, request->length);
    if (is_last)
        backend->hand_over(path);
    return true;
}

bool av_express_send(struct av_qp *qp, struct av_send_request *request, bool is_last)
{
    struct av_requester *requester = &qp->requester;
    /* With nothing scheduled, an ACK is all that the responder can owe. */
    const bool with_ack = qp->responder.unacknowledged > 0;
    if (!may_go_at_once(qp, request) || !queue(qp, request, with_ack, is_last))
        return false;
    if (with_ack)
        av_responder_note_ack_sent(qp);
    request->psn = requester->next_psn;
    request->end_psn = ++requester->next_psn;
    requester->started = ++requester->sending;
    av_peer_wants_flush(qp->peer);
    return true;
}

static bool take_send(struct av_qp *qp, const struct av_piece *send, const uint8_t *payload)
{
    struct av_responder *responder = &qp->responder;
    if (send->psn != responder->expected_psn || send->attempt != responder->attempt ||
        !responder->is_established || responder->is_refusing || responder->message.is_open ||
        av_work_queue_is_idle(&qp->receives))
        return false;
    const struct av_receive_request *receive =
        av_work_queue_at(&qp->receives, qp->receives.completed);
    const struct ibv_sge *sge = receive->sges;
    if (receive->capacity < send->length || sge->length < send->length)
        return false;
    const struct av_region *region =
        av_region_find(qp->pd, sge->lkey, sge->addr, send->length, IBV_ACCESS_LOCAL_WRITE);
    if (!region)
        return false;

    av_dma_copy_in_order(av_region_at(region, sge->addr), payload, send->length);
    responder->expected_psn = (send->psn + 1) & AV_PSN_MASK;
    av_responder_owe_ack(qp, responder->expected_psn, send->flags & AV_PIECE_AWAITED);
    av_qp_complete_receive(qp,
                           &(struct av_completion){.byte_len = send->length,
                                                   .solicited = send->flags & AV_PIECE_SOLICITED});
    return true;
}

__attribute__((flatten)) size_t av_express_deliver(struct av_peer *peer, const uint8_t *bytes,
                                                   size_t length)
{
    size_t used = 0;
    while (length - used >= AV_PIECE_BASE_BYTES) {
        struct av_piece piece;
        av_piece_take_base(bytes + used, &piece);
        struct av_qp *qp = av_endpoint_qp(peer->endpoint, piece.destination);
        const size_t payload_at = used + AV_PIECE_BASE_BYTES;
        if (!qp || qp->peer != peer || qp->attr.dest_qp_num != piece.source ||
            (piece.flags & ~FREE_FLAGS) != WHOLE)
            break;
        if (piece.kind == AV_PIECE_ACK && piece.length == 0)
            av_completer_take_ack(qp, piece.attempt, piece.psn);
        else if (piece.kind != AV_PIECE_SEND || piece.length - 1 >= LONGEST_MESSAGE ||
                 piece.length > length - payload_at || !take_send(qp, &piece, bytes + payload_at))
            break;
        used = payload_at + piece.length;
    }
    return used;
}
