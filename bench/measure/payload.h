/* The memory that messages leave from and land in. */
#ifndef BENCH_MEASURE_PAYLOAD_H
#define BENCH_MEASURE_PAYLOAD_H

#include "base/basics.h"

enum {
    MIN_PAYLOAD_ROOM = 128 * KIB
};

/* One mapping, with `in` right after `out`. */
struct payload {
    uint8_t *out; /* a pattern that depends on the seed */
    uint8_t *in;  /* zeros, at first */
    uint32_t size;
    size_t room; /* of each */
};

struct payload payload_create(uint32_t size, unsigned seed);

/* Whether `in` starts with `size` bytes of the pattern for that seed. */
bool payload_matches(const struct payload *payload, size_t size, unsigned seed);
/* Fails the case unless it does. */
void payload_verify(const struct payload *payload, size_t size, unsigned seed);

/* The last bytes of `out` and of `in`, with which a WRITE ping-pong signals. */
void payload_set_mark(const struct payload *payload, uint8_t mark);
uint8_t payload_mark(const struct payload *payload);

void *map_memory(size_t size);

#endif
