#include "place/ranks/estimate.h"

#include "tool/arrays.h"

#include <math.h>
#include <stdlib.h>

struct sums {
    double waiting_demand;
    double work;    /* of its ranks, less the part that `waiting_demand` covers */
    double out, in; /* the time that its bytes to and from other hosts take */
    uint32_t ranks;
};

/* The others are at work for as long as they have any, and take their waiting share after that. */
static double computing_time(const struct host *host, const struct sums *sums,
                             const struct load *load)
{
    if (load->work <= 0)
        return 0;
    const double others = fmin(sums->work / load->work - 1 + load->waiting_demand,
                               sums->ranks - 1 - sums->waiting_demand + load->waiting_demand);
    return load->work /
           host_speed_among(host, 1 + sums->waiting_demand - load->waiting_demand + others);
}

double estimate(const struct problem *problem, const uint32_t *placement)
{
    struct sums *hosts = allocate(problem->host_count, sizeof *hosts);
    double *own_talk = allocate(problem->rank_count, sizeof *own_talk);
    for (uint32_t rank = 0; rank < problem->rank_count; rank++) {
        const struct load *load = &problem->loads[rank];
        struct sums *host = &hosts[placement[rank]];
        host->ranks++;
        host->waiting_demand += load->waiting_demand;
        host->work += load->work * (1 - load->waiting_demand);
    }
    for (size_t i = 0; i < problem->traffic.count; i++) {
        const struct flow *flow = &problem->traffic.flows[i];
        const uint32_t from = placement[flow->from];
        const uint32_t to = placement[flow->to];
        const struct link link = cluster_link(problem->cluster, from, to);
        const double duration = (double)flow->bytes / link.bandwidth;
        own_talk[flow->to] += (double)flow->messages * link.latency + (from == to ? duration : 0);
        hosts[from].out += from == to ? 0 : duration;
        hosts[to].in += from == to ? 0 : duration;
    }
    double powers = 0;
    for (uint32_t rank = 0; rank < problem->rank_count; rank++) {
        const struct sums *sums = &hosts[placement[rank]];
        const double time =
            computing_time(&problem->cluster->hosts[placement[rank]], sums, &problem->loads[rank]) +
            problem->graph->ranks[rank].asleep + own_talk[rank] + fmax(sums->out, sums->in);
        const double fourth = time * time * time * time;
        powers += fourth * fourth;
    }
    free(hosts);
    free(own_talk);
    return sqrt(sqrt(sqrt(powers / problem->rank_count)));
}
