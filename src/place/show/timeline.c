#include "place/show/timeline.h"

#include "place/causality.h"
#include "place/name_index.h"
#include "place/show/shifts.h"
#include "tool/arrays.h"

#include <math.h>
#include <stdlib.h>

static void number_hosts(struct timeline *timeline)
{
    const struct graph *graph = timeline->graph;
    struct name_index names = {0};
    timeline->hosts = allocate(graph->rank_count, sizeof *timeline->hosts);
    timeline->host_of = allocate(graph->rank_count, sizeof *timeline->host_of);
    for (size_t rank = 0; rank < graph->rank_count; rank++) {
        const char *name = graph->ranks[rank].header.identity.host;
        uint32_t host = name_index_find(&names, name);
        if (host == NOT_INDEXED) {
            host = (uint32_t)timeline->host_count++;
            timeline->hosts[host].name = name;
            name_index_put(&names, name, host);
        }
        timeline->host_of[rank] = host;
    }
    name_index_free(&names);
}

struct runner {
    uint32_t step; /* the first whose time is not yet settled */
    double shift;  /* its host's, less the run's start */
    double drift;
};

/* Its causes are settled. If it is still ahead of one, it is put off, with the rest of its rank. */
static void settle_step(struct timeline *timeline, struct step *steps, uint32_t rank,
                        struct runner *runner)
{
    const uint32_t step = runner->step++;
    const uint32_t cause = last_cause(timeline, rank, step);
    const double at = steps[step].at + runner->shift + runner->drift;
    steps[step].at = fmax(at, segment_begin(timeline->graph, rank, step));
    if (cause != NO_STEP && steps[cause].at > steps[step].at) {
        runner->drift += steps[cause].at - at;
        steps[step].at = steps[cause].at;
    }
    if (is_awaited_entry(timeline->graph, rank, step)) {
        uint32_t *last = &timeline->last_entry[steps[step].subject];
        if (*last == NO_STEP || steps[step].at > steps[*last].at)
            *last = step;
    }
    timeline->drift = fmax(timeline->drift, runner->drift);
    timeline->length = fmax(timeline->length, steps[step].at);
}

static double shifted_start(const struct timeline *timeline)
{
    double start = INFINITY;
    for (uint32_t rank = 0; rank < timeline->graph->rank_count; rank++) {
        const struct rank *own = &timeline->graph->ranks[rank];
        /* One with no trace has no clock. */
        if (own->path[0] != '\0')
            start = fmin(start, own->began + timeline->hosts[timeline->host_of[rank]].shift);
    }
    return start;
}

struct timeline timeline_of(struct graph *graph)
{
    struct timeline timeline = {
        .graph = graph,
        .last_entry = allocate(graph->collective_count, sizeof *timeline.last_entry),
    };
    number_hosts(&timeline);
    find_shifts(&timeline);

    for (size_t i = 0; i < graph->collective_count; i++)
        timeline.last_entry[i] = NO_STEP;
    const double start = shifted_start(&timeline);
    struct runner *runners = allocate(graph->rank_count, sizeof *runners);
    for (uint32_t rank = 0; rank < graph->rank_count; rank++) {
        struct rank *own = &graph->ranks[rank];
        const double shift = timeline.hosts[timeline.host_of[rank]].shift - start;
        own->began = fmax(0, own->began + shift);
        runners[rank] = (struct runner){.step = own->first_step, .shift = shift};
    }
    uint16_t *order = causal_order(graph);
    for (size_t i = 0; i < graph->step_count; i++)
        settle_step(&timeline, graph->steps, order[i], &runners[order[i]]);
    free(order);
    free(runners);
    return timeline;
}

void timeline_free(struct timeline *timeline)
{
    free(timeline->hosts);
    free(timeline->host_of);
    free(timeline->last_entry);
}

uint32_t rank_of_step(const struct graph *graph, uint32_t step)
{
    size_t low = 0;
    size_t high = graph->rank_count;
    while (high - low > 1) {
        const size_t middle = (low + high) / 2;
        if (graph->ranks[middle].first_step <= step)
            low = middle;
        else
            high = middle;
    }
    return (uint32_t)low;
}
