/* Each edge bounds the difference of two shifts, so the least shifts are longest paths between
 * hosts, which Bellman and Ford's rounds find. If clocks drift, the rounds never settle. Then an
 * ever smaller part of the run is fitted, from its start: one in `divisor` of each rank's steps. */
#include "place/show/shifts.h"

#include "place/index.h"
#include "tool/arrays.h"

#include <math.h>
#include <stdlib.h>

enum {
    MOST_VISITS = 100 * 1000 * 1000, /* of bounds and steps, in the rounds of one fit */
    FEWEST_STEPS = 64,
    SHRINKING = 8,
};

/* Below this, a gain is rounding. */
static const double least_gain = 1e-10;

/* For each pair of hosts, the shift of the key's `b` is at least that of its `a` and the lead. */
struct bounds {
    struct index pairs;
    double *leads;
};

static uint32_t end_of_part(const struct rank *rank, uint32_t divisor)
{
    const uint32_t fewest = rank->step_count < FEWEST_STEPS ? rank->step_count : FEWEST_STEPS;
    const uint32_t count = rank->step_count / divisor;
    return rank->first_step + (count > fewest ? count : fewest);
}

static struct bounds bounds_of_messages(const struct timeline *timeline, uint32_t divisor)
{
    const struct graph *graph = timeline->graph;
    struct bounds bounds = {.leads = grow(NULL, 0, sizeof *bounds.leads)};
    for (size_t i = 0; i < graph->message_count; i++) {
        const struct message *message = &graph->messages[i];
        const struct key hosts = {timeline->host_of[message->from], timeline->host_of[message->to],
                                  0};
        /* NO_STEP is past every end. */
        if (message->receive_step >= end_of_part(&graph->ranks[message->to], divisor) ||
            hosts.a == hosts.b)
            continue;
        const uint32_t count = bounds.pairs.count;
        const uint32_t pair = index_add(&bounds.pairs, hosts);
        if (pair == count) {
            bounds.leads = grow(bounds.leads, count, sizeof *bounds.leads);
            bounds.leads[pair] = -INFINITY;
        }
        const double lead =
            graph->steps[message->send_step].at - graph->steps[message->receive_step].at;
        bounds.leads[pair] = fmax(bounds.leads[pair], lead);
    }
    return bounds;
}

static bool raise_shift(struct traced_host *host, double least)
{
    if (least <= host->shift + least_gain)
        return false;
    host->shift = least;
    return true;
}

static bool raise_by_messages(struct timeline *timeline, const struct bounds *bounds)
{
    bool has_raised = false;
    for (size_t i = 0; i < bounds->pairs.count; i++) {
        const struct key hosts = bounds->pairs.keys[i];
        has_raised |= raise_shift(&timeline->hosts[hosts.b],
                                  timeline->hosts[hosts.a].shift + bounds->leads[i]);
    }
    return has_raised;
}

static bool raise_by_collectives(struct timeline *timeline, uint32_t divisor)
{
    const struct graph *graph = timeline->graph;
    double *entered = allocate(graph->collective_count, sizeof *entered);
    for (size_t i = 0; i < graph->collective_count; i++)
        entered[i] = -INFINITY;
    for (uint32_t rank = 0; rank < graph->rank_count; rank++) {
        const struct rank *own = &graph->ranks[rank];
        const double shift = timeline->hosts[timeline->host_of[rank]].shift;
        for (uint32_t step = own->first_step, end = end_of_part(own, divisor); step < end; step++) {
            const struct step *entry = &graph->steps[step];
            if (is_awaited_entry(graph, rank, step) && entry->at + shift > entered[entry->subject])
                entered[entry->subject] = entry->at + shift;
        }
    }
    bool has_raised = false;
    for (uint32_t rank = 0; rank < graph->rank_count; rank++) {
        const struct rank *own = &graph->ranks[rank];
        struct traced_host *host = &timeline->hosts[timeline->host_of[rank]];
        for (uint32_t step = own->first_step, end = end_of_part(own, divisor); step < end; step++)
            if (is_awaiting_exit(graph, rank, step))
                has_raised |=
                    raise_shift(host, entered[graph->steps[step].subject] - graph->steps[step].at);
    }
    free(entered);
    return has_raised;
}

/* Returns whether the shifts have settled. */
static bool fit(struct timeline *timeline, uint32_t divisor)
{
    const struct graph *graph = timeline->graph;
    struct bounds bounds = bounds_of_messages(timeline, divisor);
    for (size_t i = 0; i < timeline->host_count; i++)
        timeline->hosts[i].shift = 0;
    bool has_raised = true;
    /* A longest path passes each host once. */
    for (size_t round = 0, visits = 0;
         has_raised && round < timeline->host_count && visits < MOST_VISITS; round++) {
        visits += bounds.pairs.count;
        has_raised = raise_by_messages(timeline, &bounds);
        if (graph->collective_count > 0) {
            visits += graph->step_count / divisor + graph->rank_count * FEWEST_STEPS +
                      graph->collective_count;
            has_raised |= raise_by_collectives(timeline, divisor);
        }
    }
    index_free(&bounds.pairs);
    free(bounds.leads);
    return !has_raised;
}

void find_shifts(struct timeline *timeline)
{
    if (timeline->host_count == 1)
        return;
    uint32_t most_steps = 0;
    for (size_t i = 0; i < timeline->graph->rank_count; i++)
        if (timeline->graph->ranks[i].step_count > most_steps)
            most_steps = timeline->graph->ranks[i].step_count;
    uint32_t divisor = 1;
    while (!fit(timeline, divisor) && most_steps / divisor > FEWEST_STEPS)
        divisor *= SHRINKING;

    double least = INFINITY;
    for (size_t i = 0; i < timeline->host_count; i++)
        least = fmin(least, timeline->hosts[i].shift);
    for (size_t i = 0; i < timeline->host_count; i++)
        timeline->hosts[i].shift -= least;
}
