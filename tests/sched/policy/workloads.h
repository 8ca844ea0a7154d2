/* The runs that policies are judged by. */
#ifndef TEST_SCHED_POLICY_WORKLOADS_H
#define TEST_SCHED_POLICY_WORKLOADS_H

#include "simulator.h"

/* Four jobs for each CPU are submitted at one node, 10 ms apart. */
enum workload {
    WORKLOAD_EVEN,      /* each needs 60 s of a CPU, within 5% */
    WORKLOAD_UNEVEN,    /* a quarter, in random places, need 240 s and the rest 15 s */
    WORKLOAD_SCATTERED, /* exponential, with a mean of 60 s */
    WORKLOAD_COUNT,
};

extern const char *const workload_names[WORKLOAD_COUNT];

/* Over the seeds from the setup's on. A saving is a share of round-robin's time to the last job's
 * end. */
struct comparison {
    double saving; /* of the sum */
    double least_saving, most_saving;
    double moves;        /* for each job */
    unsigned most_moves; /* of one job */
};

struct comparison compare_with_round_robin(struct sim_setup setup, enum workload workload,
                                           unsigned seeds);

/* What the busiest node sends in a second, while a tenth of the nodes shed jobs and jobs talk. */
struct chattiness {
    double messages, bytes;
    double mean_messages;
    size_t peers; /* that it has written to */
    unsigned moves;
};

struct chattiness measure_chattiness(const struct sim_setup *setup);

#endif
