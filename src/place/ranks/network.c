#include "place/ranks/network.h"

#include "place/patterns.h"
#include "tool/arrays.h"

#include <stdlib.h>
#include <string.h>

/* A run whose collectives stand for more has each kind played once, and that outcome used again. */
#define MOST_PLAYED_MESSAGES 1e7

/* A collective is played at once, ahead of the clock. Were its later rounds to book their links for
 * then, other traffic could not use the time before. So towards the others its bytes count from
 * now, and only its own messages queue behind each other at their real times. */
struct backlog {
    double ends;
    double own_ends;
    uint32_t collective; /* whose `own_ends` it is */
};

/* A member's part in a collective that all enter together, with the links to themselves. */
struct part {
    double duration;
    double bytes_out, bytes_in; /* to and from other hosts */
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
    for (uint32_t i = 0; i < network->kinds.count; i++)
        free(network->rehearsals[i]);
    free(network->rehearsals);
    index_free(&network->kinds);
}

struct moment {
    double now;
    double start;        /* of the message */
    uint32_t collective; /* 0 for a message of the program's */
    struct part *parts;  /* in a rehearsal, which leaves the links as they are; else NULL */
};

static double pass(struct backlog *backlog, double duration, const struct moment *moment)
{
    if (!moment->parts)
        backlog->ends = later(backlog->ends, moment->now) + duration;
    if (moment->collective == 0)
        return backlog->ends;
    const double own_ends = backlog->collective == moment->collective ? backlog->own_ends : 0;
    backlog->collective = moment->collective;
    backlog->own_ends = later(own_ends, moment->start) + duration;
    return moment->parts ? backlog->own_ends : later(backlog->ends, backlog->own_ends);
}

static double carry(struct network *network, uint32_t from, uint32_t to, double bytes,
                    const struct moment *moment)
{
    const uint32_t source = network->placement[from];
    const uint32_t target = network->placement[to];
    const struct link link = cluster_link(network->problem->cluster, source, target);
    if (source == target)
        return pass(&network->receivers[to], bytes / link.bandwidth, moment) + link.latency;
    const double *ports = network->problem->port_bandwidths;
    const uint32_t out = network->numbers[source];
    const uint32_t in = network->numbers[target];
    const double left = pass(&network->ways_out[out], bytes / ports[source], moment);
    const double crossed =
        pass(&network->links[out * network->used_count + in], bytes / link.bandwidth, moment);
    const double entered = pass(&network->ways_in[in], bytes / ports[target], moment);
    return later(later(left, crossed), entered) + link.latency;
}

double network_carry(struct network *network, uint32_t from, uint32_t to, double bytes, double now)
{
    return carry(network, from, to, bytes, &(struct moment){.now = now, .start = now});
}

static void play_round(struct network *network, const struct collective *collective, size_t count,
                       double *times, struct moment *moment)
{
    const uint16_t *members = network->problem->graph->groups[collective->group].members;
    const struct transfer *transfers = network->transfers;
    for (size_t i = 0; i < count; i++) {
        const uint32_t from = members[transfers[i].from];
        const uint32_t to = members[transfers[i].to];
        const double bytes = (double)collective->bytes * transfers[i].share;
        moment->start = times[transfers[i].from];
        if (bytes >= AV_TRACE_LONG_MESSAGE) {
            const double latency = network_latency(network, from, to);
            moment->start = later(moment->start + latency, times[transfers[i].to]) + latency;
        }
        network->arrivals[i] = carry(network, from, to, bytes, moment);
        if (moment->parts && network->placement[from] != network->placement[to]) {
            moment->parts[transfers[i].from].bytes_out += bytes;
            moment->parts[transfers[i].to].bytes_in += bytes;
        }
    }
    for (size_t i = 0; i < count; i++) {
        times[transfers[i].to] = later(times[transfers[i].to], network->arrivals[i]);
        if ((double)collective->bytes * transfers[i].share >= AV_TRACE_LONG_MESSAGE)
            times[transfers[i].from] = later(times[transfers[i].from], network->arrivals[i]);
    }
}

static void play_rounds(struct network *network, const struct collective *collective, double *times,
                        struct moment moment)
{
    const struct algorithm algorithm = algorithm_of(network->problem->graph, collective);
    moment.collective = ++network->collective;
    size_t count;
    for (uint32_t round = 0; (count = algorithm_round(&algorithm, round, network->transfers)) > 0;
         round++)
        play_round(network, collective, count, times, &moment);
}

/* Once for each group, pattern and length, where lengths within 3% are one. Spoils `times`. */
static const struct part *rehearse(struct network *network, const struct collective *collective,
                                   double *times)
{
    const uint32_t size = network->problem->graph->groups[collective->group].size;
    const uint32_t shift = 58 - (uint32_t)__builtin_clzll(collective->bytes | 32);
    const uint32_t length = shift << 6 | (uint32_t)(collective->bytes >> shift);
    const uint32_t count = network->kinds.count;
    const uint32_t kind =
        index_add(&network->kinds, (struct key){collective->group, collective->pattern, length});
    if (kind == count) {
        struct part *parts = allocate(size, sizeof *parts);
        network->rehearsals = grow(network->rehearsals, count, sizeof(struct part *));
        network->rehearsals[kind] = parts;
        play_rounds(network, collective, memset(times, 0, size * sizeof *times),
                    (struct moment){.parts = parts});
        for (uint32_t i = 0; i < size; i++)
            parts[i].duration = times[i];
    }
    return network->rehearsals[kind];
}

static void play_as_rehearsed(struct network *network, const struct collective *collective,
                              double *times, double now)
{
    const struct group *group = &network->problem->graph->groups[collective->group];
    const struct part *parts = rehearse(network, collective, times);
    const struct moment moment = {.now = now};
    for (uint32_t i = 0; i < group->size; i++) {
        const uint32_t host = network->placement[group->members[i]];
        const double port = network->problem->port_bandwidths[host];
        if (parts[i].bytes_out > 0)
            pass(&network->ways_out[network->numbers[host]], parts[i].bytes_out / port, &moment);
        if (parts[i].bytes_in > 0)
            pass(&network->ways_in[network->numbers[host]], parts[i].bytes_in / port, &moment);
    }
    for (uint32_t i = 0; i < group->size; i++) {
        const uint32_t number = network->numbers[network->placement[group->members[i]]];
        times[i] = later(now + parts[i].duration,
                         parts[i].bytes_in > 0
                             ? later(network->ways_out[number].ends, network->ways_in[number].ends)
                             : 0);
    }
}

void network_play(struct network *network, const struct collective *collective, double *times,
                  double now)
{
    const struct problem *problem = network->problem;
    const bool has_root = spreads_from_root(collective) || gathers_at_root(collective);
    if (!has_root &&
        problem->message_total - (double)problem->graph->message_count > MOST_PLAYED_MESSAGES)
        play_as_rehearsed(network, collective, times, now);
    else
        play_rounds(network, collective, times, (struct moment){.now = now});
}
