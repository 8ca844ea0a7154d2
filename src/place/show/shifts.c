/* Each edge bounds the difference of two shifts, so the least shifts are longest paths between
 * hosts, which Bellman and Ford's rounds find. */
#include "place/show/shifts.h"

#include "place/index.h"
#include "tool/arrays.h"

#include <math.h>
#include <stdlib.h>

enum {
    /* Of bounds and steps, in all rounds: with clocks that drift, they would never settle. */
    MOST_VISITS = 200 * 1000 * 1000,
};

/* Below this, a gain is rounding. */
static const double least_gain = 1e-10;

/* For each pair of hosts, the shift of the key's `b` is at least that of its `a` and the lead. */
struct bounds {
    struct index pairs;
    double *leads;
};

static struct bounds bounds_of_messages(const struct timeline *timeline)
{
    const struct graph *graph = timeline->graph;
    struct bounds bounds = {.leads = grow(NULL, 0, sizeof *bounds.leads)};
    for (size_t i = 0; i < graph->message_count; i++) {
        const struct message *message = &graph->messages[i];
        const struct key hosts = {timeline->host_of[message->from], timeline->host_of[message->to],
                                  0};
        if (message->receive_step == NO_STEP || hosts.a == hosts.b)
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

static bool raise_by_collectives(struct timeline *timeline)
{
    const struct graph *graph = timeline->graph;
    double *entered = allocate(graph->collective_count, sizeof *entered);
    for (size_t i = 0; i < graph->collective_count; i++)
        entered[i] = -INFINITY;
    for (uint32_t rank = 0; rank < graph->rank_count; rank++) {
        const struct rank *own = &graph->ranks[rank];
        const double shift = timeline->hosts[timeline->host_of[rank]].shift;
        for (uint32_t step = own->first_step; step < end_step(own); step++) {
            const struct step *entry = &graph->steps[step];
            if (is_awaited_entry(graph, rank, step) && entry->at + shift > entered[entry->subject])
                entered[entry->subject] = entry->at + shift;
        }
    }
    bool has_raised = false;
    for (uint32_t rank = 0; rank < graph->rank_count; rank++) {
        const struct rank *own = &graph->ranks[rank];
        struct traced_host *host = &timeline->hosts[timeline->host_of[rank]];
        for (uint32_t step = own->first_step; step < end_step(own); step++)
            if (is_awaiting_exit(graph, rank, step))
                has_raised |=
                    raise_shift(host, entered[graph->steps[step].subject] - graph->steps[step].at);
    }
    free(entered);
    return has_raised;
}

void find_shifts(struct timeline *timeline)
{
    if (timeline->host_count == 1)
        return;
    const struct graph *graph = timeline->graph;
    struct bounds bounds = bounds_of_messages(timeline);
    size_t visits = 0;
    /* A longest path passes each host once. */
    for (size_t round = 1; round < timeline->host_count && visits < MOST_VISITS; round++) {
        visits += bounds.pairs.count;
        bool has_raised = raise_by_messages(timeline, &bounds);
        if (graph->collective_count > 0) {
            visits += graph->step_count;
            has_raised |= raise_by_collectives(timeline);
        }
        if (!has_raised)
            break;
    }
    index_free(&bounds.pairs);
    free(bounds.leads);

    double least = INFINITY;
    for (size_t i = 0; i < timeline->host_count; i++)
        least = fmin(least, timeline->hosts[i].shift);
    for (size_t i = 0; i < timeline->host_count; i++)
        timeline->hosts[i].shift -= least;
}
