/* What the rig's peer says. It looks into the rig's QPs for what they expect, and mostly says that.
 */
#ifndef TESTS_FUZZ_PEER_H
#define TESTS_FUZZ_PEER_H

#include "rig.h"

enum {
    PEER_FILLING = 0x5a
};

/* Forgets the message and the piece that it is in the middle of. */
void peer_start(void);

/* Where the backend carries packets, the piece is as roce/packet.h has it. */
struct av_piece peer_piece(void);
struct av_piece peer_datagram(void);

/* The next bytes of its stream, up to the end of a piece. */
size_t peer_speak(uint8_t *bytes, size_t room);
/* The same, but only up to the end of a header. */
size_t peer_speak_header(uint8_t *bytes, size_t room);
/* Passes over payload, and returns how much there was. */
uint32_t peer_skip_payload(uint32_t most);

#endif
