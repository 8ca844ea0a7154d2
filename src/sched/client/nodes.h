/* The nodes that this one's agent knows. */
#ifndef AV_SCHED_CLIENT_NODES_H
#define AV_SCHED_CLIENT_NODES_H

#include "sched/client/session.h"

struct nodes {
    struct node_view *at; /* this one first; the user frees it */
    size_t count;         /* 0 if the agent has ended */
};

struct nodes list_nodes(struct session *session);
/* Its name, or else the address itself. */
const char *node_name(const struct nodes *nodes, const char *address);
/* Finds a node by its name, its address or a hostname that only it has, or dies. */
void resolve_node(struct session *session, const char *typed, char address[MESH_NODE_SIZE]);

/* A reply for each node. After the latest reply, those that have been unreachable get a moment, and
 * others `patience`. */
struct reply *ask_all(struct session *session, const struct nodes *nodes, enum operation operation,
                      const struct field_writer *fields, av_time patience);
void replies_free(struct reply *replies, size_t count);

#endif
