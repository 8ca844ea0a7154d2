#include "backend_roce/roce.h"
#include "capture/capture.h"

#include "core/system.h"

#include <infiniband/verbs.h>
#include <netinet/udp.h>

#define BUSY_SPELL (10 * AV_MILLISECOND)

static void prepare(struct av_roce_inbox *inbox, unsigned i)
{
    inbox->rooms[i] = (struct iovec){inbox->bytes[i], sizeof inbox->bytes[i]};
    inbox->headers[i].msg_hdr = (struct msghdr){
        .msg_name = &inbox->senders[i],
        .msg_namelen = sizeof inbox->senders[i],
        .msg_iov = &inbox->rooms[i],
        .msg_iovlen = 1,
        .msg_control = inbox->controls[i],
        .msg_controllen = sizeof inbox->controls[i],
    };
}

void av_roce_inbox_open(struct av_roce_inbox *inbox)
{
    for (unsigned i = 0; i < AV_ROCE_DATAGRAMS_PER_CALL; i++)
        prepare(inbox, i);
}

/* A datagram's receive gets the IP header at the end of its first 40 bytes. */
static bool deliver(struct av_roce *roce, const struct av_roce_envelope *envelope,
                    const struct av_piece *piece, const uint8_t *payload, uint32_t length)
{
    uint8_t headers[sizeof(struct ibv_grh) + AV_ROCE_UDP_BYTES];
    if (piece->service == AV_SERVICE_UD) {
        memset(headers, 0, sizeof headers);
        av_roce_put_envelope(headers + sizeof headers - av_roce_envelope_length(&envelope->to),
                             envelope, length);
    }
    return av_transport_take_packet(&roce->transport,
                                    &(struct av_packet){piece, payload, &envelope->from, headers});
}

static void forward(const struct av_roce *roce, uint16_t port,
                    const struct av_roce_envelope *envelope, const uint8_t *packet, uint32_t length)
{
    const struct av_roce_note note = {.kind = AV_ROCE_FORWARDED,
                                      .traffic_class = envelope->traffic_class,
                                      .identification = htobe16(envelope->identification),
                                      .source_port = htobe16(envelope->source_port),
                                      .hop_limit = envelope->hop_limit,
                                      .from = envelope->from};
    if (port != 0 && port != roce->transport.config.port)
        av_roce_send_note(roce, port, note, packet, length);
}

/* One that came by the shared port may be anybody's. */
static void take_packet(struct av_roce *roce, struct av_roce_envelope *envelope,
                        const uint8_t *packet, uint32_t length, bool is_shared)
{
    struct av_piece piece;
    const uint8_t *payload =
        av_roce_is_intact(envelope, packet, length) ? av_roce_decode(packet, length, &piece) : NULL;
    const bool is_anothers =
        payload && is_shared && av_roce_port_for(roce, &piece) != roce->transport.config.port;
    /* QP1's are recorded by the connection managers that get them. */
    if (av_settings_capture(roce->transport.config.settings) && !is_anothers &&
        !(payload && piece.destination == AV_MANAGEMENT_QP_NUMBER))
        av_capture_packet_received(envelope, packet, length);
    if (!payload || (av_inject_port_is_down() && !is_anothers))
        return;
    if (is_anothers)
        forward(roce, av_roce_port_for(roce, &piece), envelope, packet, length);
    else if (piece.destination == AV_MANAGEMENT_QP_NUMBER)
        av_roce_publish(roce, &(struct av_location){envelope->from, envelope->source_port}, false,
                        &piece, payload);
    else if (!deliver(roce, envelope, &piece, payload, length))
        forward(roce, av_roce_port_of(&roce->transport, piece.destination), envelope, packet,
                length);
}

static void take_note(struct av_roce *roce, struct av_roce_envelope envelope, const uint8_t *bytes,
                      uint32_t length, av_time now)
{
    struct av_roce_note note;
    if (length < sizeof note || !av_address_equal(&envelope.from, &envelope.to))
        return;
    memcpy(&note, bytes, sizeof note);
    if (note.version != AV_ROCE_NOTE_VERSION)
        return;
    if (note.kind == AV_ROCE_ROLL_CALL) {
        note.kind = AV_ROCE_PRESENT;
        av_roce_send_note(roce, envelope.source_port, note, NULL, 0);
    } else if (note.kind == AV_ROCE_PRESENT) {
        av_roce_take_presence(roce, envelope.source_port, be16toh(note.place));
    } else if (note.kind == AV_ROCE_FORWARDED) {
        envelope = (struct av_roce_envelope){note.from,
                                             envelope.to,
                                             be16toh(note.source_port),
                                             be16toh(note.identification),
                                             note.traffic_class,
                                             note.hop_limit};
        take_packet(roce, &envelope, bytes + sizeof note, length - (uint32_t)sizeof note, false);
        av_roce_steering_has_failed(roce, now);
    }
}

/* Returns the size of the packets that the kernel has joined into the datagram, or 0. */
static uint32_t read_controls(struct msghdr *message, struct av_roce_envelope *envelope)
{
    uint32_t packet_bytes = 0;
    for (struct cmsghdr *control = CMSG_FIRSTHDR(message); control;
         control = CMSG_NXTHDR(message, control)) {
        unsigned value = *CMSG_DATA(control); /* IP_TOS is one byte */
        if (control->cmsg_len >= CMSG_LEN(sizeof value))
            memcpy(&value, CMSG_DATA(control), sizeof value);
        if (control->cmsg_level == SOL_UDP)
            packet_bytes = value;
        else if (control->cmsg_type == IP_TOS || control->cmsg_type == IPV6_TCLASS)
            envelope->traffic_class = (uint8_t)value;
        else
            envelope->hop_limit = (uint8_t)value;
    }
    return packet_bytes;
}

static void take_datagram(struct av_roce *roce, unsigned index, bool is_shared, av_time now)
{
    struct av_roce_inbox *inbox = &roce->inbox;
    const uint32_t total = inbox->headers[index].msg_len;
    struct av_roce_envelope envelope = {.from = av_address_of_name(&inbox->senders[index].any),
                                        .to = roce->transport.config.host->address,
                                        .source_port = av_port_of_name(&inbox->senders[index])};
    const uint32_t packet_bytes = read_controls(&inbox->headers[index].msg_hdr, &envelope);
    for (uint32_t offset = 0, length; offset < total; offset += length, envelope.identification++) {
        const uint8_t *bytes = inbox->bytes[index] + offset;
        length = packet_bytes ? AV_MIN(total - offset, packet_bytes) : total;
        if (*bytes == AV_ROCE_NOTE_MARK)
            take_note(roce, envelope, bytes, length, now);
        else
            take_packet(roce, &envelope, bytes, length, is_shared);
    }
}

static bool read_socket(struct av_roce *roce, int fd, av_time now)
{
    struct av_roce_inbox *inbox = &roce->inbox;
    const long count =
        syscall(SYS_recvmmsg, fd, inbox->headers, AV_ROCE_DATAGRAMS_PER_CALL, MSG_DONTWAIT, NULL);
    for (unsigned i = 0; i < count; i++) {
        take_datagram(roce, i, fd == roce->transport.fd, now);
        prepare(inbox, i);
    }
    return count > 0;
}

bool av_roce_receive(struct av_transport *transport, unsigned events, av_time now)
{
    struct av_roce *roce = av_roce_of(transport);
    /* Forwarded packets first: they are the older ones when the steering has just been mended. */
    const int fds[] = {roce->own_fd, transport->fd};
    static const unsigned signs[] = {AV_SECOND_FD_READY, AV_FD_READY};
    bool arrived = false;
    if (events & AV_FD_ERROR)
        av_roce_read_refusals(roce, now);
    for (unsigned i = 0; i < 2; i++) {
        if (((events & signs[i]) || now < roce->busy_until[i]) && read_socket(roce, fds[i], now)) {
            roce->busy_until[i] = now + BUSY_SPELL;
            arrived = true;
        }
    }
    return arrived;
}
