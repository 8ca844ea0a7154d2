#include "place/ranks/methods.h"
#include "tool/arrays.h"

#include <stdlib.h>

struct rated_host {
    double speed;
    uint32_t place;
};

void place_in_blocks(const struct problem *problem, uint32_t *placement)
{
    for (uint32_t rank = 0, host = 0; rank < problem->rank_count; host++)
        for (uint32_t slot = 0;
             slot < problem->cluster->hosts[host].slots && rank < problem->rank_count; slot++)
            placement[rank++] = host;
}

void place_round_robin(const struct problem *problem, uint32_t *placement)
{
    for (uint32_t rank = 0, slot = 0; rank < problem->rank_count; slot++)
        for (uint32_t host = 0; host < problem->host_count && rank < problem->rank_count; host++)
            if (slot < problem->cluster->hosts[host].slots)
                placement[rank++] = host;
}

static int by_falling_speed(const void *first, const void *second)
{
    const struct rated_host *a = first;
    const struct rated_host *b = second;
    return a->speed != b->speed ? ORDER(b->speed, a->speed) : ORDER(a->place, b->place);
}

void place_fastest_first(const struct problem *problem, uint32_t *placement)
{
    const struct host *hosts = problem->cluster->hosts;
    struct rated_host *rated = allocate(problem->host_count, sizeof *rated);
    for (uint32_t i = 0; i < problem->host_count; i++) {
        const uint32_t ranks =
            hosts[i].slots < problem->rank_count ? hosts[i].slots : problem->rank_count;
        rated[i] = (struct rated_host){host_speed_among(&hosts[i], ranks), i};
    }
    sort(rated, problem->host_count, sizeof *rated, by_falling_speed);
    for (uint32_t rank = 0, i = 0; rank < problem->rank_count; i++)
        for (uint32_t slot = 0; slot < hosts[rated[i].place].slots && rank < problem->rank_count;
             slot++)
            placement[rank++] = rated[i].place;
    free(rated);
}
