/* The traffic matrix of a traced run. A collective counts as the messages of its usual algorithm.
 */
#ifndef AV_PLACE_TRAFFIC_H
#define AV_PLACE_TRAFFIC_H

#include "place/graph.h"

struct flow {
    uint32_t from, to;
    uint64_t messages, bytes;
};

/* The pairs that have any, ordered by `from` and then `to`. */
struct traffic {
    struct flow *flows;
    size_t count;
};

/* The caller frees `flows`. */
struct traffic traffic_of(const struct graph *graph);

#endif
