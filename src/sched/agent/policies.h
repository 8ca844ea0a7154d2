/* The policy in force. Each has a generation, and the highest spreads to all nodes. */
#ifndef AV_SCHED_AGENT_POLICIES_H
#define AV_SCHED_AGENT_POLICIES_H

#include "sched/agent/state.h"

/* Takes the policy of --policy, which may be NULL. */
void policies_open(struct agent *agent, struct policy *first);

/* Also of one that is being loaded, or that this node can't use. */
uint64_t policies_latest_generation(const struct agent *agent);
void policies_offer(struct agent *agent, uint64_t generation, const char *text);

void serve_get_policy(struct client *client, struct field_reader *request);
void serve_check_policy(struct client *client, struct field_reader *request);
void serve_set_policy(struct client *client, struct field_reader *request);

#endif
