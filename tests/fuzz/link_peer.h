/* The peer's end of a link. It looks into the rig's link for sessions and sequence numbers. */
#ifndef TESTS_FUZZ_LINK_PEER_H
#define TESTS_FUZZ_LINK_PEER_H

#include "link/link.h"

enum {
    LONGEST_DATAGRAM = 65507
};

void link_peer_start(void);
/* A frame, a batch or a train. Returns its length. */
size_t link_peer_datagram(uint8_t bytes[LONGEST_DATAGRAM]);

/* sealed_frames.c: the same, under the rig's key if it has one. */
size_t link_peer_keyed_datagram(uint8_t bytes[LONGEST_DATAGRAM]);

#endif
