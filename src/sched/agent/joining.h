/* Calling the agent of --join until it answers. */
#ifndef AV_SCHED_AGENT_JOINING_H
#define AV_SCHED_AGENT_JOINING_H

#include "sched/agent/state.h"

/* With no host, that of an earlier start. Port 0 is the default one. */
void joining_open(struct agent *agent, const char *host, uint16_t port);
/* Whether commands should wait, as this node is likely to learn of the others in a moment. */
bool is_about_to_join(const struct agent *agent);
void joining_tick(struct agent *agent, av_time now);

#endif
