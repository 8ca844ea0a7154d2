/* The jobs that are on this node, and their keepers. */
#ifndef AV_SCHED_AGENT_HOSTING_H
#define AV_SCHED_AGENT_HOSTING_H

#include "sched/agent/jobs.h"

/* Takes back the jobs of an earlier agent, and leaves their states to the first tick, by which time
 * moves have held theirs. */
void hosting_open(struct agent *agent);
void hosting_tick(struct agent *agent, av_time now);
/* Looks for what a keeper doesn't announce, such as the id of a process that has just started. */
void catch_up_with_job(struct agent *agent, struct job *job);

/* Starts the job unless it has been here. Returns NULL, with `why`, only if it surely has not. */
struct job *host_job(struct agent *agent, const struct job_record *record,
                     struct field_reader *launch, char why[JOB_TEXT_SIZE]);

/* These do nothing while the job is held, or once it is over. */
void cancel_job(struct agent *agent, struct job *job);
void suspend_job(struct job *job, bool is_suspended);

#endif
