#include "plan/runner.h"

#include "base/process.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    PILOT_BYTES = 16 * MIB,
    MIN_ITERATIONS = 10,
    MAX_PILOT_ITERATIONS = 1000,
    MAX_PILOTS = 2,
    SHORTEST_SHARE = 3, /* a third of the time */
    /* A path that a firewall blocks would cost a time limit for each of its cases. */
    TIMEOUTS_TO_GIVE_UP = 2,
};

struct stage {
    const struct site *site;
    const struct network *network;
};

static struct outcome run_once(const struct stage *stage, const struct bench_case *one)
{
    if (stage->site->has_server && !one->needs_one_host)
        return run_with_server(&stage->site->server, one->work, &one->job);
    const struct team team = {
        .work = one->work,
        .job = &one->job,
        .size = one->team_size,
        .hosts = stage->network->hosts,
        .host_count = one->needs_one_host ? 1 : stage->network->host_count,
    };
    if (stage->network->router_fd < 0)
        return run_team(&team);

    const struct frame_counts before = network_count_frames(stage->network);
    struct outcome outcome = run_team(&team);
    const struct frame_counts after = network_count_frames(stage->network);
    const double passed =
        in_units(after.delivered - before.delivered, after.offered - before.offered);
    outcome.values[FRAMES_DROPPED] = passed > 1 ? 0 : 100 * (1 - passed);
    return outcome;
}

/* The workers inherit the option. */
static struct outcome run_traced(const struct stage *stage, const struct bench_case *one)
{
    char folder[] = SCRATCH_FOLDER;
    struct outcome outcome = {.status = STATUS_SKIPPED};
    if (!mkdtemp(folder)) {
        explain(&outcome.why, "can't make a folder for the trace: %s", strerror(errno));
        return outcome;
    }
    set_device_option("trace", folder);
    outcome = run_once(stage, one);
    set_device_option("trace", "");
    const bool was_empty = rmdir(folder) == 0;
    remove_folder(folder);
    if (was_empty && outcome.status == STATUS_OK) {
        outcome.status = STATUS_FAILED;
        explain(&outcome.why, "it left no trace");
    }
    return outcome;
}

static void fit_iterations(struct job *job, const double values[METRIC_COUNT])
{
    const double messages = values[MESSAGE_RATE] * 1000 * job->duration_ms;
    const double iterations = job->pattern == PING_PONG ? messages / 2 : messages;
    job->iterations = (uint32_t)LESSER(GREATER(iterations, MIN_ITERATIONS), MAX_ITERATIONS);
}

/* Ping-pongs of one size on one path are alike enough to save a slow tool its pilot run. */
static void borrow_pace(const struct experiment *experiment, struct bench_case *one)
{
    for (const struct bench_case *other = experiment->cases; other < one; other++) {
        if (other->status == STATUS_OK && other->x == one->x && other->job.operation == OP_SEND &&
            other->needs_one_host == one->needs_one_host)
            fit_iterations(&one->job, other->values[0]);
    }
}

/* A tool runs for a count, so each of its runs tells the next how many fill the time. One that was
 * far too short was only a pilot. */
static struct outcome run_tool(const struct stage *stage, struct bench_case *one)
{
    struct job *job = &one->job;
    if (job->iterations == 0)
        job->iterations =
            LESSER(GREATER(PILOT_BYTES / job->size, MIN_ITERATIONS), MAX_PILOT_ITERATIONS);
    for (unsigned pilots = 0;; pilots++) {
        const uint32_t used = job->iterations;
        const struct outcome outcome = run_once(stage, one);
        if (outcome.status != STATUS_OK)
            return outcome;
        fit_iterations(job, outcome.values);
        if (used >= job->iterations / SHORTEST_SHARE || pilots == MAX_PILOTS)
            return outcome;
    }
}

static bool is_hopeless(const struct experiment *experiment, const struct bench_case *one)
{
    unsigned timeouts = 0;
    for (size_t i = 0; i < experiment->case_count; i++) {
        const struct bench_case *other = &experiment->cases[i];
        if (strcmp(other->family, one->family) != 0)
            continue;
        if (other->status == STATUS_OK)
            return false;
        timeouts += other->status == STATUS_TIMED_OUT;
    }
    return timeouts >= TIMEOUTS_TO_GIVE_UP;
}

static void take_turn(const struct stage *stage, const struct experiment *experiment,
                      struct bench_case *one, unsigned round)
{
    if (is_hopeless(experiment, one)) {
        one->status = STATUS_FAILED;
        explain(&one->why, "not tried, since its first cases timed out");
        return;
    }
    if (uses_tool(&one->job) && one->job.pattern == PING_PONG && round == 0)
        borrow_pace(experiment, one);
    const struct outcome outcome = uses_tool(&one->job) ? run_tool(stage, one)
                                   : one->job.is_traced ? run_traced(stage, one)
                                                        : run_once(stage, one);
    if (outcome.status == STATUS_PENDING)
        return;
    one->status = outcome.status;
    one->why = outcome.why;
    if (outcome.status == STATUS_OK)
        memcpy(one->values[round], outcome.values, sizeof outcome.values);
}

static void run_rounds(const struct stage *stage, struct experiment *experiment, unsigned rounds,
                       struct progress *progress)
{
    const size_t count = experiment->case_count;
    for (unsigned round = 0; round < rounds && !interruption(); round++) {
        progress_begin_round(progress, experiment->name, round, rounds);
        for (size_t turn = 0; turn < count && !interruption(); turn++) {
            /* Every other round runs backwards, so that a drift favours nobody. */
            struct bench_case *one = &experiment->cases[round % 2 ? count - 1 - turn : turn];
            progress_show_turn(progress, one->name, one->job.size);
            if (one->status <= STATUS_OK)
                take_turn(stage, experiment, one, round);
        }
    }
    progress_clear(progress);
}

static void skip_all(struct experiment *experiment, const struct reason *why)
{
    for (size_t i = 0; i < experiment->case_count; i++) {
        experiment->cases[i].status = STATUS_SKIPPED;
        experiment->cases[i].why = *why;
    }
}

void run_experiment(struct experiment *experiment, const struct site *site, unsigned rounds,
                    struct progress *progress)
{
    struct stage stage = {site, &site->network};
    struct network routed = {.router_fd = -1};
    struct reason why = site->why_no_namespaces;
    if (experiment->routed_hosts) {
        stage.network = &routed;
        if (why.text[0] || !network_open_routed(&routed, experiment->routed_hosts, site->is_v6,
                                                &experiment->impairment, &why))
            skip_all(experiment, &why);
    } else if (experiment->needs_this_machine && site->has_server) {
        skip_all(experiment, &why);
    }
    run_rounds(&stage, experiment, rounds, progress);
    network_close(&routed);
}
