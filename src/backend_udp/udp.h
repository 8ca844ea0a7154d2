/* The udp backend: a link's frames through one ordinary UDP socket. It needs no privileges. */
#ifndef AV_BACKEND_UDP_UDP_H
#define AV_BACKEND_UDP_UDP_H

#include "backend_udp/port.h"

struct av_udp {
    struct av_transport transport; /* its descriptor is the socket */
    struct av_link_hub hub;
    uint32_t
        peeks_left;   /* while batches keep coming, each datagram is looked at before it is read */
    bool had_arrival; /* at the last call */
    uint8_t head[AV_LARGEST_FRAME_BYTES];
    uint8_t buffer[UINT16_MAX + 1];
};

bool av_udp_receive(struct av_transport *transport, av_time now);

#endif
