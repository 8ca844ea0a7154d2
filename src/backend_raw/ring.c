/* Receiving through a mapped ring, so that looking for a frame costs no system call.
 *
 * A slot holds one frame. Of a whole batch it shows the first frame, while the kernel keeps the
 * batch on the socket's queue (PACKET_COPY_THRESH). So we know what a batch is before we say where
 * it goes, and small frames and batches stay in one order. */
#include "backend_raw/filter.h"
#include "backend_raw/raw.h"
#include "core/numbers.h"
#include "core/system.h"

#include <linux/if_packet.h>

#include <sys/mman.h>

enum {
    RING_BYTES = 2 << 20,
    BLOCK_BYTES = 64 * 1024,
    /* The kernel's header and padding, before the Ethernet header. */
    SLOT_OVERHEAD = 80,
    /* What the kernel charges to the socket's buffer for a frame of a batch, beyond its bytes. */
    FRAME_OVERHEAD = 300,
    SLOTS_PER_CALL = 16,
    BATCHES_PER_CALL = 4,
};

static int map_ring(struct av_ring *ring, int fd, uint32_t frame_bytes)
{
    ring->slot_bytes = av_power_of_two_from(SLOT_OVERHEAD + AV_DATAGRAM_HEADER_BYTES + frame_bytes);
    ring->slot_count = RING_BYTES / ring->slot_bytes;
    const struct tpacket_req request = {
        .tp_block_size = BLOCK_BYTES,
        .tp_block_nr = RING_BYTES / BLOCK_BYTES,
        .tp_frame_size = ring->slot_bytes,
        .tp_frame_nr = ring->slot_count,
    };
    if (av_set_option(fd, SOL_PACKET, PACKET_VERSION, TPACKET_V2) != 0 ||
        av_set_option(fd, SOL_PACKET, PACKET_COPY_THRESH, 1) != 0 ||
        setsockopt(fd, SOL_PACKET, PACKET_RX_RING, &request, sizeof request) != 0)
        return -errno;
    void *memory = mmap(NULL, RING_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (memory == MAP_FAILED)
        return -errno;
    ring->memory = memory;
    return 0;
}

int av_raw_open_ring(struct av_raw *raw, uint32_t frame_bytes, uint32_t *capacity,
                     struct av_reason *why)
{
    const struct av_transport_config *config = &raw->transport.config;
    const int fd = raw->transport.fd = socket(AF_PACKET, SOCK_RAW | SOCK_CLOEXEC, 0);
    int error = fd < 0 ? -errno : map_ring(&raw->ring, fd, frame_bytes);
    if (error)
        return av_fail(why, -error, "can't make a packet ring: %s", strerror(-error));
    error = av_filter_attach(fd, config->host, config->port, why);
    if (error)
        return error;
    /* Only a saving: the filter drops outgoing frames too. */
    (void)av_set_option(fd, SOL_PACKET, PACKET_IGNORE_OUTGOING, 1);
    const uint32_t queue_bytes = av_grow_buffer(fd, SO_RCVBUF, SO_RCVBUFFORCE);
    const uint32_t slots_for_data = raw->ring.slot_count / 8 * 7;
    *capacity = AV_MAX(AV_MIN(slots_for_data, queue_bytes / (frame_bytes + FRAME_OVERHEAD)), 1);

    /* Sockets for all protocols get a frame before the IP stack has spent its time on it. */
    const struct sockaddr_ll everywhere = {.sll_family = AF_PACKET,
                                           .sll_protocol = htons(ETH_P_ALL)};
    if (bind(fd, (const struct sockaddr *)&everywhere, sizeof everywhere) != 0)
        return av_fail(why, errno, "can't bind a packet socket: %s", strerror(errno));
    return 0;
}

void av_raw_close_ring(struct av_raw *raw)
{
    if (raw->ring.memory)
        munmap(raw->ring.memory, RING_BYTES);
    av_close(&raw->transport.fd);
}

static void take_datagram(struct av_raw *raw, const uint8_t *datagram, size_t wire_length,
                          bool is_verified, av_time now)
{
    struct av_location from;
    uint32_t length;
    if (!av_datagram_parse(datagram, wire_length, &from, &length) ||
        (!is_verified && !av_datagram_checksum_is_right(datagram, length)))
        return;
    const uint8_t *payload = datagram + AV_DATAGRAM_HEADER_BYTES;
    if (raw->hub.key) {
        av_udp_take_sealed(&raw->hub, &raw->transport, raw->udp_fd, &from, payload, length, now);
        return;
    }
    struct av_link *link = av_link_from(&raw->transport, &from, payload, length);
    if (link)
        av_link_input(link, payload, length, now);
}

struct queued_batch {
    struct av_unread_batch batch;
    int fd;
};

static int read_queued(struct av_unread_batch *batch, struct iovec *parts, unsigned count)
{
    uint8_t header[AV_DATAGRAM_HEADER_BYTES];
    parts[-1] = (struct iovec){header, sizeof header};
    struct msghdr message = {.msg_iov = parts - 1, .msg_iovlen = count + 1};
    const long got = av_recvmsg(AV_CONTAINER(batch, struct queued_batch, batch)->fd, &message, 0);
    if (got < 0)
        return (int)got;
    return (size_t)got == sizeof header + batch->length ? 0 : -EIO;
}

/* Reads the socket's queue exactly once, whatever the batch is, to stay in step with the ring. */
static void take_batch(struct av_raw *raw, const uint8_t *head, const struct tpacket2_hdr *slot,
                       bool is_verified, av_time now)
{
    struct av_location from;
    uint32_t length = 0;
    struct av_path *path = NULL;
    if (is_verified && !raw->hub.key && av_datagram_parse(head, slot->tp_len, &from, &length) &&
        length >= AV_FRAME_HEADER_BYTES)
        path = av_transport_find(&raw->transport, &from);
    if (path) {
        struct queued_batch queued = {
            .batch = {.head = head + AV_DATAGRAM_HEADER_BYTES,
                      .head_length = slot->tp_snaplen - AV_DATAGRAM_HEADER_BYTES,
                      .length = length,
                      .buffer = raw->buffer,
                      .read = read_queued},
            .fd = raw->transport.fd,
        };
        av_link_input_unread(av_link_of(path), &queued.batch, now);
        return;
    }
    const long got = av_recv(raw->transport.fd, raw->buffer, sizeof raw->buffer);
    if (got > 0)
        take_datagram(raw, raw->buffer, (size_t)got, is_verified, now);
}

static struct tpacket2_hdr *slot_at(const struct av_ring *ring, uint32_t index)
{
    return (void *)&ring->memory[(size_t)(index & (ring->slot_count - 1)) * ring->slot_bytes];
}

/* The store must wait for the cache line, so slots go back only at the next call, after
 * the program's reply. The socket stays readable until then. */
static void give_back_slots(struct av_ring *ring)
{
    if (ring->given_back == ring->next)
        return;
    /* We look at the slot after the next frame's before we return with that frame. */
    __builtin_prefetch(slot_at(ring, ring->next + 1));
    for (; ring->given_back != ring->next; ring->given_back++)
        __atomic_store_n(&slot_at(ring, ring->given_back)->tp_status, TP_STATUS_KERNEL,
                         __ATOMIC_RELEASE);
}

bool av_raw_receive(struct av_transport *transport, unsigned events, av_time now)
{
    struct av_raw *raw = AV_CONTAINER(transport, struct av_raw, transport);
    struct av_ring *ring = &raw->ring;
    unsigned slots = 0;
    give_back_slots(ring);
    /* Reading the socket's error clears it; we learn of trouble from our sends. */
    if (events & AV_FD_ERROR)
        (void)getsockopt(transport->fd, SOL_SOCKET, SO_ERROR, &(int){0}, &(socklen_t){sizeof(int)});
    for (unsigned batches = 0; slots < SLOTS_PER_CALL && batches < BATCHES_PER_CALL; slots++) {
        const struct tpacket2_hdr *slot = slot_at(ring, ring->next);
        const uint32_t status = __atomic_load_n(&slot->tp_status, __ATOMIC_ACQUIRE);
        if (!(status & TP_STATUS_USER))
            break;
        /* Another core has just written these lines: ask for them all at once. */
        __builtin_prefetch((const uint8_t *)slot + AV_CACHE_LINE);
        __builtin_prefetch((const uint8_t *)slot + 2 * AV_CACHE_LINE);
        ring->next++;
        /* Checked by the card, or never on a wire. */
        const bool is_verified = status & (TP_STATUS_CSUM_VALID | TP_STATUS_CSUMNOTREADY);
        const uint8_t *datagram = (const uint8_t *)slot + slot->tp_mac;
        if (status & TP_STATUS_COPY) {
            take_batch(raw, datagram, slot, is_verified, now);
            batches++;
        } else if (slot->tp_snaplen == slot->tp_len) {
            take_datagram(raw, datagram, slot->tp_len, is_verified, now);
        }
    }
    transport->doorbell = &slot_at(ring, ring->next)->tp_status;
    return slots > 0;
}
