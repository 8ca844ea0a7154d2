/* The process's one device: its settings, its host and its backend. */
#ifndef AV_CORE_NODE_H
#define AV_CORE_NODE_H

#include "core/backend.h"
#include "core/host.h"
#include "core/settings.h"

struct av_node {
    struct av_settings settings;
    struct av_host host;
    const struct av_backend *backend;
};

/* Turns the setting `backend` into one that works on this host. Returns 0 or a negative errno. */
typedef int av_backend_chooser(const char *name, const struct av_host *host,
                               const struct av_backend **backend, struct av_reason *why);

/* The first user reads the environment; the node then stays as it is until the last has left.
 * Returns 0 or a negative errno. */
int av_node_acquire(av_backend_chooser *choose, const struct av_node **node, struct av_reason *why);
void av_node_release(void);

#endif
