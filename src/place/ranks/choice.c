#include "place/ranks/choice.h"

#include "place/ranks/methods.h"
#include "place/ranks/replay.h"
#include "place/ranks/search.h"
#include "tool/words.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Times this close are the same, and then less traffic between hosts decides. */
#define SAME_TIME 1e-3
/* A search can always fit a trace's noise, so a smaller gain is not believed. */
#define LEAST_REFINEMENT 0.01

const char *const method_names[METHODS] = {"block", "round-robin", "fastest-first",
                                           "heft",  "scotch",      "refined"};

/* Takes over the placement. Methods often agree, and a replay may take seconds. */
static struct candidate judge(const struct problem *problem, const struct choice *choice,
                              uint32_t *placement)
{
    for (const struct candidate *known = choice->candidates; known < choice->candidates + METHODS;
         known++)
        if (known->placement &&
            memcmp(known->placement, placement, problem->rank_count * sizeof *placement) == 0)
            return (struct candidate){placement, known->seconds, known->crossing_bytes};
    return (struct candidate){placement, replay(problem, placement),
                              crossing_bytes(problem, placement)};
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
    uint32_t *placement = memcpy(new_placement(problem), start->placement, bytes);
    improve_ranks(problem, placement);
    struct candidate refined = judge(problem, choice, placement);
    if (refined.seconds >= start->seconds * (1 - LEAST_REFINEMENT))
        refined = judge(problem, choice, memcpy(placement, start->placement, bytes));
    choice->candidates[METHOD_REFINED] = refined;
}

static void judge_traced(const struct problem *problem, struct choice *choice)
{
    uint32_t *placement = new_placement(problem);
    bool is_known = true;
    for (uint32_t i = 0; i < problem->rank_count; i++) {
        const struct rank *rank = &problem->graph->ranks[i];
        choice->traced_seconds = fmax(choice->traced_seconds, rank->elapsed + rank->waited);
        placement[i] = problem->loads[i].traced_host;
        is_known &= placement[i] != UNKNOWN_HOST && problem->cluster->hosts[placement[i]].slots > 0;
    }
    if (is_known)
        choice->traced = judge(problem, choice, placement);
    else
        free(placement);
}

struct choice choice_make(const struct problem *problem)
{
    static void (*const sure_methods[])(const struct problem *,
                                        uint32_t *) = {[METHOD_BLOCK] = place_in_blocks,
                                                       [METHOD_ROUND_ROBIN] = place_round_robin,
                                                       [METHOD_FASTEST_FIRST] = place_fastest_first,
                                                       [METHOD_HEFT] = place_by_heft};
    struct choice choice = {0};
    for (enum method method = 0; method <= METHOD_HEFT; method++) {
        uint32_t *placement = new_placement(problem);
        sure_methods[method](problem, placement);
        choice.candidates[method] = judge(problem, &choice, placement);
    }
    uint32_t *placement = new_placement(problem);
    if (place_by_scotch(problem, placement)) {
        choice.candidates[METHOD_SCOTCH] = judge(problem, &choice, placement);
    } else {
        remark("Scotch could not map the traffic, so its placement is left out");
        free(placement);
    }
    refine(problem, &choice);
    judge_traced(problem, &choice);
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
