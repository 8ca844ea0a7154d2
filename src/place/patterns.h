/* The messages that a collective stands for, round by round, by the algorithms that MPI libraries
 * mostly choose. */
#ifndef AV_PLACE_PATTERNS_H
#define AV_PLACE_PATTERNS_H

#include "place/graph.h"

struct algorithm {
    uint32_t size, root;
    uint8_t pattern;
    bool is_for_long; /* the one that saves bytes, not the one that saves rounds */
};

struct transfer {
    uint32_t from, to; /* places in the group */
    double share;      /* of the collective's bytes */
};

/* With its article: "an allreduce". */
const char *pattern_name(unsigned pattern);

struct algorithm algorithm_of(const struct graph *graph, const struct collective *collective);

/* Needs room for one for each member. Returns how many there are: none past the last round. */
size_t algorithm_round(const struct algorithm *algorithm, uint32_t round,
                       struct transfer *transfers);

#endif
