/* The kinds of work that a team can do. */
#ifndef BENCH_MEASURE_MEASURES_H
#define BENCH_MEASURE_MEASURES_H

#include "control/worker.h"

enum {
    ALL_TO_ALL_MESSAGES = 10 /* from each process to each other */
};

/* A ping-pong or a stream between two workers, over any transport. */
void measure_pair(struct worker *worker);

/* All the others stream to the leader, through verbs or bare TCP. */
void measure_inflow(struct worker *worker);

/* Each worker has a QP to each other, and sends on all of them. */
void measure_all_to_all(struct worker *worker);

/* One worker registers the same memory again and again. */
void measure_registration(struct worker *worker);

/* The job's lockstep, on two cores. The team is its pairs, and then its hogs. */
void measure_lockstep(struct worker *worker);

/* One worker has mpirun start two ranks, for the lockstep or, with no steps, for one cheap call. */
void measure_with_mpi(struct worker *worker);

/* One worker polls an empty CQ, or enters and leaves a region, again and again. */
void measure_empty_polls(struct worker *worker);
void measure_region_calls(struct worker *worker);

#endif
