/* The suites for monitoring, and for jobs that share cores. */
#include "measure/load.h"
#include "measure/measures.h"
#include "plan/suites.h"

enum {
    BALANCE_MS = 1000,
    LATENCY_MS = 100,
    CALLS_MS = 20,
    JOB_MS = 400,
    HOGS_MS = 1000,
    /* Ranks that spin on shared cores can take a hundred times as long. */
    SPIN_TIME_LIMIT_S = 120,
    COPIES = 3,
    HOGS = 2,
    /* About the weight that --cosched reaches: four times the usual. */
    BOOSTED_NICE = -6,
    REAL_GRAIN_US = 50,
    /* A guess, which only decides how many steps there are. */
    EXCHANGE_US = 2,
    MESSAGE_SIZE = 8,
};

static struct job lockstep_job(const struct options *options, uint32_t duration_ms,
                               uint32_t grain_us)
{
    static uint32_t turns_per_ms;
    if (turns_per_ms == 0)
        turns_per_ms = count_turns_per_ms();
    struct job job = default_job(options, duration_ms);
    job.size = MESSAGE_SIZE;
    job.lockstep = (struct lockstep){
        .steps = GREATER(job.duration_ms * 1000 / (grain_us + EXCHANGE_US), 1),
        .load_us = {grain_us, grain_us},
        .turns_per_ms = turns_per_ms,
    };
    if (options->time_limit_s == 0)
        job.time_limit_s += SPIN_TIME_LIMIT_S;
    return job;
}

static struct bench_case *add_lockstep(struct experiment *experiment, const char *backend,
                                       const char *variant, struct job job)
{
    struct bench_case *added = add_device_case(experiment, backend, variant, job);
    added->work = measure_lockstep;
    added->team_size = 2 + job.lockstep.hogs;
    return added;
}

static struct bench_case *add_solo(struct experiment *experiment, const char *family,
                                   const char *variant, struct job job, work_function *work)
{
    struct bench_case *added = add_case(experiment, family, variant, &job);
    added->work = work;
    added->team_size = 1;
    added->needs_one_host = true;
    return added;
}

void plan_balance(const struct options *options, struct results *results)
{
    static const struct experiment model = {
        .name = "balance",
        .title = "Two ranks with known loads; the right answers are 0.556, 0.909 and 1",
        .shown = {LOAD_BALANCE, JOB_TIME},
        .plotted_count = 1,
        .needs_this_machine = true,
    };
    static const uint32_t shares[] = {100, 450, 500}; /* of a thousand */
    struct experiment *experiment = add_experiment(results, &model);
    for (size_t i = 0; i < COUNT(shares); i++) {
        struct job job = lockstep_job(options, BALANCE_MS, 0);
        job.monitor = "times";
        job.lockstep = (struct lockstep){
            .steps = 1,
            .load_us = {job.duration_ms * shares[i], job.duration_ms * (1000 - shares[i])}};
        char loads[NAME_SIZE];
        SET_TEXT(loads, "%u/%u", shares[i], 1000 - shares[i]);
        for (size_t next = 0; next < options->backend_count; next++)
            add_lockstep(experiment, options->backends[next], loads, job);
        add_solo(experiment, "MPI", loads, job, measure_with_mpi);
    }
}

static const char *const levels[] = {"off", "counts", "times"};

static struct job at_level(struct job job, const char *level)
{
    job.monitor = level;
    job.wait = "spin";
    return job;
}

static void compare_with_off(struct bench_case *one)
{
    if (one->job.monitor != levels[0])
        compare_with_variant(one, levels[0]);
}

static struct job with_trace(struct job job)
{
    job.is_traced = true;
    return at_level(job, "times");
}

/* Without --trace, a program runs at `times`. */
static void compare_traced(struct bench_case *one)
{
    compare_with_off(one);
    SET_TEXT(one->baselines[1], "%s times", one->family);
}

static void plan_monitored_latency(const struct options *options, struct results *results)
{
    static const struct experiment model = {
        .name = "monitor-latency",
        .title = "Ping-pong of SEND by --monitor, with --wait spin",
        .shown = {LATENCY_MEAN, LATENCY_MEDIAN},
        .plotted_count = 1,
        .comparisons = {{"off", LATENCY_MEAN}, {"times", LATENCY_MEAN}},
        .needs_this_machine = true,
    };
    struct experiment *experiment = add_experiment(results, &model);
    struct job job = default_job(options, LATENCY_MS);
    job.size = MESSAGE_SIZE;
    for (size_t i = 0; i < options->backend_count; i++) {
        const char *backend = options->backends[i];
        for (size_t level = 0; level < COUNT(levels); level++)
            compare_with_off(
                add_device_case(experiment, backend, levels[level], at_level(job, levels[level])));
        compare_traced(add_device_case(experiment, backend, "--trace", with_trace(job)));
    }
}

static void plan_monitored_calls(const struct options *options, struct results *results)
{
    static const struct experiment model = {
        .name = "monitor-calls",
        .title = "The cheapest call of each kind that is timed, by --monitor",
        .shown = {CALL_TIME},
        .plotted_count = 1,
        .needs_this_machine = true,
    };
    static const struct {
        const char *name;
        work_function *work;
    } calls[] = {
        {"poll", measure_empty_polls}, {"region", measure_region_calls}, {"MPI", measure_with_mpi}};
    struct experiment *experiment = add_experiment(results, &model);
    struct job job = default_job(options, CALLS_MS);
    job.size = MESSAGE_SIZE;
    for (size_t i = 0; i < COUNT(calls); i++) {
        add_solo(experiment, calls[i].name, "off", at_level(job, "off"), calls[i].work);
        add_solo(experiment, calls[i].name, "times", at_level(job, "times"), calls[i].work);
    }
}

static void plan_monitored_job(const struct options *options, struct results *results)
{
    static const struct experiment model = {
        .name = "monitor-job",
        .title = "Two ranks that exchange a message every 50 us, by --monitor",
        .shown = {JOB_TIME},
        .plotted_count = 1,
        .comparisons = {{"off", JOB_TIME}, {"times", JOB_TIME}},
        .needs_this_machine = true,
    };
    struct experiment *experiment = add_experiment(results, &model);
    const struct job off = at_level(lockstep_job(options, JOB_MS, REAL_GRAIN_US), levels[0]);
    const struct job timed = at_level(off, "times");
    struct job reported = timed;
    reported.lockstep.reports = true;
    for (size_t i = 0; i < options->backend_count; i++) {
        add_lockstep(experiment, options->backends[i], "off", off);
        compare_with_off(add_lockstep(experiment, options->backends[i], "times", timed));
        compare_with_off(add_lockstep(experiment, options->backends[i], "--report", reported));
        compare_traced(add_lockstep(experiment, options->backends[i], "--trace", with_trace(off)));
    }
    add_solo(experiment, "MPI", "off", off, measure_with_mpi);
    compare_with_off(add_solo(experiment, "MPI", "times", timed, measure_with_mpi));
    compare_traced(add_solo(experiment, "MPI", "--trace", with_trace(off), measure_with_mpi));
}

void plan_monitor(const struct options *options, struct results *results)
{
    plan_monitored_latency(options, results);
    plan_monitored_calls(options, results);
    plan_monitored_job(options, results);
}

/* Copies in turn are one copy with all their steps. */
static void add_copies(struct experiment *experiment, const char *backend, struct job job)
{
    static const char *const modes[] = {"spin", "auto", "sleep"};
    for (size_t i = 0; i < 2 * COUNT(modes); i++) {
        const bool is_at_once = i >= COUNT(modes);
        char variant[NAME_SIZE];
        struct job own = job;
        own.wait = modes[i % COUNT(modes)];
        own.lockstep.steps *= is_at_once ? 1 : COPIES;
        SET_TEXT(variant, "%s %s", is_at_once ? "at once" : "in turn", own.wait);
        struct bench_case *added = add_lockstep(experiment, backend, variant, own);
        added->team_size = is_at_once ? 2 * COPIES : 2;
        if (i > 0)
            compare_with_variant(added, "in turn spin");
    }
}

void plan_waiting(const struct options *options, struct results *results)
{
    static const struct {
        const char *name;
        uint32_t grain_us;
    } grains[] = {
        {"waiting-0us", 0}, {"waiting-10us", 10}, {"waiting-100us", 100}, {"waiting-1ms", 1000}};
    for (size_t i = 0; i < COUNT(grains); i++) {
        struct experiment model = {
            .name = grains[i].name,
            .shown = {JOB_TIME},
            .plotted_count = 1,
            .comparisons = {{"in turn spin", JOB_TIME}},
            .needs_this_machine = true,
        };
        SET_TEXT(model.title,
                 "Three copies of a two-rank job on two cores, with %u us of work between messages",
                 grains[i].grain_us);
        struct experiment *experiment = add_experiment(results, &model);
        for (size_t next = 0; next < options->backend_count; next++)
            add_copies(experiment, options->backends[next],
                       lockstep_job(options, JOB_MS / 2, grains[i].grain_us));
    }
}

void plan_hogs(const struct options *options, struct results *results)
{
    static const struct experiment model = {
        .name = "hogs",
        .title = "A two-rank job with 50 us of work between messages, and two hogs, on two cores",
        .shown = {JOB_TIME, HOG_SLOWDOWN},
        .plotted_count = 2,
        .comparisons = {{"spin", JOB_TIME}, {"auto", JOB_TIME}},
        .needs_this_machine = true,
    };
    static const struct {
        const char *name, *wait, *cosched;
        uint32_t hogs;
        int nice;
    } variants[] = {
        {"no hogs", "spin", "off", 0, 0},
        {"spin", "spin", "off", HOGS, 0},
        {"auto", "auto", "off", HOGS, 0},
        {"auto --cosched", "auto", "on", HOGS, 0},
        {"spin nice -6", "spin", "off", HOGS, BOOSTED_NICE},
        {"auto nice -6", "auto", "off", HOGS, BOOSTED_NICE},
    };
    struct experiment *experiment = add_experiment(results, &model);
    for (size_t i = 0; i < options->backend_count * COUNT(variants); i++) {
        const size_t variant = i % COUNT(variants);
        struct job job = lockstep_job(options, HOGS_MS, REAL_GRAIN_US);
        job.monitor = "times";
        job.wait = variants[variant].wait;
        job.cosched = variants[variant].cosched;
        job.lockstep.hogs = variants[variant].hogs;
        job.lockstep.nice = variants[variant].nice;
        struct bench_case *added = add_lockstep(experiment, options->backends[i / COUNT(variants)],
                                                variants[variant].name, job);
        compare_with_variant(added, "spin");
        SET_TEXT(added->baselines[1], "%s auto", added->family);
    }
}
