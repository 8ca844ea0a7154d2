#include "place/ranks/problem.h"

#include "tool/arrays.h"

#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct host_times {
    uint32_t ranks;
    double cpu, ready; /* the second includes the time kept off a core */
};

static double fastest_core(const struct cluster *cluster)
{
    double fastest = 0;
    for (size_t i = 0; i < cluster->host_count; i++)
        fastest = fmax(fastest, host_core_speed(&cluster->hosts[i]));
    return fastest;
}

/* Where the file doesn't say how much CPU time a host gives, its speed is by the wall clock. */
static double work_per_cpu_on(const struct host *host, const struct host_times *times)
{
    if (host->has_cpus || times->ranks > host->slots || times->cpu <= 0)
        return host_core_speed(host);
    return host->speed * times->ready / times->cpu;
}

/* Against what it got while it computed, since a crowded host gives neither a whole core. */
static double waiting_demand_of(const struct rank *rank)
{
    if (rank->waited <= 0)
        return 1;
    const double share_at_work = rank->cpu > 0 ? rank->cpu / (rank->elapsed - rank->asleep) : 1;
    return fmin(1, rank->waiting_cpu / rank->waited / share_at_work);
}

static const struct host *host_named(const struct cluster *cluster, const char *name)
{
    char own_name[HOST_NAME_MAX + 1] = "";
    const struct host *host = cluster_find(cluster, name);
    if (host || gethostname(own_name, HOST_NAME_MAX) != 0 || strcmp(name, own_name) != 0)
        return host;
    for (const char *const *alias = (const char *[]){"localhost", "127.0.0.1", "::1", NULL};
         *alias && !host; alias++)
        host = cluster_find(cluster, *alias);
    return host;
}

static void weigh_ranks(struct problem *problem)
{
    const struct cluster *cluster = problem->cluster;
    const struct rank *ranks = problem->graph->ranks;
    struct host_times *times = allocate(cluster->host_count, sizeof *times);
    for (uint32_t i = 0; i < problem->rank_count; i++) {
        const struct host *host = host_named(cluster, ranks[i].header.identity.host);
        problem->loads[i].traced_host = host ? (uint32_t)(host - cluster->hosts) : UNKNOWN_HOST;
        if (host) {
            struct host_times *sums = &times[host - cluster->hosts];
            sums->ranks++;
            sums->cpu += ranks[i].cpu;
            sums->ready += ranks[i].elapsed - ranks[i].asleep;
        }
    }
    const double fastest = fastest_core(cluster);
    for (uint32_t i = 0; i < problem->rank_count; i++) {
        struct load *load = &problem->loads[i];
        load->work_per_cpu =
            load->traced_host == UNKNOWN_HOST
                ? fastest
                : work_per_cpu_on(&cluster->hosts[load->traced_host], &times[load->traced_host]);
        load->work = load->work_per_cpu * ranks[i].cpu;
        load->waiting_demand = waiting_demand_of(&ranks[i]);
    }
    free(times);
}

static int by_peer(const void *first, const void *second)
{
    return ORDER(((const struct tie *)first)->peer, ((const struct tie *)second)->peer);
}

/* Each flow is a tie of both its ends; those of a pair are then added up. */
static void tie_ranks(struct problem *problem)
{
    const struct traffic *traffic = &problem->traffic;
    size_t *ends = allocate(problem->rank_count + 1, sizeof *ends);
    struct tie *ties = problem->ties = allocate(2 * traffic->count, sizeof *ties);
    for (size_t i = 0; i < traffic->count; i++) {
        ends[traffic->flows[i].from + 1]++;
        ends[traffic->flows[i].to + 1]++;
    }
    for (uint32_t rank = 0; rank < problem->rank_count; rank++)
        ends[rank + 1] += ends[rank];
    for (size_t i = 0; i < traffic->count; i++) {
        const struct flow *flow = &traffic->flows[i];
        ties[ends[flow->from]++] =
            (struct tie){flow->to, (double)flow->messages, (double)flow->bytes};
        ties[ends[flow->to]++] =
            (struct tie){flow->from, (double)flow->messages, (double)flow->bytes};
    }
    uint32_t kept = 0;
    size_t next = 0;
    for (uint32_t rank = 0; rank < problem->rank_count; rank++) {
        const uint32_t first = kept;
        sort(&ties[next], ends[rank] - next, sizeof *ties, by_peer);
        for (; next < ends[rank]; next++) {
            if (kept > first && ties[kept - 1].peer == ties[next].peer) {
                ties[kept - 1].messages += ties[next].messages;
                ties[kept - 1].bytes += ties[next].bytes;
            } else if (ties[next].peer != rank) {
                ties[kept++] = ties[next];
            }
        }
        problem->loads[rank + 1].first_tie = kept;
    }
    free(ends);
}

/* A host's best link tells what its interface can carry. */
static void rate_ports(struct problem *problem)
{
    problem->port_bandwidths = allocate(problem->host_count, sizeof(double));
    for (uint32_t from = 0; from < problem->host_count; from++)
        for (uint32_t to = 0; to < problem->host_count; to++)
            if (to != from)
                problem->port_bandwidths[from] =
                    fmax(problem->port_bandwidths[from],
                         cluster_link(problem->cluster, from, to).bandwidth);
}

static int by_number(const void *first, const void *second)
{
    return ORDER(*(const uint32_t *)first, *(const uint32_t *)second);
}

static void seat_members(struct problem *problem)
{
    const struct graph *graph = problem->graph;
    problem->seats = allocate(graph->group_count, sizeof *problem->seats);
    for (size_t i = 0; i < graph->group_count; i++) {
        const struct group *group = &graph->groups[i];
        problem->seats[i] = allocate(group->size, sizeof(uint32_t));
        for (uint32_t place = 0; place < group->size; place++)
            problem->seats[i][place] = (uint32_t)group->members[place] << 16 | place;
        sort(problem->seats[i], group->size, sizeof(uint32_t), by_number);
    }
}

struct problem problem_make(const struct graph *graph, const struct cluster *cluster)
{
    struct problem problem = {.graph = graph,
                              .cluster = cluster,
                              .rank_count = (uint32_t)graph->rank_count,
                              .host_count = (uint32_t)cluster->host_count,
                              .traffic = traffic_of(graph),
                              .link_efficiency = 1,
                              .loads = allocate(graph->rank_count + 1, sizeof *problem.loads)};
    for (size_t i = 0; i < problem.traffic.count; i++)
        problem.message_total += (double)problem.traffic.flows[i].messages;
    weigh_ranks(&problem);
    tie_ranks(&problem);
    rate_ports(&problem);
    seat_members(&problem);
    return problem;
}

void problem_free(struct problem *problem)
{
    for (size_t i = 0; i < problem->graph->group_count; i++)
        free(problem->seats[i]);
    free(problem->seats);
    free(problem->port_bandwidths);
    free(problem->ties);
    free(problem->loads);
    free(problem->traffic.flows);
}

uint32_t place_in_group(const struct problem *problem, uint32_t group, uint32_t rank)
{
    const uint32_t *seat = problem->seats[group];
    for (uint32_t count = problem->graph->groups[group].size; count > 1; count -= count / 2)
        seat += seat[count / 2] >> 16 <= rank ? count / 2 : 0;
    return *seat & UINT16_MAX;
}

uint32_t *new_placement(const struct problem *problem)
{
    return allocate(problem->rank_count, sizeof(uint32_t));
}

uint32_t *count_ranks(const struct problem *problem, const uint32_t *placement)
{
    uint32_t *counts = allocate(problem->host_count, sizeof *counts);
    for (uint32_t rank = 0; rank < problem->rank_count; rank++)
        counts[placement[rank]]++;
    return counts;
}

uint32_t *traced_placement(const struct problem *problem)
{
    uint32_t *placement = new_placement(problem);
    for (uint32_t rank = 0; rank < problem->rank_count; rank++) {
        placement[rank] = problem->loads[rank].traced_host;
        if (placement[rank] == UNKNOWN_HOST ||
            problem->cluster->hosts[placement[rank]].slots == 0) {
            free(placement);
            return NULL;
        }
    }
    return placement;
}

double traced_seconds(const struct problem *problem)
{
    double seconds = 0;
    for (uint32_t i = 0; i < problem->rank_count; i++)
        seconds = fmax(seconds, problem->graph->ranks[i].elapsed + problem->graph->ranks[i].waited);
    return seconds;
}

double crossing_bytes(const struct problem *problem, const uint32_t *placement)
{
    double bytes = 0;
    for (size_t i = 0; i < problem->traffic.count; i++) {
        const struct flow *flow = &problem->traffic.flows[i];
        bytes += placement[flow->from] != placement[flow->to] ? (double)flow->bytes : 0;
    }
    return bytes;
}
