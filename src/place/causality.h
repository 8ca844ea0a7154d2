/* An order of a graph's steps in which every edge leads forward. */
#ifndef AV_PLACE_CAUSALITY_H
#define AV_PLACE_CAUSALITY_H

#include "place/graph.h"

/* For each place in that order, the rank whose next step stands there. The caller frees it. Dies of
 * a cycle, and names it. */
uint16_t *causal_order(const struct graph *graph);

#endif
