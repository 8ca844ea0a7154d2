#include "place/ranks/calibration.h"

#include "place/ranks/replay.h"

#include <stdlib.h>

/* A smaller miss is noise. */
#define LEAST_MISS 0.05
/* A miss that needs more has another cause, or the file describes other links. */
#define MOST_SLOWDOWN 1.75
/* The links must account for this much of the run, or any miss could be laid on them. */
#define LEAST_SHARE 0.25

static void slow_links_down(struct problem *problem, struct cluster *cluster, double factor)
{
    for (size_t from = 0; from < cluster->host_count; from++) {
        problem->port_bandwidths[from] /= factor;
        for (size_t to = 0; to < cluster->host_count; to++)
            if (to != from)
                cluster->links[from * cluster->host_count + to].bandwidth /= (float)factor;
    }
    problem->link_efficiency /= factor;
}

/* False if they stay as they are. */
static bool lay_miss_on_links(struct problem *problem, struct cluster *cluster,
                              const uint32_t *placement, double replayed)
{
    const double measured = traced_seconds(problem);
    if (replayed >= measured * (1 - LEAST_MISS))
        return false;
    slow_links_down(problem, cluster, MOST_SLOWDOWN);
    const double slowest = replay(problem, placement);
    const double time_on_links = (slowest - replayed) / (MOST_SLOWDOWN - 1);
    const bool explains = slowest >= measured && time_on_links >= LEAST_SHARE * replayed;
    slow_links_down(problem, cluster,
                    (explains ? 1 + (measured - replayed) / time_on_links : 1) / MOST_SLOWDOWN);
    problem->link_efficiency = explains ? problem->link_efficiency : 1;
    return explains;
}

void calibrate_links(struct problem *problem, struct cluster *cluster)
{
    uint32_t *placement = traced_placement(problem);
    if (placement && crossing_bytes(problem, placement) > 0) {
        const double replayed = replay(problem, placement);
        if (!lay_miss_on_links(problem, cluster, placement, replayed))
            problem->traced_replay = replayed;
    }
    free(placement);
}
