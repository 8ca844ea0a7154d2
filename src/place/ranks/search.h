/* Improving a placement by small changes, within a fixed amount of work, so that it repeats. */
#ifndef AV_PLACE_RANKS_SEARCH_H
#define AV_PLACE_RANKS_SEARCH_H

#include "place/ranks/problem.h"

/* By the estimate, only moving all of a host's ranks together. */
void improve_hosts(const struct problem *problem, uint32_t *placement);

/* By the estimate and then, for as long as the trace's length allows, by replays. */
void improve_ranks(const struct problem *problem, uint32_t *placement);

#endif
