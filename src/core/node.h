/* The process's one device: its settings, its host and its backends. */
#ifndef AV_CORE_NODE_H
#define AV_CORE_NODE_H

#include "core/backend.h"
#include "core/host.h"
#include "core/settings.h"

enum {
    AV_MOST_TRANSPORTS = 3
};

/* In the order in which they are tried for each peer. */
struct av_backends {
    const struct av_backend *at[AV_MOST_TRANSPORTS];
    uint8_t count;
};

struct av_node {
    struct av_settings settings;
    struct av_host host;
    struct av_backends backends;
};

/* Turns the setting `backend` into those that work on this host. Returns 0 or a negative errno. */
typedef int av_backend_chooser(const char *name, const struct av_host *host,
                               struct av_backends *chosen, struct av_reason *why);

/* The first user reads the environment; the node then stays as it is until the last has left.
 * Returns 0 or a negative errno. */
int av_node_acquire(av_backend_chooser *choose, const struct av_node **node, struct av_reason *why);
void av_node_release(void);

#endif
