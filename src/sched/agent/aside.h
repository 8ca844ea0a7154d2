/* The threads of agent_run_aside. */
#ifndef AV_SCHED_AGENT_ASIDE_H
#define AV_SCHED_AGENT_ASIDE_H

#include "sched/agent/state.h"

void aside_open(struct agent *agent);

#endif
