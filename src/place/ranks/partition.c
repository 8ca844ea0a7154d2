/* Scotch cuts the traffic matrix into parts of the hosts' sizes, and the parts then find their
 * hosts. */
#include "place/ranks/estimate.h"
#include "place/ranks/methods.h"
#include "place/ranks/search.h"
#include "tool/arrays.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* After stdio.h and stdint.h, which it needs. */
#include <scotch.h>

/* Of all edges together; Scotch adds and multiplies them in 32 bits. */
#define TOTAL_WEIGHT 5e7

struct matrix {
    SCOTCH_Num *firsts, *peers, *weights;
    SCOTCH_Graph graph;
};

static struct link mean_link(const struct problem *problem)
{
    double latency = 0;
    double byte_time = 0;
    double count = 0;
    for (uint32_t from = 0; from < problem->host_count; from++) {
        for (uint32_t to = 0; to < from; to++) {
            latency += cluster_link(problem->cluster, from, to).latency;
            byte_time += 1 / cluster_link(problem->cluster, from, to).bandwidth;
            count++;
        }
    }
    return (struct link){(float)(latency / count), (float)(count / byte_time)};
}

/* An edge weighs what its messages would cost between two hosts. */
static bool matrix_make(struct matrix *matrix, const struct problem *problem)
{
    const uint32_t count = problem->loads[problem->rank_count].first_tie;
    const struct link link = mean_link(problem);
    matrix->firsts = allocate(problem->rank_count + 1, sizeof(SCOTCH_Num));
    matrix->peers = allocate(count, sizeof(SCOTCH_Num));
    matrix->weights = allocate(count, sizeof(SCOTCH_Num));
    for (uint32_t rank = 0; rank <= problem->rank_count; rank++)
        matrix->firsts[rank] = (SCOTCH_Num)problem->loads[rank].first_tie;
    double total = 0;
    for (uint32_t i = 0; i < count; i++)
        total += time_over(link, &problem->ties[i]);
    for (uint32_t i = 0; i < count; i++) {
        matrix->peers[i] = (SCOTCH_Num)problem->ties[i].peer;
        matrix->weights[i] =
            1 + (total > 0 ? (SCOTCH_Num)(time_over(link, &problem->ties[i]) / total * TOTAL_WEIGHT)
                           : 0);
    }
    SCOTCH_graphInit(&matrix->graph);
    return SCOTCH_graphBuild(&matrix->graph, 0, (SCOTCH_Num)problem->rank_count, matrix->firsts,
                             NULL, NULL, NULL, (SCOTCH_Num)count, matrix->peers,
                             matrix->weights) == 0;
}

static void matrix_free(struct matrix *matrix)
{
    SCOTCH_graphExit(&matrix->graph);
    free(matrix->firsts);
    free(matrix->peers);
    free(matrix->weights);
}

/* With one thread and a fixed seed, so that it gives the same answer each time. */
static bool call_scotch(struct matrix *matrix, const SCOTCH_Num *sizes, SCOTCH_Num count,
                        SCOTCH_Num *parts)
{
    SCOTCH_Arch target;
    SCOTCH_Strat strategy;
    (void)setenv("SCOTCH_PTHREAD_NUMBER", "1", 1);
    SCOTCH_randomSeed(1);
    SCOTCH_randomReset();
    SCOTCH_archInit(&target);
    SCOTCH_stratInit(&strategy);
    const bool has_worked =
        SCOTCH_archCmpltw(&target, count, sizes) == 0 &&
        SCOTCH_stratGraphMapBuild(&strategy, SCOTCH_STRATBALANCE | SCOTCH_STRATRECURSIVE, count,
                                  0) == 0 &&
        SCOTCH_graphMap(&matrix->graph, &target, &strategy, parts) == 0;
    SCOTCH_stratExit(&strategy);
    SCOTCH_archExit(&target);
    return has_worked;
}

static double weight_towards(const struct matrix *matrix, const uint32_t *placement, uint32_t rank,
                             uint32_t host)
{
    double weight = 0;
    for (SCOTCH_Num i = matrix->firsts[rank]; i < matrix->firsts[rank + 1]; i++)
        weight += placement[matrix->peers[i]] == host ? (double)matrix->weights[i] : 0;
    return weight;
}

/* Scotch's balance is not exact, and slots are. Those that lose least go to where there is room. */
static void keep_to_sizes(const struct problem *problem, const struct matrix *matrix,
                          const uint32_t *sizes, uint32_t *placement)
{
    uint32_t *counts = count_ranks(problem, placement);
    for (uint32_t host = 0; host < problem->host_count; host++) {
        while (counts[host] < sizes[host]) {
            uint32_t best = 0;
            double best_gain = -INFINITY;
            for (uint32_t rank = 0; rank < problem->rank_count; rank++) {
                const uint32_t own = placement[rank];
                if (counts[own] <= sizes[own])
                    continue;
                const double gain = weight_towards(matrix, placement, rank, host) -
                                    weight_towards(matrix, placement, rank, own);
                best = gain > best_gain ? rank : best;
                best_gain = fmax(gain, best_gain);
            }
            counts[placement[best]]--;
            counts[host]++;
            placement[best] = host;
        }
    }
    free(counts);
}

/* Each host keeps the number of ranks that it has. */
static bool rearrange(const struct problem *problem, struct matrix *matrix, uint32_t *placement)
{
    uint32_t *counts = count_ranks(problem, placement);
    uint32_t *hosts = allocate(problem->host_count, sizeof *hosts);
    SCOTCH_Num *sizes = allocate(problem->host_count, sizeof *sizes);
    SCOTCH_Num *parts = allocate(problem->rank_count, sizeof *parts);
    SCOTCH_Num used = 0;
    for (uint32_t host = 0; host < problem->host_count; host++) {
        hosts[used] = host;
        sizes[used] = (SCOTCH_Num)counts[host];
        used += counts[host] > 0;
    }
    const bool has_worked = used == 1 || call_scotch(matrix, sizes, used, parts);
    if (has_worked) {
        for (uint32_t rank = 0; rank < problem->rank_count; rank++)
            placement[rank] = hosts[parts[rank]];
        keep_to_sizes(problem, matrix, counts, placement);
        improve_hosts(problem, placement);
    }
    free(counts);
    free(hosts);
    free(sizes);
    free(parts);
    return has_worked;
}

static bool have_same_counts(const struct problem *problem, const uint32_t *a, const uint32_t *b)
{
    uint32_t *first = count_ranks(problem, a);
    uint32_t *second = count_ranks(problem, b);
    const bool are_same = memcmp(first, second, problem->host_count * sizeof *first) == 0;
    free(first);
    free(second);
    return are_same;
}

/* Where slots are to spare, it tries the fastest hosts and the first ones. */
bool place_by_scotch(const struct problem *problem, uint32_t *placement)
{
    place_fastest_first(problem, placement);
    if (problem->host_count == 1)
        return true;
    struct matrix matrix;
    uint32_t *other = new_placement(problem);
    place_in_blocks(problem, other);
    const bool has_other = !have_same_counts(problem, placement, other);
    const bool has_worked = matrix_make(&matrix, problem) && rearrange(problem, &matrix, placement);
    if (has_worked && has_other && rearrange(problem, &matrix, other) &&
        estimate(problem, other) < estimate(problem, placement))
        memcpy(placement, other, problem->rank_count * sizeof *placement);
    matrix_free(&matrix);
    free(other);
    return has_worked;
}
