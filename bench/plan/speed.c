/* Each backend, operation and API, beside bare sockets, UCX and libfabric. */
#include "plan/suites.h"

#include <anyverbs/anyverbs.h>

#define SLEEPER "sleeping thread"

enum {
    SINGLE_SIZE_MS = 60,
    SWEEP_MS = 16,
    FABRIC_MS = 60, /* fi_pingpong has no warm-up, which would weigh on a short run */
};

/* The places of the comparisons. */
enum {
    AGAINST_UCX,
    AGAINST_SOCKET,
    AGAINST_LIBFABRIC,
};

static void name_baselines(struct bench_case *one, const char *backend)
{
    const uint32_t traits = anyverbs_backend_traits(backend);
    const bool is_local = is_local_backend(backend);
    const char *socket = transport_names[traits == ANYVERBS_BACKEND_USES_TCP ? VIA_TCP : VIA_UDP];
    SET_TEXT(one->baselines[AGAINST_UCX], "%s",
             transport_names[is_local ? VIA_UCX_SM : VIA_UCX_TCP]);
    SET_TEXT(one->baselines[AGAINST_LIBFABRIC], "%s",
             transport_names[is_local ? VIA_FABRIC_SHM : VIA_FABRIC_TCP]);
    if (one->job.operation == OP_WRITE && one->job.pattern == PING_PONG)
        SET_TEXT(one->baselines[AGAINST_SOCKET], "%s " SLEEPER, socket);
    else if (!is_local)
        SET_TEXT(one->baselines[AGAINST_SOCKET], "%s", socket);
}

static void add_backend(const struct options *options, struct experiment *experiment,
                        const char *backend, struct job job)
{
    for (job.operation = OP_SEND; job.operation < OPERATION_COUNT; job.operation++) {
        for (job.transport = VIA_VERBS; job.transport <= VIA_VAPI; job.transport++) {
            if (!has_member(options->operations, job.operation) ||
                !has_member(options->apis, job.transport) || !job_is_possible(&job))
                continue;
            char variant[NAME_SIZE];
            SET_TEXT(variant, "%s %s", operation_names[job.operation],
                     transport_names[job.transport]);
            name_baselines(add_device_case(experiment, backend, variant, job), backend);
        }
    }
}

static bool has_backend(const struct options *options, bool is_local)
{
    for (size_t i = 0; i < options->backend_count; i++) {
        if (is_local_backend(options->backends[i]) == is_local)
            return true;
    }
    return false;
}

static void add_yardsticks(const struct options *options, struct experiment *experiment,
                           const struct job *model)
{
    static const struct {
        enum transport transport;
        enum operation operation;
        enum yardstick yardstick;
        bool is_local;
    } rivals[] = {
        {VIA_TCP, OP_SEND, YARDSTICK_SOCKETS, false},
        {VIA_UDP, OP_SEND, YARDSTICK_SOCKETS, false},
        {VIA_PACKET, OP_SEND, YARDSTICK_SOCKETS, false},
        {VIA_TCP, OP_WRITE, YARDSTICK_SOCKETS, false},
        {VIA_UDP, OP_WRITE, YARDSTICK_SOCKETS, false},
        {VIA_UCX_TCP, OP_SEND, YARDSTICK_UCX, false},
        {VIA_UCX_SM, OP_SEND, YARDSTICK_UCX, true},
        {VIA_FABRIC_TCP, OP_SEND, YARDSTICK_LIBFABRIC, false},
        {VIA_FABRIC_SHM, OP_SEND, YARDSTICK_LIBFABRIC, true},
    };
    for (size_t i = 0; i < COUNT(rivals); i++) {
        struct job job = *model;
        job.transport = rivals[i].transport;
        job.operation = rivals[i].operation;
        if (rivals[i].yardstick == YARDSTICK_LIBFABRIC)
            job.duration_ms = default_job(options, FABRIC_MS).duration_ms;
        const bool sleeps = job.operation == OP_WRITE;
        const bool is_of_interest = sleeps ? has_member(options->operations, OP_WRITE)
                                           : has_backend(options, rivals[i].is_local);
        if (is_of_interest && has_member(options->yardsticks, rivals[i].yardstick) &&
            job_is_possible(&job))
            add_case(experiment, transport_names[job.transport], sleeps ? SLEEPER : "", &job)
                ->needs_one_host = rivals[i].is_local;
    }
}

static void plan_speed(const struct options *options, struct results *results,
                       const struct experiment *model, enum pattern pattern)
{
    struct experiment *experiment = add_experiment(results, model);
    const struct sizes sweep = SIZES(0, 64, 4 * KIB, 64 * KIB, MIB, 4 * MIB);
    const struct sizes quick_sweep = SIZES(4 * KIB, MIB);
    const struct sizes single = SIZES(8);
    const struct sizes sizes = model->axis ? choose_sizes(options, sweep, quick_sweep)
                                           : choose_sizes(options, single, single);
    struct job job = default_job(options, model->axis ? SWEEP_MS : SINGLE_SIZE_MS);
    job.pattern = pattern;
    for (size_t i = 0; i < sizes.count; i++) {
        job.size = sizes.at[i];
        for (size_t backend = 0; backend < options->backend_count; backend++)
            add_backend(options, experiment, options->backends[backend], job);
        add_yardsticks(options, experiment, &job);
    }
}

void plan_latency(const struct options *options, struct results *results)
{
    static const struct experiment model = {
        .name = "latency",
        .title = "Ping-pong latency: half a round trip, or a whole READ",
        .shown = {LATENCY_MEDIAN, LATENCY_MEAN, LATENCY_P99, LATENCY_P999, LATENCY_MAX,
                  CPU_PER_MESSAGE},
        .plotted_count = 3,
        /* fi_pingpong gives only the mean. */
        .comparisons = {{"UCX", LATENCY_MEDIAN},
                        {"socket", LATENCY_MEDIAN},
                        {"libfabric", LATENCY_MEAN}},
    };
    plan_speed(options, results, &model, PING_PONG);
}

void plan_rate(const struct options *options, struct results *results)
{
    static const struct experiment model = {
        .name = "rate",
        .title = "Message rate of a stream",
        .shown = {MESSAGE_RATE, BANDWIDTH, CPU_CORES, CPU_PER_MESSAGE},
        .plotted_count = 1,
        .comparisons = {{"UCX", MESSAGE_RATE}, {"socket", MESSAGE_RATE}},
    };
    plan_speed(options, results, &model, STREAM);
}

void plan_ping_pong(const struct options *options, struct results *results)
{
    static const struct experiment model = {
        .name = "pingpong",
        .title = "Ping-pong by size",
        .axis = "message size",
        .shown = {LATENCY_MEDIAN, BANDWIDTH},
        .plotted_count = 2,
        .plots_each_operation = true,
        .comparisons = {{"UCX", LATENCY_MEDIAN},
                        {"socket", LATENCY_MEDIAN},
                        {"libfabric", LATENCY_MEAN}},
    };
    plan_speed(options, results, &model, PING_PONG);
}

void plan_bandwidth(const struct options *options, struct results *results)
{
    static const struct experiment model = {
        .name = "bandwidth",
        .title = "Streaming by size",
        .axis = "message size",
        .shown = {BANDWIDTH, CPU_PER_MESSAGE},
        .plotted_count = 1,
        .plots_each_operation = true,
        .comparisons = {{"UCX", BANDWIDTH}, {"socket", BANDWIDTH}},
    };
    plan_speed(options, results, &model, STREAM);
}
