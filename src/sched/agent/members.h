/* The nodes. Agents compare their lists and policies in pairs, each about once a second. */
#ifndef AV_SCHED_AGENT_MEMBERS_H
#define AV_SCHED_AGENT_MEMBERS_H

#include "sched/agent/calls.h"

struct member {
    struct member_card card;
    av_time due;     /* for a sync; AV_NEVER during one */
    bool has_spoken; /* to this agent; one that is only remembered may be long gone */
};

/* With no name, this node goes by its address. */
void members_open(struct agent *agent, const char *name);
void members_tick(struct agent *agent, av_time now);

bool is_reachable(const struct agent *agent, const char *node);
/* The first reachable node after this one, counting round, or NULL. */
const char *next_reachable_node(const struct agent *agent);
void members_hear(struct agent *agent, const char *node);
void members_lose(struct agent *agent, const char *node, const char *why);

/* The ending must give the reply to take_sync, which returns whether it was sound. */
void call_sync(struct agent *agent, const char *node, call_ending *end, void *context);
bool take_sync(struct agent *agent, struct field_reader *reply);
void serve_sync(struct client *client, struct field_reader *request);

#endif
