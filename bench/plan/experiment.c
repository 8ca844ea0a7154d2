#include "plan/experiment.h"

#include "measure/measures.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

struct experiment *add_experiment(struct results *results, const struct experiment *model)
{
    results->experiments =
        resize_array(results->experiments, results->experiment_count + 1, sizeof *model);
    struct experiment *added = &results->experiments[results->experiment_count++];
    *added = *model;
    return added;
}

struct bench_case *add_case(struct experiment *experiment, const char *family, const char *variant,
                            const struct job *job)
{
    experiment->cases =
        resize_array(experiment->cases, experiment->case_count + 1, sizeof *experiment->cases);
    struct bench_case *added = &experiment->cases[experiment->case_count++];
    *added = (struct bench_case){.x = job->size, .job = *job, .work = measure_pair, .team_size = 2};
    SET_TEXT(added->family, "%s", family);
    SET_TEXT(added->name, "%s%s%s", family, variant[0] ? " " : "", variant);
    for (size_t round = 0; round < MAX_ROUNDS; round++) {
        for (size_t metric = 0; metric < METRIC_COUNT; metric++)
            added->values[round][metric] = NAN;
    }
    return added;
}

void free_results(struct results *results)
{
    for (size_t i = 0; i < results->experiment_count; i++)
        free(results->experiments[i].cases);
    free(results->experiments);
}

const struct bench_case *find_case(const struct experiment *experiment, const char *name,
                                   uint32_t x)
{
    for (size_t i = 0; i < experiment->case_count; i++) {
        if (experiment->cases[i].x == x && strcmp(experiment->cases[i].name, name) == 0)
            return &experiment->cases[i];
    }
    return NULL;
}

/* The device comes before its yardsticks. */
static int compare_series(const struct bench_case *one, const struct bench_case *other)
{
    const int keys[] = {
        uses_device(&other->job) - uses_device(&one->job),
        strcmp(one->family, other->family),
        (int)one->job.operation - (int)other->job.operation,
        (int)one->job.transport - (int)other->job.transport,
    };
    for (size_t i = 0; i < COUNT(keys); i++) {
        if (keys[i])
            return keys[i];
    }
    return strcmp(one->name, other->name);
}

const struct bench_case *next_series(const struct experiment *experiment,
                                     const struct bench_case *previous)
{
    const struct bench_case *next = NULL;
    for (size_t i = 0; i < experiment->case_count; i++) {
        const struct bench_case *one = &experiment->cases[i];
        if ((!previous || compare_series(one, previous) > 0) &&
            (!next || compare_series(one, next) < 0))
            next = one;
    }
    return next;
}

bool starts_column(const struct experiment *experiment, const struct bench_case *one)
{
    return one == experiment->cases || one[-1].x != one->x;
}

static double value_of(const struct bench_case *one, size_t round, enum metric metric)
{
    return one && one->status == STATUS_OK ? one->values[round][metric] : NAN;
}

struct summary summarise_metric(const struct bench_case *one, enum metric metric)
{
    double values[MAX_ROUNDS];
    for (size_t round = 0; round < MAX_ROUNDS; round++)
        values[round] = value_of(one, round, metric);
    return summarise(values, MAX_ROUNDS);
}

struct summary summarise_ratio(const struct experiment *experiment, const struct bench_case *one,
                               size_t comparison)
{
    const enum metric metric = experiment->comparisons[comparison].metric;
    const struct bench_case *baseline = find_case(experiment, one->baselines[comparison], one->x);
    double ratios[MAX_ROUNDS];
    for (size_t round = 0; round < MAX_ROUNDS; round++)
        ratios[round] = value_of(one, round, metric) / value_of(baseline, round, metric);
    return summarise(ratios, MAX_ROUNDS);
}

const char *status_name(enum status status)
{
    static const char *const names[] = {
        [STATUS_PENDING] = "not run",     [STATUS_OK] = "ok",
        [STATUS_SKIPPED] = "skipped",     [STATUS_FAILED] = "failed",
        [STATUS_TIMED_OUT] = "timed out",
    };
    return names[status];
}
