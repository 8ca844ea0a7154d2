/* Feeding the policy's engine, and doing what it decides. */
#ifndef AV_SCHED_AGENT_BALANCE_H
#define AV_SCHED_AGENT_BALANCE_H

#include "sched/agent/state.h"

void balance_open(struct agent *agent);
av_time balance_deadline(const struct agent *agent);
void balance_work(struct agent *agent, av_time now);

/* The node for a new job. */
const char *balance_place(struct agent *agent);
/* Fills in the figures of the card's node, as far as they are known here. */
void balance_describe(struct agent *agent, struct node_view *view);

#endif
