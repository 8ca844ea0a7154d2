/* The local socket, and the commands that have connected to it. */
#ifndef AV_SCHED_AGENT_DOOR_H
#define AV_SCHED_AGENT_DOOR_H

#include "sched/agent/state.h"

struct connection;

/* Dies if this user has an agent here already. */
void door_open(struct agent *agent);
void door_tick(struct agent *agent);

/* Never blocks, and never ends the connection before it returns. */
void connection_send(struct agent *agent, struct connection *connection,
                     const struct field_writer *reply);

#endif
