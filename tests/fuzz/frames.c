/* A link's frames into live QPs: through udp's socket, and through raw's ring with their Ethernet,
 * IP and UDP headers. */
#include "keys.h"
#include "link_peer.h"
#include "peer.h"

#include "backend_raw/raw.h"
#include "core/system.h"
#include "verbs/backends.h"

#include <linux/if_packet.h>
#include <stdlib.h>

enum {
    FRAME_BYTES = 1472,
    CAPACITY = 64,
    SLOT_BYTES = 2048,
    SLOTS = 4,
    MAC_AT = 66,
};

static struct av_raw *raw;
static int peer_fd; /* for raw, it fills the queue of the ring's socket */
static int next_send_result;

/* Whatever the peer says, we send frames that fit, and no byte that it may not see. */
static int send_batch(struct av_link *link, struct av_batch *batch, av_time now)
{
    (void)link, (void)now;
    size_t length = 0;
    for (unsigned i = 1; i < batch->count; length += batch->parts[i++].iov_len)
        EXPECT(memory_may_leave(batch->parts[i].iov_base, batch->parts[i].iov_len));
    EXPECT(length == batch->length && length <= AV_BATCH_BYTES);
    EXPECT(batch->count <= AV_BATCH_PARTS && batch->segment_bytes <= FRAME_BYTES);
    const int result = next_send_result;
    next_send_result = 0;
    return result;
}

static void unanswered(struct av_link *link, unsigned count)
{
    (void)link, (void)count;
}

static void greeted(struct av_link *link)
{
    (void)link;
}

/* The real backend but for its sockets, which take milliseconds to close. */
static int open_raw(const struct av_transport_config *config, struct av_transport **transport,
                    struct av_reason *why)
{
    (void)why;
    static const struct av_carrier carrier = {
        .send = send_batch, .unanswered = unanswered, .greeted = greeted, .random = av_random};
    int ends[2];
    EXPECT(socketpair(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0, ends) == 0);
    peer_fd = ends[0];
    raw = calloc(1, sizeof *raw);
    EXPECT(raw);
    raw->transport = (struct av_transport){.config = *config, .fd = ends[1]};
    raw->udp_fd = -1;
    raw->ring = (struct av_ring){calloc(SLOTS, SLOT_BYTES), SLOT_BYTES, SLOTS, 0, 0};
    *transport = &raw->transport;
    return av_link_hub_open(&raw->hub, &carrier, &raw->transport.config, FRAME_BYTES, CAPACITY);
}

static void close_raw(struct av_transport *transport)
{
    av_close(&transport->fd);
    av_link_hub_close(&raw->hub);
    free(raw->ring.memory);
    free(raw);
}

static size_t wrap_in_headers(uint8_t *datagram, uint32_t length)
{
    static const uint8_t mac[ETH_ALEN];
    struct av_location from = rig.peer;
    struct av_datagram_template template;
    from.port += input_byte() == UINT8_MAX;
    av_datagram_prepare(&template, &from, mac, &rig.self, mac);
    av_datagram_stamp(&template, length, datagram);
    av_datagram_finish_checksum(datagram, length);
    const size_t whole = AV_DATAGRAM_HEADER_BYTES + length;
    if (input_byte() < 0xf8)
        return whole;
    if (input_either())
        input_spoil(datagram, AV_DATAGRAM_HEADER_BYTES);
    return input_near(whole) % (AV_DATAGRAM_HEADER_BYTES + LONGEST_DATAGRAM + 1);
}

/* As the kernel does: what doesn't fit a slot is also queued on the socket. */
static void put_in_ring(void)
{
    static uint8_t datagram[AV_DATAGRAM_HEADER_BYTES + LONGEST_DATAGRAM];
    const size_t length = wrap_in_headers(
        datagram, (uint32_t)link_peer_keyed_datagram(datagram + AV_DATAGRAM_HEADER_BYTES));
    uint8_t *slot = raw->ring.memory + raw->ring.next % SLOTS * SLOT_BYTES;
    struct tpacket2_hdr header = {
        .tp_status = TP_STATUS_USER | (input_below(4) < 3 ? TP_STATUS_CSUM_VALID : 0),
        .tp_len = (uint32_t)length,
        .tp_snaplen = (uint32_t)AV_MIN(length, SLOT_BYTES - MAC_AT),
        .tp_mac = MAC_AT,
    };
    if (header.tp_snaplen < length && av_send(peer_fd, datagram, length) > 0)
        header.tp_status |= TP_STATUS_COPY;
    memcpy(slot, &header, sizeof header);
    memcpy(slot + MAC_AT, datagram, header.tp_snaplen);
    rig_progress(AV_MICROSECOND);
    EXPECT(av_recv(raw->transport.fd, datagram, 1) == -EAGAIN);
}

static void send_by_udp(void)
{
    static uint8_t datagram[LONGEST_DATAGRAM];
    const union av_socket_name to = rig_name_of(&rig.self);
    (void)sendto(peer_fd, datagram, link_peer_keyed_datagram(datagram), 0, &to.any, sizeof to);
    rig_progress(AV_MICROSECOND);
}

/* What ICMP and a full socket tell a link. */
static void report_trouble(struct av_link *link)
{
    uint8_t quote[AV_FRAME_HEADER_BYTES];
    av_frame_encode(
        &(struct av_frame){.kind = input_below(AV_SEALED_FRAME_KIND + 1),
                           .session = rig.node.key ? link->seal.session.id : link->session,
                           .sequence = link->offered_token},
        quote);
    const uint32_t choice = input_below(3);
    if (choice == 0)
        av_link_refused(link, quote, input_garble(quote, sizeof quote));
    else if (choice == 1)
        av_link_said_too_long(link, (uint32_t)input_near(548));
    else
        next_send_result = -EAGAIN;
}

static void note_milestones(const struct av_link *link, bool is_raw)
{
    if (link->receiver.expected > AV_BATCH_FRAMES)
        target_reached(is_raw ? "batches through raw" : "batches through udp");
    if (link->receiver.held_end != link->receiver.expected)
        target_reached("a frame held");
    if (link->sender.congestion.is_recovering)
        target_reached("a frame lost");
}

static void run(void)
{
    const bool is_raw = input_below(4) < 3;
    static struct av_backend ringed;
    ringed = av_backend_raw;
    ringed.open = open_raw;
    ringed.close = close_raw;
    next_send_result = 0;
    rig_open(is_raw ? &ringed : &av_backend_udp, (struct rig_plan){.key = keys_choose()});
    if (!is_raw)
        peer_fd = rig_peer_socket(SOCK_DGRAM, true);
    link_peer_start();
    while (input_has_more()) {
        const uint8_t choice = input_byte();
        if (choice >= 0xfc && rig_path())
            report_trouble(av_link_of(rig_path()));
        else if (choice % 4 == 3)
            program_act();
        else
            (is_raw ? put_in_ring : send_by_udp)();
        if (rig_path())
            note_milestones(av_link_of(rig_path()), is_raw);
    }
    rig_close();
    av_close(&peer_fd);
}

const struct target target = {
    .run = run,
    .milestones = (const char *const[]){"batches through raw", "batches through udp",
                                        "a frame held", "a frame lost", "long receive", "request",
                                        "READ", "sealed frames", NULL},
    .needs_namespaces = true,
};
