/* Finding the QP that a packet is for. */
#include "core/datagram.h"
#include "core/deputy.h"
#include "core/explain.h"
#include "core/packets.h"
#include "core/xrc.h"

static void take_datagram(struct av_endpoint *endpoint, const struct av_packet *packet)
{
    struct av_piece piece = *packet->piece;
    piece.detail = true;
    const struct av_datagram datagram = {.piece = &piece,
                                         .payload = packet->payload,
                                         .from = packet->from,
                                         .network_header = packet->network_header};
    struct av_qp *qp = av_endpoint_qp(endpoint, piece.destination);
    if (!qp)
        av_explain_drop(NULL, &datagram);
    if (!qp || !av_datagram_deliver(qp, &datagram))
        av_count(endpoint->counters, AV_COUNT_RECEIVE_DISCARDS, 1);
}

/* A connected QP hears only its peer's host. */
static struct av_qp *addressee(const struct av_endpoint *endpoint, const struct av_packet *packet)
{
    struct av_qp *qp = av_endpoint_qp(endpoint, packet->piece->destination);
    return qp && qp->peer && qp->service == packet->piece->service &&
                   av_address_equal(&qp->peer->path->location.address, packet->from)
               ? qp
               : NULL;
}

static struct av_peer *sender_of(struct av_transport *transport, const struct av_packet *packet)
{
    const struct av_location host = {*packet->from, transport->backend->packets->port};
    const struct av_path *path = av_transport_admit(transport, &host);
    return path ? path->peer : NULL;
}

/* The target fails, as for any invalid request. Once failed, it says so again. */
static void refuse_for_target(struct av_transport *transport, struct av_xrc_target *target,
                              const struct av_packet *packet)
{
    const uint32_t state = target->state;
    const struct av_location expected = av_xrc_target_peer(target);
    if (state == IBV_QPS_RESET || state == IBV_QPS_INIT ||
        packet->piece->psn != target->expected_psn ||
        !av_address_equal(&expected.address, packet->from))
        return;
    if (state != IBV_QPS_ERR)
        av_log_limited(AV_LOG_CAUSE, 0,
                       "XRC_RECV QP %#x failed: it refuses a request from QP %#x at %s: its domain "
                       "has no SRQ %#x",
                       packet->piece->destination, (uint32_t)target->peer_qp_number,
                       av_address_format(packet->from).text, packet->piece->selector);
    target->state = IBV_QPS_ERR;
    av_count(transport->config.endpoint->counters, AV_COUNT_REQUESTS_REJECTED, 1);
    const struct av_piece nak = {.kind = AV_PIECE_NAK,
                                 .service = AV_SERVICE_XRC,
                                 .flags = AV_PIECE_FIRST | AV_PIECE_LAST,
                                 .detail = AV_NAK_INVALID_REQUEST,
                                 .traffic_class = (uint8_t)target->traffic_class,
                                 .destination = target->peer_qp_number,
                                 .psn = packet->piece->psn,
                                 .messages = target->messages};
    struct av_peer *peer = sender_of(transport, packet);
    if (peer)
        (void)av_peer_queue_packet(peer, &nak, NULL);
}

static bool take_xrc_request(struct av_transport *transport, const struct av_packet *packet)
{
    const struct av_endpoint *endpoint = transport->config.endpoint;
    const struct av_piece *piece = packet->piece;
    const struct av_qp *anchor = av_endpoint_qp(endpoint, piece->selector);
    if (anchor && anchor->type == IBV_QPT_XRC_RECV && anchor->srq &&
        av_xrc_table_find(&anchor->srq->xrcd->table, piece->destination)) {
        struct av_peer *peer = sender_of(transport, packet);
        struct av_qp *deputy = peer ? av_deputy_for(peer, piece, &(uint8_t){0}) : NULL;
        if (deputy)
            av_packet_responder_take(deputy, piece, packet->payload);
        return true;
    }
    const struct av_qp *handle = av_endpoint_qp(endpoint, piece->destination);
    struct av_xrc_target *target = handle ? handle->xrc.target : NULL;
    if (target && target->number == piece->destination)
        refuse_for_target(transport, target, packet);
    return handle != NULL;
}

bool av_transport_take_packet(struct av_transport *transport, const struct av_packet *packet)
{
    struct av_endpoint *endpoint = transport->config.endpoint;
    const struct av_piece *piece = packet->piece;
    av_count_received(endpoint->counters, piece->length);
    if (piece->service == AV_SERVICE_XRC && av_piece_is_request(piece))
        return take_xrc_request(transport, packet);
    struct av_qp *qp = addressee(endpoint, packet);
    if (piece->service == AV_SERVICE_UD)
        take_datagram(endpoint, packet);
    else if (qp && av_piece_is_request(piece))
        av_packet_responder_take(qp, piece, packet->payload);
    else if (qp)
        av_packet_completer_take(qp, piece, packet->payload);
    else if (av_piece_is_request(piece))
        av_explain_stray(endpoint, piece, packet->from);
    return true;
}
