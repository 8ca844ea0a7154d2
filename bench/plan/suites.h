/* The suites that the user can name. Each plans one experiment or a few. */
#ifndef BENCH_PLAN_SUITES_H
#define BENCH_PLAN_SUITES_H

#include "plan/experiment.h"

typedef void planner(const struct options *options, struct results *results);

struct suite {
    const char *name;
    const char *summary;
    planner *plan;
    bool is_default;
    bool is_quick; /* the default under --quick */
};

/* NULL past the last. */
const struct suite *suite_at(size_t index);

/* speed.c */
planner plan_latency, plan_rate, plan_ping_pong, plan_bandwidth;
/* microvapi.c */
planner plan_microvapi, plan_fragments, plan_order, plan_daemons;
/* targets.c */
planner plan_congestion, plan_scale;
/* sharing.c */
planner plan_balance, plan_monitor, plan_waiting, plan_hogs;

/* What the planners share. */

struct sizes {
    const uint32_t *at;
    size_t count;
};

#define SIZES(...) \
    ((struct sizes){(const uint32_t[]){__VA_ARGS__}, COUNT(((uint32_t[]){__VA_ARGS__}))})

/* The user's if there are any, and else those of the suite. */
struct sizes choose_sizes(const struct options *options, struct sizes usual, struct sizes quick);

bool is_local_backend(const char *backend);

/* A case of the device, on the hosts that suit the backend. */
struct bench_case *add_device_case(struct experiment *experiment, const char *backend,
                                   const char *variant, struct job job);

/* Makes the case of that variant, on the same backend, the first baseline. */
void compare_with_variant(struct bench_case *one, const char *variant);

#endif
