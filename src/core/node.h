/* The process's one device: its settings, its host and its backends. */
#ifndef AV_CORE_NODE_H
#define AV_CORE_NODE_H

#include "core/backend.h"
#include "core/host.h"
#include "core/settings.h"

#include <infiniband/verbs.h>

enum {
    AV_MOST_TRANSPORTS = 3
};

/* In the order in which they are tried for each peer. */
struct av_backends {
    const struct av_backend *at[AV_MOST_TRANSPORTS];
    uint8_t count;
};

/* Where a process that has moved has its sockets. Its device keeps the address that it began with.
 */
struct av_site {
    struct av_host host;
    struct av_backends backends;
};

struct av_group_sender;
struct av_key;

struct av_node {
    struct av_settings settings;
    struct av_host host;
    struct av_backends backends;
    const struct av_key *key; /* NULL without --key-file */
    struct av_group_sender *group_sender;
    /* These change only while all endpoints are paused, under the process lock. */
    bool has_moved;
    struct av_site site;
};

static inline const struct av_host *av_node_host_now(const struct av_node *node)
{
    return node->has_moved ? &node->site.host : &node->host;
}

static inline const struct av_backends *av_node_backends_now(const struct av_node *node)
{
    return node->has_moved ? &node->site.backends : &node->backends;
}

/* The node's key, for a backend. */
const struct av_key *av_key_of(const struct av_transport_config *config);

/* NULL unless the backend carries packets; it is then the only one. */
static inline const struct av_packet_link *av_node_packets(const struct av_node *node)
{
    return node->backends.count > 0 ? node->backends.at[0]->packets : NULL;
}

/* The port's active MTU. */
static inline enum ibv_mtu av_node_mtu(const struct av_node *node)
{
    const struct av_packet_link *packets = av_node_packets(node);
    return packets ? (enum ibv_mtu)packets->mtu(&node->host) : IBV_MTU_4096;
}

/* Turns the setting `backend` into those that work on this host. Returns 0 or a negative errno. */
typedef int av_backend_chooser(const char *name, const struct av_host *host,
                               struct av_backends *chosen, struct av_reason *why);

/* The first user reads the environment; the node then stays as it is until the last has left.
 * Returns 0 or a negative errno. */
int av_node_acquire(av_backend_chooser *choose, const struct av_node **node, struct av_reason *why);
void av_node_release(void);
/* Takes the process lock. A process that is paused may have no interface, and counts as up. */
bool av_node_link_is_up(const struct av_node *node);
/* Needs the process lock. NULL while it has no user. */
struct av_node *av_node_in_use(void);

#endif
