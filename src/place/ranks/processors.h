/* A replay's clock and its CPU time. Ranks on a host that has fewer cores than them share it
 * equally, and those that spin while they wait take their share too. */
#ifndef AV_PLACE_RANKS_PROCESSORS_H
#define AV_PLACE_RANKS_PROCESSORS_H

#include "place/ranks/agenda.h"
#include "place/ranks/problem.h"

struct processors {
    const struct problem *problem;
    const uint32_t *placement;
    double now;
    struct agenda agenda; /* the ranks, and after them the hosts that are crowded */
    struct processor *hosts;
    double *demands; /* for each rank */
    struct appointment *finishes;
    uint32_t *finish_places;
};

/* All ranks are due at once. */
struct processors processors_make(const struct problem *problem, const uint32_t *placement);
void processors_free(struct processors *processors);

/* Advances the clock to the next rank that is due, which must then be given one of the three things
 * below to do. The agenda must not be empty. */
uint32_t processors_next(struct processors *processors);

void processors_compute(struct processors *processors, uint32_t rank, double work);
/* `until` may be INFINITY, and a later call may bring it forward. */
void processors_wait(struct processors *processors, uint32_t rank, double until);
void processors_sleep(struct processors *processors, uint32_t rank, double until);

#endif
