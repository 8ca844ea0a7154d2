/* The raw backend: a link's frames as UDP datagrams, read and written through AF_PACKET.
 *
 * A UDP socket holds the port, so that the IP stack neither answers nor gives it away. It receives
 * nothing, and sends only what AF_PACKET can't: frames for this host, frames for a neighbour that
 * the kernel has yet to resolve, and batches on kernels before 6.2. */
#ifndef AV_BACKEND_RAW_RAW_H
#define AV_BACKEND_RAW_RAW_H

#include "backend_raw/datagram.h"
#include "backend_udp/port.h"

struct av_ring {
    uint8_t *memory;
    uint32_t slot_bytes;
    uint32_t slot_count;
    uint32_t next;
    uint32_t given_back;
};

struct av_raw {
    struct av_transport transport; /* its descriptor is the ring's socket */
    int packet_fd;
    int udp_fd;
    bool packet_refuses_batches;
    struct av_ring ring;
    struct av_link_hub hub;
    uint8_t buffer[AV_UDP_OFFSET + UINT16_MAX];
};

struct av_raw_path {
    struct av_raw *raw;
    bool has_neighbour;
    bool is_in_doubt;
    bool udp_refuses_batches;
    bool has_warned;
    av_time next_lookup;
    struct av_datagram_template template;
    struct av_link link;
};

/* ring.c: receiving. Opening says how many frames can wait there unread. */
int av_raw_open_ring(struct av_raw *raw, uint32_t frame_bytes, uint32_t *capacity,
                     struct av_reason *why);
void av_raw_close_ring(struct av_raw *raw);
bool av_raw_receive(struct av_transport *transport, unsigned events, av_time now);

/* transmit.c: sending. -EADDRINUSE if the port is taken. */
int av_raw_open_senders(struct av_raw *raw, struct av_reason *why);
extern const struct av_carrier av_raw_carrier;

#endif
