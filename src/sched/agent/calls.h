/* Requests to other agents. */
#ifndef AV_SCHED_AGENT_CALLS_H
#define AV_SCHED_AGENT_CALLS_H

#include "sched/agent/state.h"

typedef void call_ending(struct agent *agent, void *context, enum verdict verdict,
                         struct field_reader *reply);

/* Frees the fields. `end` is called once, and only after this has returned. */
void call_node(struct agent *agent, const char *node, enum operation operation,
               struct field_writer *fields, call_ending *end, void *context);

/* The mesh's news. */
void calls_take_reply(struct agent *agent, const struct mesh_message *message);
void calls_take_back(struct agent *agent, const struct mesh_message *message);
void calls_lose(struct agent *agent, const char *node, const char *why);

void calls_tick(struct agent *agent, av_time now);

#endif
