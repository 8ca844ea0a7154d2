/* Gives the cases of an experiment their turns. */
#ifndef BENCH_PLAN_RUNNER_H
#define BENCH_PLAN_RUNNER_H

#include "output/progress.h"
#include "plan/site.h"

/* Ends early on an interruption. */
void run_experiment(struct experiment *experiment, const struct site *site, unsigned rounds,
                    struct progress *progress);

#endif
