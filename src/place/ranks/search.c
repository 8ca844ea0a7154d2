#include "place/ranks/search.h"

#include "place/ranks/estimate.h"
#include "place/ranks/replay.h"
#include "tool/arrays.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Each is about a second. */
#define ESTIMATED_FLOWS 1e8
#define REPLAYED_STEPS 1e7
/* What a change must gain, so that the search doesn't chase noise. */
#define LEAST_GAIN 1e-4
/* Beside a replay, the estimate leads across changes that leave the run's time as it is. */
#define WEIGHT_OF_ESTIMATE 0.05

enum {
    CHANGES_IN_A_SHAKE = 4,
    VAIN_SHAKES = 24,
};

struct search {
    const struct problem *problem;
    double (*cost_of)(const struct problem *problem, const uint32_t *placement);
    uint32_t moved_ranks; /* all of them, or none */
    double tries;
};

static double replayed_cost(const struct problem *problem, const uint32_t *placement)
{
    return replay(problem, placement) + WEIGHT_OF_ESTIMATE * estimate(problem, placement);
}

static bool exchange_hosts(const struct problem *problem, const uint32_t *counts, uint32_t a,
                           uint32_t b, uint32_t *placement)
{
    const struct host *hosts = problem->cluster->hosts;
    if (counts[a] + counts[b] == 0 || counts[a] > hosts[b].slots || counts[b] > hosts[a].slots)
        return false;
    for (uint32_t rank = 0; rank < problem->rank_count; rank++)
        placement[rank] = placement[rank] == a ? b : placement[rank] == b ? a : placement[rank];
    return true;
}

/* The hosts are numbered after the ranks. Two of a kind change places, and a rank goes to a host.
 * Returns false, with nothing changed, where that can't be done or would do nothing. */
static bool change(const struct search *search, const uint32_t *counts, uint32_t a, uint32_t b,
                   uint32_t *placement)
{
    const uint32_t ranks = search->moved_ranks;
    if (a >= b)
        return false;
    if (a >= ranks)
        return exchange_hosts(search->problem, counts, a - ranks, b - ranks, placement);
    const uint32_t host = b < ranks ? placement[b] : b - ranks;
    if (host == placement[a] ||
        (b >= ranks && counts[host] >= search->problem->cluster->hosts[host].slots))
        return false;
    if (b < ranks)
        placement[b] = placement[a];
    placement[a] = host;
    return true;
}

/* Goes round all pairs until a whole round has gained nothing. A prime stride scatters them, since
 * the tries may run out first. */
static double climb(struct search *search, uint32_t *placement)
{
    const struct problem *problem = search->problem;
    const uint64_t things = (uint64_t)search->moved_ranks + problem->host_count;
    const uint64_t pairs = things * things;
    const size_t bytes = problem->rank_count * sizeof *placement;
    if (search->tries < 2)
        return INFINITY;
    uint32_t *counts = count_ranks(problem, placement);
    uint32_t *trial = memcpy(new_placement(problem), placement, bytes);
    double cost = search->cost_of(problem, placement);
    for (uint64_t pair = 0, vain = 0; vain < pairs && search->tries >= 2; vain++) {
        pair = (pair + UINT64_C(2654435761)) % pairs;
        if (!change(search, counts, (uint32_t)(pair / things), (uint32_t)(pair % things), trial))
            continue;
        search->tries--;
        const double trial_cost = search->cost_of(problem, trial);
        if (trial_cost < cost * (1 - LEAST_GAIN / problem->rank_count)) {
            cost = trial_cost;
            vain = 0;
            memcpy(placement, trial, bytes);
            free(counts);
            counts = count_ranks(problem, placement);
        } else {
            memcpy(trial, placement, bytes);
        }
    }
    free(counts);
    free(trial);
    return cost;
}

/* A few changes, good or bad. */
static void shake(const struct search *search, uint32_t *placement, unsigned *seed)
{
    const uint32_t things = search->moved_ranks + search->problem->host_count;
    for (unsigned made = 0, tried = 0; made < CHANGES_IN_A_SHAKE && tried < 20 * CHANGES_IN_A_SHAKE;
         tried++) {
        uint32_t *counts = count_ranks(search->problem, placement);
        const uint32_t a = (uint32_t)rand_r(seed) % things;
        made += change(search, counts, a, (uint32_t)rand_r(seed) % things, placement);
        free(counts);
    }
}

/* Ranks that talk must often move together, and no single change shows that. */
static void climb_and_shake(struct search *search, uint32_t *placement)
{
    const size_t bytes = search->problem->rank_count * sizeof *placement;
    uint32_t *trial = new_placement(search->problem);
    double cost = climb(search, placement);
    for (unsigned vain = 0, seed = 1; vain < VAIN_SHAKES && search->tries >= 2; vain++) {
        shake(search, memcpy(trial, placement, bytes), &seed);
        const double trial_cost = climb(search, trial);
        if (trial_cost < cost * (1 - LEAST_GAIN)) {
            cost = trial_cost;
            vain = 0;
            memcpy(placement, trial, bytes);
        }
    }
    free(trial);
}

static double size_of_estimate(const struct problem *problem)
{
    return (double)problem->traffic.count + 2.0 * problem->rank_count + problem->host_count;
}

static double size_of_replay(const struct problem *problem)
{
    return (double)problem->graph->step_count + problem->message_total / 4 +
           size_of_estimate(problem) + (double)problem->host_count * problem->host_count / 16;
}

void improve_hosts(const struct problem *problem, uint32_t *placement)
{
    climb(&(struct search){problem, estimate, 0, ESTIMATED_FLOWS / 4 / size_of_estimate(problem)},
          placement);
}

void improve_ranks(const struct problem *problem, uint32_t *placement)
{
    const size_t bytes = problem->rank_count * sizeof *placement;
    uint32_t *guess = memcpy(new_placement(problem), placement, bytes);
    climb_and_shake(&(struct search){problem, estimate, problem->rank_count,
                                     ESTIMATED_FLOWS / size_of_estimate(problem)},
                    guess);
    struct search search = {problem, replayed_cost, problem->rank_count,
                            REPLAYED_STEPS / size_of_replay(problem)};
    /* With no tries to spare, the caller's own replay judges the guess. */
    if (search.tries < 2 || replayed_cost(problem, guess) < replayed_cost(problem, placement))
        memcpy(placement, guess, bytes);
    climb_and_shake(&search, placement);
    free(guess);
}
