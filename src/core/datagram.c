#include "core/datagram.h"

#include "capture/capture.h"
#include "capture/tap.h"
#include "core/address_handle.h"
#include "core/dma.h"
#include "core/explain.h"
#include "core/group_socket.h"
#include "core/qp_tally.h"
#include "core/route.h"
#include "core/system.h"
#include "inject/inject.h"

#include <stdlib.h>

#define RETRY_INTERVAL (50 * AV_MICROSECOND)

enum {
    /* What InfiniBand puts between a GRH and the end of the packet, beside the payload. */
    NEXT_HEADER_IS_TRANSPORT = 0x1b,
    TRANSPORT_BYTES = 12 + 8 + 4,
};

/* A piece's `operand`, from the high bits down. */
struct labels {
    uint32_t flow;
    uint16_t source_lid;
    uint8_t service_level;
    uint8_t hop_limit;
};

static uint64_t pack(struct labels labels)
{
    return (uint64_t)labels.flow << 32 | (uint32_t)labels.source_lid << 16 |
           (uint32_t)labels.service_level << 8 | labels.hop_limit;
}

static struct labels unpack(uint64_t word)
{
    return (struct labels){(uint32_t)(word >> 32), (uint16_t)(word >> 16), (uint8_t)(word >> 8),
                           (uint8_t)word};
}

/* Returns the piece's length, or 0 if a key fails. */
static uint32_t compose(const struct av_qp *qp, const struct av_send_request *request,
                        uint8_t *bytes)
{
    const struct av_route *route = &request->route;
    const struct av_piece piece = {
        .kind = AV_PIECE_SEND,
        .service = AV_SERVICE_UD,
        .flags = request->piece_flags | AV_PIECE_FIRST | AV_PIECE_LAST,
        .detail = route->is_global,
        .destination = request->remote_qp_number,
        .source = qp->number,
        .psn = qp->requester.next_psn,
        .length = request->length,
        .immediate = request->immediate,
        .selector = request->selector,
        .operand = pack((struct labels){route->flow, qp->endpoint->node->host.lid,
                                        route->service_level, route->hop_limit}),
    };
    const uint32_t header_length = av_piece_encode(&piece, bytes);
    if (request->is_inline)
        av_dma_copy(bytes + header_length, (const uint8_t *)request->sges, request->length);
    else if (!av_scatter_load(qp->pd, request->sges, bytes + header_length, request->length))
        return 0;
    return header_length + request->length;
}

static struct av_peer *peer_for(struct av_endpoint *endpoint, const struct av_send_request *request)
{
    struct av_location location = {.address = request->route.address};
    if (request->route.leads_nowhere ||
        !av_route_to_port(endpoint->node, request->remote_qp_number, &location.port))
        return NULL;
    return av_endpoint_peer(endpoint, &location);
}

static bool queue_packet(struct av_peer *peer, const struct av_route *route, const uint8_t *bytes)
{
    struct av_piece piece;
    (void)av_piece_decode(bytes, &piece);
    piece.flags &= (uint8_t)~AV_PIECE_AWAITED;
    piece.traffic_class = (uint8_t)(route->flow >> AV_GRH_CLASS_SHIFT);
    /* Each process has a QP that stands in for its host's QP1. */
    if (piece.destination == AV_MANAGEMENT_QP_NUMBER)
        piece.source = AV_MANAGEMENT_QP_NUMBER;
    av_mailbag_set_in_use(peer, true);
    peer->asked_at = peer->endpoint->now;
    return av_peer_queue_packet(peer, &piece, bytes + av_piece_header_length(bytes));
}

/* False if it has to wait. */
static bool dispatch(struct av_endpoint *endpoint, const struct av_send_request *request,
                     const uint8_t *piece, uint32_t length)
{
    bool has_left;
    if (av_address_is_group(&request->route.address)) {
        if (endpoint->presence == AV_PAUSED)
            return false;
        has_left = request->remote_qp_number == AV_GROUP_QP_NUMBER && !request->is_injected &&
                   av_group_socket_send(endpoint->node, &endpoint->group_fd, &request->route, piece,
                                        length);
        av_count(endpoint->counters, AV_COUNT_MULTICAST_SENT, has_left);
    } else {
        struct av_peer *peer = peer_for(endpoint, request);
        if (peer && endpoint->carries_packets)
            return queue_packet(peer, &request->route, piece);
        if (peer && !av_mailbag_add(peer, piece, length))
            return false;
        has_left = peer != NULL;
    }
    if (has_left) {
        av_count_sent(endpoint->counters, request->length);
    } else {
        av_explain_unsent(request);
        av_count(endpoint->counters, AV_COUNT_SEND_DISCARDS, 1);
    }
    return true;
}

/* Before it leaves, since another lane of this process may answer at once. */
AV_ASIDE static void capture(const struct av_endpoint *endpoint, struct av_send_request *request,
                             const uint8_t *bytes)
{
    const struct av_route *route = &request->route;
    const bool is_real_packet = endpoint->carries_packets && !av_address_is_group(&route->address);
    struct av_piece piece;
    if (!request->is_in_capture && !route->leads_nowhere && !is_real_packet &&
        av_piece_decode(bytes, &piece))
        av_capture_datagram_sent(endpoint->node, &route->address, &piece,
                                 bytes + av_piece_header_length(bytes));
    request->is_in_capture = true;
}

AV_ASIDE void av_datagram_send_posted(struct av_qp *qp)
{
    struct av_requester *requester = &qp->requester;
    uint8_t piece[AV_PIECE_MAX_HEADER_BYTES + AV_MAX_DATAGRAM_BYTES];
    while (qp->state == IBV_QPS_RTS && !av_work_queue_is_idle(&qp->sends)) {
        struct av_send_request *request = av_qp_send_at(qp, qp->sends.completed);
        const uint32_t length = compose(qp, request, piece);
        if (length == 0 || request->status != IBV_WC_SUCCESS) {
            av_completer_fail(qp,
                              length ? (enum ibv_wc_status)request->status : IBV_WC_LOC_PROT_ERR);
            return;
        }
        if (qp->endpoint->is_captured)
            capture(qp->endpoint, request, piece);
        if (!dispatch(qp->endpoint, request, piece, length)) {
            av_timer_arm(&qp->endpoint->timers, &requester->timer,
                         qp->endpoint->now + RETRY_INTERVAL);
            return;
        }
        requester->next_psn++;
        av_qp_complete_send(qp, IBV_WC_SUCCESS);
        requester->sending = requester->started = qp->sends.completed;
    }
}

static bool store_grh(const struct av_qp *qp, const struct av_receive_request *receive,
                      const struct av_datagram *datagram)
{
    if (datagram->network_header)
        return av_scatter_store(qp->receive_pd, receive->sges, 0, datagram->network_header,
                                sizeof(struct ibv_grh));
    const struct av_piece *piece = datagram->piece;
    const struct labels labels = unpack(piece->operand);
    const uint32_t padded = (piece->length + 3) & ~3U;
    const uint32_t immediate = piece->flags & AV_PIECE_IMMEDIATE ? sizeof piece->immediate : 0;
    struct ibv_grh grh = {
        .version_tclass_flow = htobe32(labels.flow),
        .paylen = htobe16((uint16_t)(TRANSPORT_BYTES + immediate + padded)),
        .next_hdr = NEXT_HEADER_IS_TRANSPORT,
        .hop_limit = labels.hop_limit,
    };
    memcpy(grh.sgid.raw, datagram->from->bytes, sizeof grh.sgid.raw);
    memcpy(grh.dgid.raw, datagram->to->bytes, sizeof grh.dgid.raw);
    return av_scatter_store(qp->receive_pd, receive->sges, 0, (const uint8_t *)&grh, sizeof grh);
}

static enum ibv_wc_status store(const struct av_qp *qp, const struct av_receive_request *receive,
                                const struct av_datagram *datagram)
{
    const struct av_piece *piece = datagram->piece;
    if (sizeof(struct ibv_grh) + piece->length > receive->capacity)
        return IBV_WC_LOC_LEN_ERR;
    const bool is_stored = (!piece->detail || store_grh(qp, receive, datagram)) &&
                           av_scatter_store(qp->receive_pd, receive->sges, sizeof(struct ibv_grh),
                                            datagram->payload, piece->length);
    return is_stored ? IBV_WC_SUCCESS : IBV_WC_LOC_PROT_ERR;
}

/* RoCE has no service level. Mellanox's adapters put the kind of IP header there, and UCX drops
 * every datagram if they don't. */
static uint8_t roce_packet_type(const uint8_t *network_header)
{
    enum {
        UDP_OVER_IPV6 = 0x9,
        UDP_OVER_IPV4 = 0xa,
    };
    return network_header[0] ? UDP_OVER_IPV6 : UDP_OVER_IPV4;
}

bool av_datagram_deliver(struct av_qp *qp, const struct av_datagram *datagram)
{
    const struct av_piece *piece = datagram->piece;
    if (av_inject_port_is_down())
        return false;
    if (qp->service != AV_SERVICE_UD || qp->state < IBV_QPS_RTR || qp->state == IBV_QPS_ERR) {
        av_explain_drop(qp, datagram);
        return false;
    }
    if (piece->selector != qp->attr.qkey) {
        av_explain_drop(qp, datagram);
        av_count(qp->endpoint->counters, AV_COUNT_QKEY_VIOLATIONS, 1);
        return false;
    }
    const struct av_receive_request *receive = av_qp_next_receive(qp);
    if (!receive) {
        av_explain_drop(qp, datagram);
        av_count(qp->endpoint->counters, AV_COUNT_RECEIVE_DISCARDS, 1);
        return true;
    }
    const struct labels labels = unpack(piece->operand);
    const enum ibv_wc_status status = store(qp, receive, datagram);
    if (status != IBV_WC_SUCCESS)
        av_explain_bad_receive(qp, datagram, status);
    else if (qp->tally.flow)
        av_flow_add_message(&av_qp_flow_to(qp, datagram->from, piece->source)->counts.received,
                            piece->length);
    struct av_completion completion = {
        .wc.status = status,
        .wc.byte_len =
            status == IBV_WC_SUCCESS ? (uint32_t)sizeof(struct ibv_grh) + piece->length : 0,
        .wc.imm_data = piece->immediate,
        .wc.src_qp = piece->source,
        .wc.wc_flags = (piece->detail ? IBV_WC_GRH : 0U) |
                       (piece->flags & AV_PIECE_IMMEDIATE ? IBV_WC_WITH_IMM : 0U),
        .wc.slid = labels.source_lid,
        .wc.sl = datagram->network_header ? roce_packet_type(datagram->network_header)
                                          : labels.service_level,
        .solicited = piece->flags & AV_PIECE_SOLICITED,
    };
    av_qp_complete_receive(qp, &completion);
    /* A datagram that is too long is its sender's fault, and a bad key is this program's. */
    if (status == IBV_WC_LOC_PROT_ERR)
        av_qp_fail(qp);
    return true;
}

/* Returns the whole payload once it is there. */
static const uint8_t *gather(struct av_mailbag *bag, const struct av_piece *piece, uint32_t offset,
                             const uint8_t *bytes, uint32_t length)
{
    if (length == piece->length)
        return bytes;
    if (!bag->arriving && offset == 0)
        bag->arriving = calloc(1, AV_MAX_DATAGRAM_BYTES);
    if (!bag->arriving)
        return NULL;
    av_dma_copy(bag->arriving + offset, bytes, length);
    return offset + length == piece->length ? bag->arriving : NULL;
}

AV_ASIDE void av_datagram_take(struct av_peer *peer, const struct av_piece *piece, uint32_t offset,
                               const uint8_t *bytes, uint32_t length)
{
    struct av_endpoint *endpoint = peer->endpoint;
    const struct av_datagram datagram = {
        .piece = piece,
        .payload = gather(&peer->mailbag, piece, offset, bytes, length),
        .from = &peer->absence.home.address,
        .to = &endpoint->node->host.address,
    };
    if (!datagram.payload)
        return;
    if (peer->tap)
        av_tap_datagram(peer->tap, piece, datagram.payload);
    struct av_qp *qp = av_endpoint_qp(endpoint, piece->destination);
    if (qp && av_datagram_deliver(qp, &datagram)) {
        av_mailbag_set_in_use(peer, true);
        return;
    }
    if (!qp)
        av_explain_drop(NULL, &datagram);
    av_count(endpoint->counters, AV_COUNT_RECEIVE_DISCARDS, 1);
}
