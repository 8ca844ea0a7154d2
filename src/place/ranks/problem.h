/* A traced run and the hosts that it may go to. A placement is the place of each rank's host. */
#ifndef AV_PLACE_RANKS_PROBLEM_H
#define AV_PLACE_RANKS_PROBLEM_H

#include "place/graph.h"
#include "place/hosts.h"
#include "place/traffic.h"

#define UNKNOWN_HOST UINT32_MAX

struct load {
    uint32_t traced_host;  /* or UNKNOWN_HOST */
    double work_per_cpu;   /* the work in a second of its traced CPU time */
    double work;           /* in all; a host of speed 1 does that much in as many seconds */
    double waiting_demand; /* the part of a core that it takes while it waits: 1 if it spins */
    uint32_t first_tie;    /* its ties end where the next rank's begin */
};

/* The traffic between a rank and another, both ways together. */
struct tie {
    uint32_t peer;
    double messages, bytes;
};

struct problem {
    const struct graph *graph;
    const struct cluster *cluster;
    uint32_t rank_count, host_count;
    struct traffic traffic;
    double message_total; /* of the traffic */
    struct load *loads;   /* for each rank, and one more that ends the ties */
    struct tie *ties;
    double link_efficiency;  /* the part of their stated bandwidth that links have been left with */
    double traced_replay;    /* the time of the traced placement over those links; 0 if not known */
    double *port_bandwidths; /* for each host, of all its links together */
    uint32_t *
        *seats; /* for each group, its members in order, as rank * 65536 + place in the group */
};

struct problem problem_make(const struct graph *graph, const struct cluster *cluster);
void problem_free(struct problem *problem);

/* The rank must be a member. */
uint32_t place_in_group(const struct problem *problem, uint32_t group, uint32_t rank);

/* The caller frees these: an array of ranks' hosts, and how many ranks each host has. */
uint32_t *new_placement(const struct problem *problem);
uint32_t *count_ranks(const struct problem *problem, const uint32_t *placement);

/* NULL if one of its hosts is unknown, or has no slots. The caller frees it. */
uint32_t *traced_placement(const struct problem *problem);
double traced_seconds(const struct problem *problem);

double crossing_bytes(const struct problem *problem, const uint32_t *placement);

/* The time that all of a tie's messages take over a link, one after another. */
static inline double time_over(struct link link, const struct tie *tie)
{
    return tie->messages * link.latency + tie->bytes / link.bandwidth;
}

#endif
