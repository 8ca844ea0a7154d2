/* Frames that the relay between the two test hosts has recorded, for sending them again. */
#ifndef TEST_SEAL_RECORDING_H
#define TEST_SEAL_RECORDING_H

#include "support/scenario.h"

struct recording {
    const struct test_frame *frames;
    size_t count;
};

/* Ends the relay's recording. */
struct recording end_recording(struct test_side *side);
bool recording_has(struct recording recording, const void *bytes, size_t length);

/* 0 unless it is UDP or TCP. */
size_t payload_length(const struct test_frame *frame);
const uint8_t *payload_of(const struct test_frame *frame);
bool is_tcp(const struct test_frame *frame);
uint16_t destination_port(const struct test_frame *frame);

struct test_frame with_last_bit_flipped(const struct test_frame *frame);
/* The same payload, from its destination to its source. */
struct test_frame reflected(const struct test_frame *frame);
/* From this side's host, which may be its destination, and with a right checksum. */
void send_frame(struct test_frame frame);
/* Tells the frame's sender so by ICMP. */
void send_unreachable(const struct test_frame *frame, uint8_t code);

#endif
