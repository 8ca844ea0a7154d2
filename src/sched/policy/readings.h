/* What this node and its jobs really use. */
#ifndef AV_SCHED_POLICY_READINGS_H
#define AV_SCHED_POLICY_READINGS_H

#include "sched/policy/engine.h"

#include <sys/types.h>

struct watched_job {
    const char *id;
    pid_t pid;   /* as the agent sees it; its descendants count too. 0 while it has none */
    av_time age; /* since it first started, on whichever node */
    bool is_suspended;
    bool is_held; /* in a move or a checkpoint, or bound to this node */
};

struct readings *readings_open(void);
void readings_close(struct readings *readings);

/* Takes the jobs that are alive here. It looks at a few dozen of them each time, in turn, and so
 * returns within milliseconds. The result is good until the next call; the caller sets `can_move`.
 */
struct engine_reading readings_take(struct readings *readings, const struct watched_job *jobs,
                                    size_t count, av_time now);

#endif
