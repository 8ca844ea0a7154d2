/* A side that goes back and forth between its own host and the other side's. */
#ifndef TESTS_MOVING_TOUR_H
#define TESTS_MOVING_TOUR_H

#include "flow.h"

#include <anyverbs/anyverbs.h>

struct tour {
    int hosts[2]; /* its own first */
    unsigned moves;
    bool keeps_backend; /* where both move, or they might have none in common */
};

/* Both sides call it, before either has moved. */
struct tour tour_plan(struct test_side *side);

void tour_pause(uint32_t flags);
/* On the host that it was not on. Under `auto` the backends take turns. */
void tour_resume(struct tour *tour);
void tour_move(struct tour *tour);
/* Where it paused. */
void tour_stay(void);

/* Both sides call it: each learns where the other is. */
void tour_swap_whereabouts(struct test_side *side, int (*take)(const char *, char *, size_t));

#endif
