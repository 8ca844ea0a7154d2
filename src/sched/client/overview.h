/* What `sched status` shows. */
#ifndef AV_SCHED_CLIENT_OVERVIEW_H
#define AV_SCHED_CLIENT_OVERVIEW_H

#include "sched/agent/catalog.h"
#include "sched/client/nodes.h"

struct listed_job {
    struct job_record record;
    bool is_confirmed; /* by its own node */
    const char *state;
};

/* All of its text is printable. A node has no `silent_since` if it has answered just now. */
struct overview {
    struct nodes nodes;
    struct catalog jobs; /* of struct listed_job, by id */
};

/* Of one job and its node, or with NULL of all. */
struct overview take_overview(struct session *session, const char *id, av_time patience);
void overview_free(struct overview *overview);

#endif
