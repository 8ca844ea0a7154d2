/* Flows on RC, UC and UD QPs in both directions at once, from connecting to closing, under one
 * seeded choice of faults. Both sides make every call. */
#ifndef TEST_INJECT_EPISODE_H
#define TEST_INJECT_EPISODE_H

#include "flow.h"

/* What an episode has beside faults of the wire. No request may fail of the first ones. */
enum mishap {
    MISHAP_NONE,
    MISHAP_RNR,
    MISHAP_CALLS,
    MISHAP_BREAKS,
    MISHAP_PORT_FLAPS,
    SURVIVABLE_MISHAPS,
    MISHAP_REQUEST_FAILS = SURVIVABLE_MISHAPS,
    MISHAP_PORT_STAYS_DOWN,
    MISHAP_FATAL,
    MISHAPS,
};

struct episode {
    uint64_t seed;
    enum mishap mishap;
    uint64_t requests;     /* of each side */
    bool spares_this_side; /* it injects nothing */
    struct flow *resident; /* an older one that takes part, or NULL */
};

/* Returns how many requests completed on both sides together. */
uint64_t play_episode(struct test_side *side, const struct episode *episode);
/* Fails unless each fault has struck in some episode of either side. */
void expect_every_fault_struck(struct test_side *side);
/* The value of a variable of the test's, or `usual`. */
uint64_t setting(const char *variable, uint64_t usual);

#endif
