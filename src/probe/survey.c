#include "probe/survey.h"

#include "probe/launch.h"
#include "probe/turns.h"
#include "tool/arrays.h"
#include "tool/words.h"

#include <endian.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define LEAST_FIGURE 0.001
/* One thread that gets less than this, of what a quota would leave it, had to share its core. */
#define UNDISTURBED_SHARE 0.8

struct survey {
    struct crew *crew;
    struct cluster cluster;
    uint32_t agents[MOST_PROBED_HOSTS]; /* the rank that measures each host */
    uint32_t kernels[MOST_PROBED_HOSTS];
};

static const struct hello *hello_of(const struct survey *survey, size_t host)
{
    return &survey->crew->members[survey->agents[host]].hello;
}

static uint32_t find_or_add_host(struct survey *survey, uint32_t rank)
{
    struct cluster *cluster = &survey->cluster;
    struct hello *hello = &survey->crew->members[rank].hello;
    for (uint32_t host = (uint32_t)cluster->host_count; host-- > 0;)
        if (strcmp(cluster->hosts[host].name, hello->name) == 0)
            return host;
    if (cluster->host_count == MOST_PROBED_HOSTS)
        crew_fail(survey->crew, "the job has more than %d hosts, which is the most for a probe",
                  MOST_PROBED_HOSTS);
    const uint32_t host = (uint32_t)cluster->host_count++;
    cluster->hosts[host] = (struct host){.name = hello->name, .cores = be32toh(hello->cores)};
    survey->agents[host] = rank;
    while (strcmp(hello_of(survey, survey->kernels[host])->boot_id, hello->boot_id) != 0)
        survey->kernels[host]++;
    return host;
}

static void list_hosts(struct survey *survey)
{
    const struct crew *crew = survey->crew;
    struct cluster *cluster = &survey->cluster;
    cluster->hosts = allocate(MOST_PROBED_HOSTS, sizeof *cluster->hosts);
    for (uint32_t rank = 0; rank < crew->size; rank++) {
        const uint32_t host = find_or_add_host(survey, rank);
        if (strcmp(hello_of(survey, host)->boot_id, crew->members[rank].hello.boot_id) != 0)
            crew_fail(crew,
                      "ranks %u and %u run on different machines that are both called %s; tell "
                      "them apart with --name",
                      survey->agents[host], rank, cluster->hosts[host].name);
        cluster->hosts[host].slots += cluster->hosts[host].slots < MOST_SLOTS;
    }
    /* One process on every host says nothing about slots. */
    const bool counts_tell = crew->size > cluster->host_count;
    for (size_t i = 0; i < cluster->host_count; i++) {
        struct host *host = &cluster->hosts[i];
        const uint32_t allotted = be32toh(hello_of(survey, i)->allotted_cpus);
        if (allotted > 0)
            host->slots = allotted;
        else if (!counts_tell)
            host->slots = host->cores;
    }
}

static double from_millionths(__be64 figure)
{
    return fmax((double)be64toh(figure) / MILLION, LEAST_FIGURE);
}

static void note_speed(struct host *host, const struct speed_answer *answer)
{
    host->cpus = from_millionths(answer->cpus);
    /* From the same share as `cpus`, so that host_core_speed gives just what was measured. */
    const double share = fmin(host->cpus, 1);
    host->speed = from_millionths(answer->core_speed) * share;
    if (from_millionths(answer->lone_share) < UNDISTURBED_SHARE * share)
        remark("%s is busy with other work, so its figures may be off", host->name);
}

static void measure_hosts(struct survey *survey)
{
    struct host *hosts = survey->cluster.hosts;
    struct turns turns = turns_of_hosts(survey->kernels, (uint32_t)survey->cluster.host_count);
    const struct pair *round = NULL;
    for (size_t count; (count = turns_next(&turns, &round)) > 0;) {
        for (size_t i = 0; i < count; i++) {
            const uint32_t host = round[i].hosts[0];
            struct message order = {.kind = ORDER_SPEED};
            order.slots = htobe32(hosts[host].slots);
            crew_order(survey->crew, survey->agents[host], &order);
        }
        crew_await(survey->crew);
        for (size_t i = 0; i < count; i++) {
            const uint32_t host = round[i].hosts[0];
            note_speed(&hosts[host], &survey->crew->members[survey->agents[host]].answer.speed);
        }
    }
    turns_free(&turns);
}

/* All pairs of a round take these steps together. */
static const struct step {
    uint8_t kind;
    uint8_t side;
} link_steps[] = {
    {ORDER_OPEN, 0}, {ORDER_OPEN, 1},   {ORDER_CONNECT, 0}, {ORDER_CONNECT, 1}, {ORDER_ECHO, 1},
    {ORDER_PING, 0}, {ORDER_STREAM, 0}, {ORDER_STREAM, 1},  {ORDER_CLOSE, 0},   {ORDER_CLOSE, 1},
};

struct findings {
    struct qp_address addresses[2];
    __be64 round_trip_ns;
    double bandwidths[2];
};

static void order_step(struct survey *survey, struct step step, struct pair pair,
                       const struct findings *findings)
{
    struct message order = {.kind = step.kind,
                            .is_for_twin = step.side == 1 && pair.hosts[0] == pair.hosts[1]};
    if (step.kind == ORDER_OPEN)
        memcpy(order.peer_host, hello_of(survey, pair.hosts[!step.side])->name, NAME_SIZE);
    else if (step.kind == ORDER_CONNECT)
        order.address = findings->addresses[!step.side];
    else if (step.kind == ORDER_STREAM)
        order.round_trip_ns = findings->round_trip_ns;
    crew_order(survey->crew, survey->agents[pair.hosts[step.side]], &order);
}

static void note_step(struct findings *findings, struct step step, const struct message *answer)
{
    if (step.kind == ORDER_OPEN)
        findings->addresses[step.side] = answer->address;
    else if (step.kind == ORDER_PING)
        findings->round_trip_ns = answer->round_trip_ns;
    else if (step.kind == ORDER_STREAM)
        findings->bandwidths[step.side] = (double)be64toh(answer->bytes_per_second);
}

static void measure_round(struct survey *survey, const struct pair *round, size_t count)
{
    struct findings *findings = allocate(count, sizeof *findings);
    for (const struct step *step = link_steps; step < link_steps + COUNT(link_steps); step++) {
        for (size_t i = 0; i < count; i++)
            order_step(survey, *step, round[i], &findings[i]);
        crew_await(survey->crew);
        for (size_t i = 0; i < count; i++)
            note_step(&findings[i], *step,
                      &survey->crew->members[survey->agents[round[i].hosts[step->side]]].answer);
    }
    const struct cluster *cluster = &survey->cluster;
    for (size_t i = 0; i < count; i++) {
        const uint32_t *hosts = round[i].hosts;
        const struct link link = {
            .latency = (float)((double)be64toh(findings[i].round_trip_ns) / 2 / AV_SECOND),
            .bandwidth = (float)fmax(1, fmin(findings[i].bandwidths[0], findings[i].bandwidths[1])),
        };
        cluster->links[hosts[0] * cluster->host_count + hosts[1]] = link;
        cluster->links[hosts[1] * cluster->host_count + hosts[0]] = link;
    }
    free(findings);
}

static void measure_links(struct survey *survey)
{
    const size_t host_count = survey->cluster.host_count;
    survey->cluster.links = allocate(host_count * host_count, sizeof(struct link));
    struct turns turns = turns_of_links(survey->kernels, (uint32_t)host_count);
    const struct pair *round = NULL;
    for (size_t count; (count = turns_next(&turns, &round)) > 0;)
        measure_round(survey, round, count);
    turns_free(&turns);
}

struct cluster survey(struct crew *crew)
{
    struct survey survey = {.crew = crew};
    list_hosts(&survey);
    measure_hosts(&survey);
    measure_links(&survey);
    return survey.cluster;
}

void survey_free(struct cluster *cluster)
{
    free(cluster->hosts);
    free(cluster->links);
}
