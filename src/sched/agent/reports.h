/* Keeping a job's home up to date; or, while the job is at home, another node, as its witness. */
#ifndef AV_SCHED_AGENT_REPORTS_H
#define AV_SCHED_AGENT_REPORTS_H

#include "sched/agent/jobs.h"

/* The record of a job that is here has changed: saves it, and tells those who wait for that. */
void announce_job(struct agent *agent, struct job *job);
void serve_report(struct client *client, struct field_reader *request);
void serve_give_up(struct client *client, struct field_reader *request);

void reports_tick(struct agent *agent, av_time now);

#endif
