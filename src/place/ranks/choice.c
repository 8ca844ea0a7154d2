#include "place/ranks/choice.h"

#include "place/ranks/methods.h"
#include "place/ranks/replay.h"
#include "place/ranks/search.h"
#include "tool/words.h"

#include <math.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

/* Times this close are the same, and then less traffic between hosts decides. */
#define SAME_TIME 1e-3
/* A search can always fit a trace's noise, so a smaller gain is not believed. */
#define LEAST_REFINEMENT 0.01

/* Each takes memory in proportion to the trace. */
enum {
    FURTHER_THREADS = 2
};

const char *const method_names[METHODS] = {"block", "round-robin", "fastest-first",
                                           "heft",  "scotch",      "refined"};

struct judging {
    const struct problem *problem;
    struct candidate *unique[METHODS + 1];
    size_t count;
    _Atomic size_t taken;
};

static bool are_alike(const struct problem *problem, const struct candidate *a,
                      const struct candidate *b)
{
    return a->placement && b->placement &&
           memcmp(a->placement, b->placement, problem->rank_count * sizeof *a->placement) == 0;
}

static void note_outcome(const struct problem *problem, struct candidate *candidate, double seconds)
{
    candidate->seconds = seconds;
    candidate->crossing_bytes = crossing_bytes(problem, candidate->placement);
}

static void judge(const struct problem *problem, struct candidate *candidate)
{
    note_outcome(problem, candidate, replay(problem, candidate->placement));
}

static void judge_as(struct candidate *candidate, const struct candidate *twin)
{
    candidate->seconds = twin->seconds;
    candidate->crossing_bytes = twin->crossing_bytes;
}

static void *keep_judging(void *argument)
{
    struct judging *judging = argument;
    for (size_t next; (next = judging->taken++) < judging->count;)
        judge(judging->problem, judging->unique[next]);
    return NULL;
}

/* A replay may take seconds, so those of a kind are played once, and side by side. */
static void judge_all(const struct problem *problem, struct choice *choice)
{
    struct judging judging = {.problem = problem};
    struct candidate *all[METHODS + 1];
    size_t twins[METHODS + 1] = {0};
    for (size_t i = 0; i <= METHODS; i++) {
        all[i] = i == 0 ? &choice->traced : &choice->candidates[i - 1];
        while (twins[i] < i && !are_alike(problem, all[twins[i]], all[i]))
            twins[i]++;
        if (i == 0 && problem->traced_replay > 0)
            note_outcome(problem, all[i], problem->traced_replay);
        else if (twins[i] == i && all[i]->placement)
            judging.unique[judging.count++] = all[i];
    }
    pthread_t threads[FURTHER_THREADS];
    size_t started = 0;
    while (started < FURTHER_THREADS &&
           pthread_create(&threads[started], NULL, keep_judging, &judging) == 0)
        started++;
    keep_judging(&judging);
    while (started > 0)
        pthread_join(threads[--started], NULL);
    for (size_t i = 0; i <= METHODS; i++)
        judge_as(all[i], all[twins[i]]);
}

static enum method best_of(const struct choice *choice)
{
    const struct candidate *candidates = choice->candidates;
    double least = INFINITY;
    for (enum method method = 0; method < METHODS; method++)
        least = candidates[method].placement ? fmin(least, candidates[method].seconds) : least;
    enum method best = METHODS;
    for (enum method method = 0; method < METHODS; method++)
        if (candidates[method].placement && candidates[method].seconds <= least * (1 + SAME_TIME) &&
            (best == METHODS ||
             candidates[method].crossing_bytes < candidates[best].crossing_bytes))
            best = method;
    return best;
}

static void refine(const struct problem *problem, struct choice *choice)
{
    const struct candidate *start = &choice->candidates[best_of(choice)];
    const size_t bytes = problem->rank_count * sizeof *start->placement;
    struct candidate refined = {
        .placement = memcpy(new_placement(problem), start->placement, bytes), .seconds = INFINITY};
    improve_ranks(problem, refined.placement);
    if (!are_alike(problem, &refined, start))
        judge(problem, &refined);
    if (refined.seconds >= start->seconds * (1 - LEAST_REFINEMENT)) {
        memcpy(refined.placement, start->placement, bytes);
        judge_as(&refined, start);
    }
    choice->candidates[METHOD_REFINED] = refined;
}

struct choice choice_make(const struct problem *problem)
{
    static void (*const sure_methods[])(const struct problem *,
                                        uint32_t *) = {[METHOD_BLOCK] = place_in_blocks,
                                                       [METHOD_ROUND_ROBIN] = place_round_robin,
                                                       [METHOD_FASTEST_FIRST] = place_fastest_first,
                                                       [METHOD_HEFT] = place_by_heft};
    struct choice choice = {.traced.placement = traced_placement(problem),
                            .traced_seconds = traced_seconds(problem)};
    for (enum method method = 0; method <= METHOD_HEFT; method++) {
        choice.candidates[method].placement = new_placement(problem);
        sure_methods[method](problem, choice.candidates[method].placement);
    }
    uint32_t *placement = new_placement(problem);
    if (place_by_scotch(problem, placement)) {
        choice.candidates[METHOD_SCOTCH].placement = placement;
    } else {
        remark("Scotch could not map the traffic, so its placement is left out");
        free(placement);
    }
    judge_all(problem, &choice);
    refine(problem, &choice);
    choice.chosen = best_of(&choice);
    return choice;
}

void choice_free(struct choice *choice)
{
    for (enum method method = 0; method < METHODS; method++)
        free(choice->candidates[method].placement);
    free(choice->traced.placement);
}

double gain_of(const struct choice *choice, const struct candidate *candidate)
{
    return candidate->seconds > 0 ? choice->candidates[METHOD_BLOCK].seconds / candidate->seconds
                                  : 1;
}
