/* The CRC covers IPv4's identification. An unconnected socket that may not fragment gives each
 * packet of a batch its place there, from 0. */
#include "backend_roce/roce.h"
#include "backend_udp/port.h"

#include "capture/capture.h"
#include "core/management.h"
#include "core/system.h"

#include <netinet/udp.h>

#define RETRY_INTERVAL (50 * AV_MICROSECOND)

static size_t add_control(uint8_t *at, int level, int type, const void *value, size_t size)
{
    const struct cmsghdr header = {
        .cmsg_len = CMSG_LEN(size), .cmsg_level = level, .cmsg_type = type};
    memcpy(at, &header, sizeof header);
    memcpy(at + CMSG_LEN(0), value, size);
    return CMSG_SPACE(size);
}

static long send_message(const struct av_roce *roce, const struct msghdr *message)
{
    long sent = av_sendmsg(roce->own_fd, message);
    for (int tries = 0; tries < 2 && av_udp_may_be_old_news(sent); tries++)
        sent = av_sendmsg(roce->own_fd, message);
    return sent;
}

static long send_bytes(struct av_roce *roce, uint32_t offset, uint32_t length)
{
    struct av_roce_batch *batch = &roce->batch;
    const bool is_ipv4 = av_address_is_ipv4(&batch->envelope.to);
    union av_socket_name to =
        av_host_socket_name(roce->transport.config.host, &batch->envelope.to, batch->port);
    _Alignas(struct cmsghdr) uint8_t control[2 * CMSG_SPACE(sizeof(int))] = {0};
    size_t used = 0;
    if (length > batch->packet_bytes)
        used += add_control(control, SOL_UDP, UDP_SEGMENT,
                            &(uint16_t){(uint16_t)batch->packet_bytes}, sizeof(uint16_t));
    if (batch->envelope.traffic_class)
        used += add_control(control + used, is_ipv4 ? IPPROTO_IP : IPPROTO_IPV6,
                            is_ipv4 ? IP_TOS : IPV6_TCLASS, &(int){batch->envelope.traffic_class},
                            sizeof(int));
    return send_message(roce, &(struct msghdr){
                                  .msg_name = &to,
                                  .msg_namelen = sizeof to,
                                  .msg_iov = &(struct iovec){batch->bytes + offset, length},
                                  .msg_iovlen = 1,
                                  .msg_control = control,
                                  .msg_controllen = used,
                              });
}

/* What fails here counts as lost. */
static void send_one_by_one(struct av_roce *roce)
{
    struct av_roce_batch *batch = &roce->batch;
    batch->envelope.identification = 0;
    for (uint32_t offset = 0; offset < batch->length; offset += batch->packet_bytes) {
        const uint32_t length = AV_MIN(batch->length - offset, batch->packet_bytes);
        av_roce_seal(&batch->envelope, batch->bytes + offset, length);
        (void)send_bytes(roce, offset, length);
    }
}

/* False if the socket is full. */
static bool send_batch(struct av_roce *roce)
{
    struct av_roce_batch *batch = &roce->batch;
    const long sent = batch->packets > 0 ? send_bytes(roce, 0, batch->length) : 0;
    if (sent == -EAGAIN) {
        av_timer_arm(roce->transport.config.timers, &roce->retry, av_clock() + RETRY_INTERVAL);
        return false;
    }
    if (batch->packets > 1 && av_udp_refused_to_cut(sent)) {
        roce->cuts_batches = sent == -EPERM; /* that may be a firewall's drop */
        send_one_by_one(roce);
    } else if (sent < 0 && sent != -ENOBUFS && sent != -ECONNREFUSED && !roce->has_warned) {
        av_log_limited(
            AV_LOG_CAUSE, 0, "can't send RoCE packets of %u bytes to %s, and will keep trying: %s",
            batch->packet_bytes, av_address_format(&batch->envelope.to).text, strerror((int)-sent));
        roce->has_warned = true;
    }
    batch->packets = batch->length = 0;
    return true;
}

static void retry(struct av_timer *timer, av_time now)
{
    (void)now;
    struct av_roce *roce = AV_CONTAINER(timer, struct av_roce, retry);
    if (!send_batch(roce))
        return;
    AV_LIST_EACH (node, &roce->waiting_paths) {
        av_list_remove(node);
        av_peer_has_room(AV_CONTAINER(node, struct av_roce_path, in_waiting)->path.peer);
    }
}

void av_roce_sending_open(struct av_roce *roce)
{
    const struct av_transport_config *config = &roce->transport.config;
    roce->cuts_batches = true;
    roce->batch.envelope = (struct av_roce_envelope){
        .from = config->host->address, .source_port = config->port, .hop_limit = AV_ROCE_HOP_LIMIT};
    av_list_init(&roce->waiting_paths);
    av_timer_init(&roce->retry, retry);
}

static bool can_join(const struct av_roce *roce, const struct av_location *to,
                     const struct av_piece *piece, uint16_t steered_to, uint32_t length)
{
    const struct av_roce_batch *batch = &roce->batch;
    return roce->cuts_batches && batch->packets < AV_ROCE_BATCH_PACKETS &&
           batch->length == batch->packets * batch->packet_bytes && length <= batch->packet_bytes &&
           batch->length + length <= sizeof batch->bytes && batch->port == to->port &&
           batch->steered_to == steered_to &&
           batch->envelope.traffic_class == piece->traffic_class &&
           av_address_equal(&batch->envelope.to, &to->address);
}

/* At once: this process may be gone before it would read its own socket. */
static void publish_on_this_host(struct av_roce *roce, const struct av_piece *piece,
                                 const uint8_t *payload, uint32_t length)
{
    struct av_roce_envelope envelope = roce->batch.envelope;
    envelope.to = envelope.from;
    envelope.identification = 0;
    if (av_settings_capture(roce->transport.config.settings)) {
        uint8_t packet[AV_ROCE_MAX_PACKET_BYTES];
        av_roce_encode(piece, payload, packet);
        av_roce_seal(&envelope, packet, length);
        av_capture_packet_sent(&envelope, AV_ROCE_PORT, packet, length);
    }
    (void)send_batch(roce);
    av_roce_publish(roce, &(struct av_location){envelope.from, envelope.source_port}, false, piece,
                    payload);
}

void av_roce_publish(struct av_roce *roce, const struct av_location *other, bool was_refused,
                     const struct av_piece *piece, const uint8_t *payload)
{
    if (piece->service != AV_SERVICE_UD || piece->destination != AV_MANAGEMENT_QP_NUMBER ||
        piece->selector != AV_MANAGEMENT_QKEY || piece->length != AV_MANAGEMENT_BYTES)
        return;
    struct av_management_datagram datagram = {.other = other->address,
                                              .own = roce->transport.config.host->address,
                                              .was_refused = htobe32(was_refused),
                                              .source_port = htobe32(other->port),
                                              .psn = htobe32(piece->psn)};
    memcpy(datagram.bytes, payload, sizeof datagram.bytes);
    av_management_publish(&roce->management_fd, &datagram);
}

bool av_roce_add_to_batch(struct av_path *path, const struct av_piece *piece,
                          const uint8_t *payload)
{
    struct av_roce *roce = av_roce_of(path->transport);
    struct av_roce_batch *batch = &roce->batch;
    const uint32_t length = av_roce_length(piece);
    struct av_location to = path->location;
    const bool is_local = av_address_equal(&to.address, &batch->envelope.from);
    if (is_local && length > 0 && piece->destination == AV_MANAGEMENT_QP_NUMBER) {
        publish_on_this_host(roce, piece, payload, length);
        return true;
    }
    const uint16_t steered_to = av_roce_port_for(roce, piece);
    if (is_local)
        to.port = steered_to;
    if (length == 0 || to.port == 0)
        return true;
    if (!can_join(roce, &to, piece, steered_to, length)) {
        if (!send_batch(roce)) {
            av_list_append(&roce->waiting_paths, &av_roce_path_of(path)->in_waiting);
            return false;
        }
        batch->envelope.to = to.address;
        batch->envelope.traffic_class = piece->traffic_class;
        batch->port = to.port;
        batch->steered_to = steered_to;
        batch->packet_bytes = length;
    }
    uint8_t *packet = batch->bytes + batch->length;
    batch->envelope.identification = (uint16_t)batch->packets++;
    batch->length += length;
    batch->packets_ever++;
    av_roce_encode(piece, payload, packet);
    av_roce_seal(&batch->envelope, packet, length);
    if (av_settings_capture(roce->transport.config.settings))
        av_capture_packet_sent(&batch->envelope, to.port, packet, length);
    return true;
}

bool av_roce_queue(struct av_path *path, const struct av_piece *piece, const uint8_t *payload)
{
    return av_is_injecting() ? av_roce_queue_with_faults(path, piece, payload)
                             : av_roce_add_to_batch(path, piece, payload);
}

void av_roce_flush(struct av_path *path, av_time now)
{
    (void)now;
    (void)send_batch(av_roce_of(path->transport));
}

bool av_roce_settle(struct av_path *path, av_time now)
{
    (void)now;
    return send_batch(av_roce_of(path->transport)) &&
           av_wire_is_empty(&av_roce_path_of(path)->faulty_wire);
}

void av_roce_send_note(const struct av_roce *roce, uint16_t port, struct av_roce_note note,
                       const uint8_t *packet, uint32_t length)
{
    const struct av_host *host = roce->transport.config.host;
    union av_socket_name to = av_host_socket_name(host, &host->address, port);
    note.mark = AV_ROCE_NOTE_MARK;
    note.version = AV_ROCE_NOTE_VERSION;
    struct iovec parts[] = {{&note, sizeof note}, {(void *)(uintptr_t)packet, length}};
    (void)send_message(
        roce, &(struct msghdr){
                  .msg_name = &to, .msg_namelen = sizeof to, .msg_iov = parts, .msg_iovlen = 2});
}
