#include "place/ranks/network.h"

#include "place/patterns.h"
#include "tool/arrays.h"

#include <stdlib.h>

/* A collective is played at once, ahead of the clock. Were its later rounds to book their links for
 * then, other traffic could not use the time before. So towards the others its bytes count from
 * now, and only its own messages queue behind each other at their real times. */
struct backlog {
    double ends;
    double own_ends;
    uint32_t collective; /* whose `own_ends` it is */
};

static double later(double a, double b)
{
    return a > b ? a : b;
}

struct network network_make(const struct problem *problem, const uint32_t *placement)
{
    struct network network = {
        .problem = problem, .placement = placement, .numbers = count_ranks(problem, placement)};
    for (uint32_t i = 0; i < problem->host_count; i++)
        if (network.numbers[i] > 0)
            network.numbers[i] = (uint32_t)network.used_count++;
    const size_t used = network.used_count;
    network.links = allocate(used * used + 2 * used + problem->rank_count, sizeof *network.links);
    network.ways_out = network.links + used * used;
    network.ways_in = network.ways_out + used;
    network.receivers = network.ways_in + used;
    network.transfers = allocate(problem->rank_count, sizeof *network.transfers);
    network.arrivals = allocate(problem->rank_count, sizeof *network.arrivals);
    return network;
}

void network_free(struct network *network)
{
    free(network->numbers);
    free(network->links);
    free(network->transfers);
    free(network->arrivals);
}

struct moment {
    double now;
    double start;        /* of the message */
    uint32_t collective; /* 0 for a message of the program's */
};

static double pass(struct backlog *backlog, double duration, const struct moment *moment)
{
    backlog->ends = later(backlog->ends, moment->now) + duration;
    if (moment->collective == 0)
        return backlog->ends;
    const double own_ends = backlog->collective == moment->collective ? backlog->own_ends : 0;
    backlog->collective = moment->collective;
    backlog->own_ends = later(own_ends, moment->start) + duration;
    return later(backlog->ends, backlog->own_ends);
}

static double carry(struct network *network, uint32_t from, uint32_t to, double bytes,
                    const struct moment *moment)
{
    const uint32_t source = network->placement[from], target = network->placement[to];
    const struct link link = cluster_link(network->problem->cluster, source, target);
    if (source == target)
        return pass(&network->receivers[to], bytes / link.bandwidth, moment) + link.latency;
    const double *ports = network->problem->port_bandwidths;
    const uint32_t out = network->numbers[source], in = network->numbers[target];
    const double left = pass(&network->ways_out[out], bytes / ports[source], moment);
    const double crossed =
        pass(&network->links[out * network->used_count + in], bytes / link.bandwidth, moment);
    const double entered = pass(&network->ways_in[in], bytes / ports[target], moment);
    return later(later(left, crossed), entered) + link.latency;
}

double network_carry(struct network *network, uint32_t from, uint32_t to, double bytes, double now)
{
    return carry(network, from, to, bytes, &(struct moment){now, now, 0});
}

static void play_round(struct network *network, const struct collective *collective, size_t count,
                       double *times, double now)
{
    const uint16_t *members = network->problem->graph->groups[collective->group].members;
    const struct transfer *transfers = network->transfers;
    for (size_t i = 0; i < count; i++) {
        const uint32_t from = members[transfers[i].from], to = members[transfers[i].to];
        const double bytes = (double)collective->bytes * transfers[i].share;
        double start = times[transfers[i].from];
        if (bytes >= AV_TRACE_LONG_MESSAGE) {
            const double latency = network_latency(network, from, to);
            start = later(start + latency, times[transfers[i].to]) + latency;
        }
        network->arrivals[i] =
            carry(network, from, to, bytes, &(struct moment){now, start, network->collective});
    }
    for (size_t i = 0; i < count; i++) {
        times[transfers[i].to] = later(times[transfers[i].to], network->arrivals[i]);
        if ((double)collective->bytes * transfers[i].share >= AV_TRACE_LONG_MESSAGE)
            times[transfers[i].from] = later(times[transfers[i].from], network->arrivals[i]);
    }
}

void network_play(struct network *network, const struct collective *collective, double *times,
                  double now)
{
    const struct algorithm algorithm = algorithm_of(network->problem->graph, collective);
    network->collective++;
    size_t count;
    for (uint32_t round = 0; (count = algorithm_round(&algorithm, round, network->transfers)) > 0;
         round++)
        play_round(network, collective, count, times, now);
}
