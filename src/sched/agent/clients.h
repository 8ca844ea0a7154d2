/* Requests that wait for their replies. */
#ifndef AV_SCHED_AGENT_CLIENTS_H
#define AV_SCHED_AGENT_CLIENTS_H

#include "sched/agent/state.h"

struct client {
    struct av_list link;
    struct agent *agent;
    struct connection *connection; /* NULL for another agent, and once the command has left */
    char node[MESH_NODE_SIZE];     /* "" for a command */
    uint64_t number;
    int file;
};

/* Serves a request of a connection, with the descriptor that came with it or -1, or of a node. */
void serve_command(struct agent *agent, struct connection *connection, struct field_reader *request,
                   int file);
void serve_node(struct agent *agent, const char *node, struct field_reader *request);

/* Frees the fields, which may be NULL, and ends the client unless it is VERDICT_ACCEPTED. */
void client_reply(struct client *client, enum verdict verdict, struct field_writer *fields);
void client_reply_record(struct client *client, enum verdict verdict,
                         const struct job_record *record);
/* Returns true, having refused the client, if its request is malformed. */
bool client_is_garbled(struct client *client, const struct field_reader *request);

/* Their replies go nowhere. */
void clients_forget_connection(struct agent *agent, const struct connection *connection);

#endif
