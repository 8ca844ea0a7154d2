/* A task graph on one clock, by which no edge goes back in time. */
#ifndef AV_PLACE_SHOW_TIMELINE_H
#define AV_PLACE_SHOW_TIMELINE_H

#include "place/graph.h"

#include <float.h>

struct traced_host {
    const char *name;
    double shift; /* added to its times, in seconds */
};

struct timeline {
    const struct graph *graph;
    struct traced_host *hosts; /* in the order of their first ranks */
    size_t host_count;
    uint32_t *host_of; /* by rank */
    /* By collective: of the entries that a member awaits, the last; or NO_STEP. */
    uint32_t *last_entry;
    double drift;  /* the most that a rank's times had to move beyond its host's shift */
    double length; /* the first rank begins at 0 */
};

/* Changes the graph's times. */
struct timeline timeline_of(struct graph *graph);
void timeline_free(struct timeline *timeline);

uint32_t rank_of_step(const struct graph *graph, uint32_t step);

static inline uint32_t last_step_of(const struct rank *rank)
{
    return rank->first_step + rank->step_count - 1;
}

static inline double segment_begin(const struct graph *graph, uint32_t rank, uint32_t step)
{
    const struct rank *owner = &graph->ranks[rank];
    return step == owner->first_step ? owner->began : graph->steps[step - 1].at;
}

/* Where the step's wait begins. What a float's rounding leaves over is no wait. */
static inline double segment_end(const struct graph *graph, uint32_t rank, uint32_t step)
{
    const struct step *own = &graph->steps[step];
    const double end = segment_begin(graph, rank, step) + own->elapsed;
    return own->at - end > own->elapsed * FLT_EPSILON ? end : own->at;
}

/* Whether the step enters a collective, and some member awaits that. */
static inline bool is_awaited_entry(const struct graph *graph, uint32_t rank, uint32_t step)
{
    if (graph->steps[step].kind != STEP_ENTER)
        return false;
    const struct collective *collective = &graph->collectives[graph->steps[step].subject];
    return awaits_entry(graph, collective, root_of(graph, collective), rank);
}

/* Whether the step leaves a collective, and awaits all such entries. */
static inline bool is_awaiting_exit(const struct graph *graph, uint32_t rank, uint32_t step)
{
    if (graph->steps[step].kind != STEP_LEAVE)
        return false;
    const struct collective *collective = &graph->collectives[graph->steps[step].subject];
    return awaits_entry(graph, collective, rank, root_of(graph, collective));
}

/* The last of the sends and entries that the step's wait needs, or NO_STEP. */
static inline uint32_t last_cause(const struct timeline *timeline, uint32_t rank, uint32_t step)
{
    const struct graph *graph = timeline->graph;
    const struct step *own = &graph->steps[step];
    if (own->kind == STEP_RECEIVE)
        return graph->messages[own->subject].send_step;
    return is_awaiting_exit(graph, rank, step) ? timeline->last_entry[own->subject] : NO_STEP;
}

#endif
