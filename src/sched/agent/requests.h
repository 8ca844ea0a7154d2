/* What an agent does for each operation. */
#ifndef AV_SCHED_AGENT_REQUESTS_H
#define AV_SCHED_AGENT_REQUESTS_H

#include "sched/agent/jobs.h"

void carry_out(struct client *client, enum operation operation, struct field_reader *request);

/* Returns NULL, having told the client what is known, unless the job is on this node. */
struct job *job_here_or_reply(struct client *client, const char *id);

#endif
