/* HEFT, with all of a rank's segments on one host. The first segment to be scheduled decides for
 * its rank, so ranks are taken in the order of that segment's upward rank, and each goes where the
 * whole of it would finish first. */
#include "place/causality.h"
#include "place/ranks/methods.h"
#include "tool/arrays.h"

#include <math.h>
#include <stdlib.h>

/* Ranks that keep in step have the same longest path ahead of them, but for their first segments.
 * Those within this part of the longest count as equal, and the one with more work goes first. */
#define EQUAL_PATHS 0.25

struct means {
    double slowness; /* 1 / speed */
    double latency, byte_time;
};

struct candidate {
    uint32_t rank;
    double path, work;
};

/* Of what has been placed there. */
struct occupancy {
    uint32_t ranks;
    double most_work;
    double
        talk; /* for the rank in hand: the time of its messages with those ranks, if it goes here */
};

static struct means means_of(const struct problem *problem)
{
    const struct host *hosts = problem->cluster->hosts;
    struct means sums = {0};
    double slots = 0;
    for (uint32_t from = 0; from < problem->host_count; from++) {
        slots += hosts[from].slots;
        sums.slowness += hosts[from].slots / host_speed_among(&hosts[from], hosts[from].slots);
        for (uint32_t to = 0; to < problem->host_count; to++) {
            const struct link link = cluster_link(problem->cluster, from, to);
            const double pairs = (double)hosts[from].slots * hosts[to].slots;
            sums.latency += pairs * link.latency;
            sums.byte_time += pairs / link.bandwidth;
        }
    }
    return (struct means){sums.slowness / slots, sums.latency / (slots * slots),
                          sums.byte_time / (slots * slots)};
}

static double edge_cost(const struct means *means, uint64_t bytes)
{
    return means->latency + (double)bytes * means->byte_time;
}

/* From the end of the graph to its start, with each rank's `path` that of the segment in hand. */
static void find_upward_ranks(const struct problem *problem, struct candidate *candidates)
{
    const struct graph *graph = problem->graph;
    const struct means means = means_of(problem);
    uint16_t *order = causal_order(graph);
    uint32_t *steps_left = allocate(graph->rank_count, sizeof *steps_left);
    float *after_message = allocate(graph->message_count, sizeof *after_message);
    float *after_collective = allocate(graph->collective_count, sizeof *after_collective);
    for (size_t rank = 0; rank < graph->rank_count; rank++)
        steps_left[rank] = end_step(&graph->ranks[rank]);
    for (size_t i = graph->step_count; i-- > 0;) {
        const uint32_t rank = order[i];
        const struct step *step = &graph->steps[--steps_left[rank]];
        double *path = &candidates[rank].path;
        if (step->kind == STEP_RECEIVE) {
            after_message[step->subject] =
                (float)(*path + edge_cost(&means, graph->messages[step->subject].bytes));
        } else if (step->kind == STEP_SEND) {
            *path = fmax(*path, after_message[step->subject]);
        } else if (step->kind == STEP_LEAVE || step->kind == STEP_ENTER) {
            const struct collective *collective = &graph->collectives[step->subject];
            const uint32_t root = root_of(graph, collective);
            float *after = &after_collective[step->subject];
            if (step->kind == STEP_LEAVE && awaits_entry(graph, collective, rank, root))
                *after = fmaxf(*after, (float)(*path + edge_cost(&means, collective->bytes)));
            else if (step->kind == STEP_ENTER && awaits_entry(graph, collective, root, rank))
                *path = fmax(*path, *after);
        }
        *path += step->cpu * problem->loads[rank].work_per_cpu * means.slowness + step->asleep;
    }
    free(order);
    free(steps_left);
    free(after_message);
    free(after_collective);
}

static int by_priority(const void *first, const void *second)
{
    const struct candidate *a = first;
    const struct candidate *b = second;
    if (a->path != b->path)
        return ORDER(b->path, a->path);
    return a->work != b->work ? ORDER(b->work, a->work) : ORDER(a->rank, b->rank);
}

static struct candidate *ranks_by_priority(const struct problem *problem)
{
    struct candidate *candidates = allocate(problem->rank_count, sizeof *candidates);
    find_upward_ranks(problem, candidates);
    double longest = 0;
    for (uint32_t rank = 0; rank < problem->rank_count; rank++)
        longest = fmax(longest, candidates[rank].path);
    for (uint32_t rank = 0; rank < problem->rank_count; rank++) {
        const double shortfall = longest > 0 ? 1 - candidates[rank].path / longest : 0;
        candidates[rank] =
            (struct candidate){rank, -floor(shortfall / EQUAL_PATHS), problem->loads[rank].work};
    }
    sort(candidates, problem->rank_count, sizeof *candidates, by_priority);
    return candidates;
}

/* `sums` is zeroes before and after. */
static void add_up_talk(const struct problem *problem, const uint32_t *placement, uint32_t rank,
                        struct occupancy *hosts, struct tie *sums)
{
    for (uint32_t i = problem->loads[rank].first_tie; i < problem->loads[rank + 1].first_tie; i++) {
        const uint32_t host = placement[problem->ties[i].peer];
        if (host != UNKNOWN_HOST) {
            sums[host].messages += problem->ties[i].messages;
            sums[host].bytes += problem->ties[i].bytes;
        }
    }
    for (uint32_t host = 0; host < problem->host_count; host++)
        hosts[host].talk = 0;
    for (uint32_t other = 0; other < problem->host_count; other++) {
        for (uint32_t host = 0; sums[other].messages > 0 && host < problem->host_count; host++)
            hosts[host].talk +=
                time_over(cluster_link(problem->cluster, other, host), &sums[other]);
        sums[other] = (struct tie){0};
    }
}

static uint32_t host_of_earliest_finish(const struct problem *problem,
                                        const struct occupancy *hosts, double work)
{
    uint32_t best = UNKNOWN_HOST;
    double best_finish = 0;
    for (uint32_t i = 0; i < problem->host_count; i++) {
        const struct host *host = &problem->cluster->hosts[i];
        const double speed = host_speed_among(host, hosts[i].ranks + 1);
        const double speed_before = host_speed_among(host, hosts[i].ranks);
        /* It may slow down those that are there, and then they count. */
        const double finish =
            (speed < speed_before ? fmax(work, hosts[i].most_work) : work) / speed + hosts[i].talk;
        if (hosts[i].ranks < host->slots && (best == UNKNOWN_HOST || finish < best_finish)) {
            best = i;
            best_finish = finish;
        }
    }
    return best;
}

void place_by_heft(const struct problem *problem, uint32_t *placement)
{
    struct candidate *candidates = ranks_by_priority(problem);
    struct occupancy *hosts = allocate(problem->host_count, sizeof *hosts);
    struct tie *sums = allocate(problem->host_count, sizeof *sums);
    for (uint32_t rank = 0; rank < problem->rank_count; rank++)
        placement[rank] = UNKNOWN_HOST;
    for (uint32_t i = 0; i < problem->rank_count; i++) {
        add_up_talk(problem, placement, candidates[i].rank, hosts, sums);
        const uint32_t host = host_of_earliest_finish(problem, hosts, candidates[i].work);
        placement[candidates[i].rank] = host;
        hosts[host].ranks++;
        hosts[host].most_work = fmax(hosts[host].most_work, candidates[i].work);
    }
    free(candidates);
    free(hosts);
    free(sums);
}
