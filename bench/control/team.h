/* Runs one round of a case in fresh processes, and leaves none of them behind. */
#ifndef BENCH_CONTROL_TEAM_H
#define BENCH_CONTROL_TEAM_H

#include "control/worker.h"

enum {
    MAX_TEAM_SIZE = 256
};

typedef void work_function(struct worker *worker);

struct team {
    work_function *work; /* the round is over when the leader returns from it */
    const struct job *job;
    unsigned size;
    const struct host *hosts; /* the ranks are dealt to them in turn */
    unsigned host_count;
    const void *context; /* for `prepare` */
    /* If set, it stands in for entering the host and applying the job. */
    void (*prepare)(struct worker *worker, const void *context);
};

struct outcome run_team(const struct team *team);

/* Moves the worker to its host, and applies its job. */
void settle_in(const struct worker *worker);

#endif
