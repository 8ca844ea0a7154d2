/* Trying every method, and choosing. */
#ifndef AV_PLACE_RANKS_CHOICE_H
#define AV_PLACE_RANKS_CHOICE_H

#include "place/ranks/problem.h"

/* Of two that are as good, the earlier is chosen. */
enum method {
    METHOD_BLOCK,
    METHOD_ROUND_ROBIN,
    METHOD_FASTEST_FIRST,
    METHOD_HEFT,
    METHOD_SCOTCH,
    METHOD_REFINED,
    METHODS
};

extern const char *const method_names[METHODS];

struct candidate {
    uint32_t *placement; /* NULL if the method failed */
    double seconds;
    double crossing_bytes;
};

struct choice {
    struct candidate candidates[METHODS];
    enum method chosen;
    struct candidate traced; /* as it ran; it has no placement if one of its hosts is unknown */
    double traced_seconds;   /* as measured */
};

struct choice choice_make(const struct problem *problem);
void choice_free(struct choice *choice);

/* How many times as fast as block it is predicted to be. */
double gain_of(const struct choice *choice, const struct candidate *candidate);

#endif
