/* The chain of computing and communication that made the traced run as long as it was. */
#ifndef AV_PLACE_SHOW_CRITICAL_PATH_H
#define AV_PLACE_SHOW_CRITICAL_PATH_H

#include "place/show/timeline.h"

struct critical_path {
    uint32_t *tasks; /* the steps whose segments lie on it, from the first on */
    size_t task_count;
    double begin, end;
};

enum leg_kind {
    LEG_COMPUTING, /* the step's segment */
    LEG_WAITING,   /* its whole wait, for which no other rank came late */
    LEG_CROSSING,  /* its wait, from when the last rank came that it needed */
};

struct leg {
    enum leg_kind kind;
    uint32_t rank, step;
    double begin, end;
};

/* The caller frees `tasks`. */
struct critical_path critical_path_of(const struct timeline *timeline);

/* The legs come in order and leave no gap. Some take no time. */
void each_leg(const struct graph *graph, const struct critical_path *path,
              void (*visit)(void *context, const struct leg *leg), void *context);

#endif
