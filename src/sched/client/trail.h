/* Following a job to its node. This node or the job's home knows where it is, and each node that
 * it has left knows where it went. All nodes are asked only if that trail breaks off. */
#ifndef AV_SCHED_CLIENT_TRAIL_H
#define AV_SCHED_CLIENT_TRAIL_H

#include "sched/client/session.h"

struct trail {
    struct job_record record; /* the latest that has been seen; no `node` before the first */
    av_time next_search;
};

/* Dies if it is no id. */
struct trail trail_of(const char *id);

/* Sends the id, and then the fields unless they are NULL. After VERDICT_DONE the trail has the
 * job's record, and the reply what follows that. Any other verdict has a full sentence for why, and
 * if the reply is_unreachable, a later try may succeed. */
struct reply ask_along_trail(struct session *session, struct trail *trail, enum operation operation,
                             const struct field_writer *fields);

/* The record from the job's own node, or dies. */
struct job_record locate_job(struct session *session, const char *id);

#endif
