/* The ways to place ranks. Each fills in a placement, and needs as many slots as ranks. */
#ifndef AV_PLACE_RANKS_METHODS_H
#define AV_PLACE_RANKS_METHODS_H

#include "place/ranks/problem.h"

/* simple.c. Ranks in order fill the hosts, or are dealt out to them, in the file's order; or fill
 * the hosts whose slots are fastest. */
void place_in_blocks(const struct problem *problem, uint32_t *placement);
void place_round_robin(const struct problem *problem, uint32_t *placement);
void place_fastest_first(const struct problem *problem, uint32_t *placement);

/* pinned_heft.c */
void place_by_heft(const struct problem *problem, uint32_t *placement);

/* partition.c. Returns false if Scotch fails. */
bool place_by_scotch(const struct problem *problem, uint32_t *placement);

#endif
