/* The udp backend: a link's frames through one ordinary UDP socket. It needs no privileges. */
#ifndef AV_BACKEND_UDP_UDP_H
#define AV_BACKEND_UDP_UDP_H

#include "backend_udp/port.h"

struct av_udp {
    struct av_transport transport; /* its descriptor is the socket for all peers */
    /* A second socket on the same port. While there is just one peer it is connected to that: the
     * kernel then looks up no route in either direction, which is a sixth of the latency. */
    int pair_fd;
    struct av_link *paired; /* or NULL */
    bool pair_is_pure;      /* what it got before it was last connected has been read */
    bool pairing_failed;
    pid_t owner;
    struct av_link_hub hub;
    uint32_t
        peeks_left; /* while batches keep coming, each datagram is looked at before it is read */

    bool had_arrival; /* at the last call */
    uint8_t head[AV_LARGEST_FRAME_BYTES];
    uint8_t buffer[UINT16_MAX + 1];
};

static inline struct av_udp *av_udp_of(struct av_transport *transport)
{
    return AV_CONTAINER(transport, struct av_udp, transport);
}

/* sockets.c. -EADDRINUSE if the port is taken. */
int av_udp_open_sockets(struct av_udp *udp, uint32_t *queue_bytes, struct av_reason *why);
void av_udp_close_sockets(struct av_udp *udp);
/* The socket that sends to the link's peer. */
int av_udp_socket_for(struct av_udp *udp, struct av_link *link);
void av_udp_unpair(struct av_udp *udp);

bool av_udp_receive(struct av_transport *transport, unsigned events, av_time now);

#endif
