/* Cases that are measured in turns and shown together, and their results. */
#ifndef BENCH_PLAN_EXPERIMENT_H
#define BENCH_PLAN_EXPERIMENT_H

#include "base/statistics.h"
#include "control/team.h"
#include "hosts/network.h"
#include "options.h"

#include <limits.h>

enum {
    NAME_SIZE = 64,
    TITLE_SIZE = 200,
    MAX_SHOWN_METRICS = 8,
    MAX_COMPARISONS = 3,
};

struct bench_case {
    char name[NAME_SIZE];   /* "raw SEND verbs"; with `x`, it is unique in the experiment */
    char family[NAME_SIZE]; /* "raw": plots give it one colour */
    uint32_t x;             /* bytes, of the message unless the experiment's axis says otherwise */
    char baselines[MAX_COMPARISONS][NAME_SIZE]; /* the names of the cases that it is divided by */

    struct job job;
    work_function *work;
    unsigned team_size;
    bool needs_one_host;

    enum status status;
    struct reason why;
    double values[MAX_ROUNDS][METRIC_COUNT]; /* NAN where there is none */
};

struct comparison {
    const char *heading; /* NULL past the last */
    enum metric metric;
};

struct experiment {
    const char *name;
    char title[TITLE_SIZE];
    const char *axis; /* what `x` is, if the experiment sweeps it; else NULL */
    enum metric shown[MAX_SHOWN_METRICS + 1];
    size_t plotted_count; /* the first so many of `shown` */
    bool plots_each_operation;
    struct comparison comparisons[MAX_COMPARISONS + 1];

    bool needs_this_machine;
    unsigned routed_hosts; /* if not 0, it needs a network of its own */
    struct impairment impairment;

    struct bench_case *cases;
    size_t case_count;
};

/* Where and when a run took place. Any of this text may hold any byte. */
struct circumstances {
    char started[32];
    char host[HOST_NAME_MAX + 1];
    char kernel[HOST_NAME_MAX + 1];
    char peer[256]; /* empty without one */
    char interface[IF_NAMESIZE];
    char path[TITLE_SIZE];
    char congestion_control[SETTING_SIZE];
    unsigned cores;
    unsigned mtu;
};

struct results {
    struct circumstances circumstances;
    unsigned rounds;
    struct experiment *experiments;
    size_t experiment_count;
};

/* Both return memory that moves at the next call. The case is for a pair, until changed. */
struct experiment *add_experiment(struct results *results, const struct experiment *model);
struct bench_case *add_case(struct experiment *experiment, const char *family, const char *variant,
                            const struct job *job);
void free_results(struct results *results);

const struct bench_case *find_case(const struct experiment *experiment, const char *name,
                                   uint32_t x);
/* A case with the next name, or with the first after NULL. Returns NULL after the last. */
const struct bench_case *next_series(const struct experiment *experiment,
                                     const struct bench_case *previous);
/* Whether it is the first with its `x`, by which the cases of a sweep are sorted. */
bool starts_column(const struct experiment *experiment, const struct bench_case *one);

/* Over the rounds. A case that did not end well has no values. */
struct summary summarise_metric(const struct bench_case *one, enum metric metric);
/* Of each round's value over the baseline's in the same round. */
struct summary summarise_ratio(const struct experiment *experiment, const struct bench_case *one,
                               size_t comparison);

const char *status_name(enum status status);

#endif
