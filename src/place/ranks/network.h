/* A replay's links. A short message between hosts, or one of a collective, queues for its link, for
 * the way out of one host and for the way into the other. One within a host queues for its
 * receiver, which copies it. */
#ifndef AV_PLACE_RANKS_NETWORK_H
#define AV_PLACE_RANKS_NETWORK_H

#include "place/index.h"
#include "place/ranks/problem.h"

struct network {
    const struct problem *problem;
    const uint32_t *placement;
    uint32_t *numbers; /* for each host, among those that are used */
    size_t used_count;
    struct backlog *links, *ways_out, *ways_in, *receivers;
    uint32_t collective;        /* counts those that have been played */
    struct transfer *transfers; /* those of a round, and when each arrives */
    double *arrivals;
    struct index kinds; /* of collective, and how each has gone */
    struct part **rehearsals;
};

struct network network_make(const struct problem *problem, const uint32_t *placement);
void network_free(struct network *network);

static inline double network_latency(const struct network *network, uint32_t from, uint32_t to)
{
    return cluster_link(network->problem->cluster, network->placement[from], network->placement[to])
        .latency;
}

/* Between two ranks. Returns when it arrives. */
double network_carry(struct network *network, uint32_t from, uint32_t to, double bytes, double now);

/* `times` has the moment at which each member enters, and gets that at which it leaves. */
void network_play(struct network *network, const struct collective *collective, double *times,
                  double now);

#endif
