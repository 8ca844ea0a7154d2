/* The suites for bad links and for scale. */
#include "measure/measures.h"
#include "plan/suites.h"

#include <string.h>

#define COMMON_CONTROL "cubic"

enum {
    CONGESTION_MS = 1000,
    CONGESTION_MESSAGE_SIZE = 64 * KIB,
    SCALE_MS = 100,
    REGISTRATION_MS = 20,
    ALL_TO_ALL_MESSAGE_SIZE = KIB,
    CROWD_TIME_LIMIT_S = 60,
};

static void make_inflow(struct bench_case *one, const struct experiment *experiment)
{
    one->work = measure_inflow;
    one->team_size = experiment->routed_hosts;
}

static void add_inflows(const struct options *options, struct experiment *experiment,
                        const char *kernel_control, struct job job)
{
    const char *const controls[] = {kernel_control, COMMON_CONTROL};
    const size_t control_count = strcmp(kernel_control, COMMON_CONTROL) == 0 ? 1 : 2;
    for (size_t i = 0; i < options->backend_count; i++) {
        if (is_local_backend(options->backends[i]))
            continue;
        struct bench_case *added = add_device_case(experiment, options->backends[i], "", job);
        make_inflow(added, experiment);
        for (size_t place = 0; place < control_count; place++)
            SET_TEXT(added->baselines[place], "%s %s", transport_names[VIA_TCP], controls[place]);
    }
    job.transport = VIA_TCP;
    const bool wants_tcp = has_member(options->yardsticks, YARDSTICK_SOCKETS);
    for (size_t place = 0; wants_tcp && place < control_count; place++) {
        experiment->comparisons[place] = (struct comparison){controls[place], GOODPUT};
        SET_TEXT(job.congestion_control, "%s", controls[place]);
        make_inflow(add_case(experiment, transport_names[VIA_TCP], controls[place], &job),
                    experiment);
    }
}

static void plan_inflow(const struct options *options, struct results *results,
                        const struct experiment *model)
{
    struct experiment *experiment = add_experiment(results, model);
    const struct sizes usual = SIZES(CONGESTION_MESSAGE_SIZE);
    const struct sizes sizes = choose_sizes(options, usual, usual);
    struct job job = default_job(options, CONGESTION_MS);
    job.pattern = STREAM;
    for (size_t i = 0; i < sizes.count; i++) {
        job.size = sizes.at[i];
        if (job.size > 0)
            add_inflows(options, experiment, results->circumstances.congestion_control, job);
    }
}

void plan_congestion(const struct options *options, struct results *results)
{
    const char *control = results->circumstances.congestion_control;
    struct experiment lossy = {
        .name = "loss",
        .shown = {GOODPUT, FRAMES_DROPPED},
        .plotted_count = 1,
        .routed_hosts = 2,
        .impairment = {.loss_percent = options->loss_percent},
    };
    SET_TEXT(lossy.title, "A stream over a link that loses %g%% of frames; the kernel's TCP is %s",
             options->loss_percent, control);
    plan_inflow(options, results, &lossy);

    struct experiment incast = {
        .name = "incast",
        .shown = {GOODPUT, FAIRNESS, FRAMES_DROPPED},
        .plotted_count = 2,
        .routed_hosts = options->senders + 1,
        .impairment = {.megabits = options->link_megabits,
                       .queue_bytes = options->link_queue_bytes},
    };
    SET_TEXT(incast.title,
             "%u senders into %u Mbit/s (%.1f MiB/s) with a queue of %s; the kernel's TCP is %s",
             options->senders, options->link_megabits, options->link_megabits * 1e6 / 8 / MIB,
             format_size(options->link_queue_bytes).text, control);
    plan_inflow(options, results, &incast);
}

static struct job crowd_job(const struct options *options, uint32_t size)
{
    struct job job = default_job(options, SCALE_MS);
    job.size = size;
    if (options->time_limit_s == 0)
        job.time_limit_s += CROWD_TIME_LIMIT_S;
    return job;
}

static void plan_many_qps(const struct options *options, struct results *results)
{
    static const struct experiment model = {
        .name = "qps",
        .title = "Ping-pong of SEND on one QP, alone and among idle ones",
        .shown = {LATENCY_MEDIAN, MEMORY_PER_QP, THREADS, DESCRIPTORS, IDLE_CPU, SETUP_TIME},
        .plotted_count = 1,
        .comparisons = {{"alone", LATENCY_MEDIAN}},
    };
    struct experiment *experiment = add_experiment(results, &model);
    char crowded[NAME_SIZE];
    SET_TEXT(crowded, "%u QPs", options->qps);
    for (size_t i = 0; i < options->backend_count; i++) {
        struct job job = crowd_job(options, 8);
        add_device_case(experiment, options->backends[i], "alone", job);
        job.idle_qps = options->qps - 1;
        compare_with_variant(add_device_case(experiment, options->backends[i], crowded, job),
                             "alone");
    }
}

static void plan_all_to_all(const struct options *options, struct results *results)
{
    static const struct experiment model = {
        .name = "all-to-all",
        .shown = {EXCHANGE_TIME, SETUP_TIME},
        .plotted_count = 1,
        .needs_this_machine = true,
    };
    struct experiment *experiment = add_experiment(results, &model);
    SET_TEXT(experiment->title, "%u processes, of which each sends %d messages to each other",
             options->processes, ALL_TO_ALL_MESSAGES);
    for (size_t i = 0; i < options->backend_count; i++) {
        struct bench_case *added = add_device_case(experiment, options->backends[i], "",
                                                   crowd_job(options, ALL_TO_ALL_MESSAGE_SIZE));
        added->work = measure_all_to_all;
        added->team_size = options->processes;
    }
}

static void plan_registration(const struct options *options, struct results *results)
{
    static const struct experiment model = {
        .name = "registration",
        .title = "Registering memory that has not been touched",
        .shown = {REGISTRATION_TIME},
        .plotted_count = 1,
        .comparisons = {{"4K", REGISTRATION_TIME}},
    };
    static const uint32_t sizes[] = {4 * KIB, GIB};
    struct experiment *experiment = add_experiment(results, &model);
    for (size_t i = 0; i < options->backend_count * COUNT(sizes); i++) {
        struct job job = default_job(options, REGISTRATION_MS);
        job.size = sizes[i % COUNT(sizes)];
        struct bench_case *added = add_device_case(experiment, options->backends[i / COUNT(sizes)],
                                                   format_size(job.size).text, job);
        added->x = 0;
        added->work = measure_registration;
        added->team_size = 1;
        added->needs_one_host = true;
        if (job.size != sizes[0])
            compare_with_variant(added, format_size(sizes[0]).text);
    }
}

void plan_scale(const struct options *options, struct results *results)
{
    plan_many_qps(options, results);
    plan_all_to_all(options, results);
    plan_registration(options, results);
}
