/* A job's way from its submission to its node. It is on the disk before it leaves, and once it may
 * have arrived, it is only ever sent to that same node again. */
#ifndef AV_SCHED_AGENT_STARTS_H
#define AV_SCHED_AGENT_STARTS_H

#include "sched/agent/state.h"

/* Takes up those of an earlier agent. */
void starts_open(struct agent *agent);
void starts_tick(struct agent *agent, av_time now);

void serve_submit(struct client *client, struct field_reader *request);
void serve_start(struct client *client, struct field_reader *request);

#endif
