/* Messages between agents, over rdma_cm and RC queue pairs; see docs/mesh.md. For one thread, which
 * it never blocks. Times are av_clock()'s. */
#ifndef AV_SCHED_MESH_MESH_H
#define AV_SCHED_MESH_MESH_H

#include "core/timer.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    MESH_NODE_SIZE = 64, /* holds a node's address as text */
    MESH_DEFAULT_PORT = 7411,
    MESH_LONGEST_MESSAGE = 8 << 20,
    /* A sender of bulk stops at this backlog, and goes on at `drained`. */
    MESH_FULL_BACKLOG = 1 << 20,
    MESH_LONGEST_BACKLOG = 256 << 20,
    MESH_FIRST_TYPE = 0x100,
};

/* It lasts until the handler returns. */
struct mesh_message {
    const char *node; /* the other end */
    uint16_t type;
    const uint8_t *bytes;
    size_t length;
};

/* Called only from mesh_work. Each may be NULL, and may call anything here but mesh_work and
 * mesh_close. */
struct mesh_handlers {
    void *owner;
    void (*receive)(void *owner, const struct mesh_message *message);
    /* At each new connection, before its messages. Another incarnation means a restart. */
    void (*meet)(void *owner, const char *node, uint64_t incarnation);
    /* Gives back, in order and just before `lose`, each message that surely did not arrive. */
    void (*give_back)(void *owner, const struct mesh_message *message);
    /* The node can't be reached, or its connection broke. Of the messages that were not given back,
     * the last few may or may not have arrived. The next send tries afresh. */
    void (*lose)(void *owner, const char *node, const char *why);
    /* The backlog had reached MESH_FULL_BACKLOG, and is now under half of that. */
    void (*drained)(void *owner, const char *node);
};

/* Zeroes stand for the defaults. */
struct mesh_options {
    uint16_t port;
    av_time patience;  /* with a silent node: 4 s */
    size_t most_links; /* beyond this many, idle connections are closed: 64 */
    /* For a backend that takes no key from the environment: the mesh then seals its own frames. */
    const char *key_file;
};

struct mesh;

/* Listens on the device that the ANYVERBS_* variables select. Returns NULL and says why, as when
 * they name no key, or the port is taken. */
struct mesh *mesh_open(const struct mesh_options *options, const struct mesh_handlers *handlers,
                       char *why, size_t why_size);
/* What is in a backlog is dropped. */
void mesh_close(struct mesh *mesh);

const char *mesh_self(const struct mesh *mesh);
const char *mesh_key_fingerprint(const struct mesh *mesh);
/* The calendar time of mesh_open, so a later one is larger. */
uint64_t mesh_incarnation(const struct mesh *mesh);

/* Call mesh_work when this is readable (level-triggered), or the deadline has come. A send may
 * bring the deadline forward, to the past too, so ask before each sleep. AV_NEVER for none. */
int mesh_fd(const struct mesh *mesh);
av_time mesh_deadline(const struct mesh *mesh);
void mesh_work(struct mesh *mesh);

/* Copies the message, and connects if need be. A node, which may be this one, gets its messages in
 * order and at most once, with no gap unless `lose` has been called. -EINVAL: no node's address, or
 * a type below MESH_FIRST_TYPE. -EMSGSIZE, -ENOBUFS: past the limits above. */
int mesh_send(struct mesh *mesh, const char *node, uint16_t type, const void *bytes, size_t length);
/* The bytes that wait to leave for a node. */
size_t mesh_backlog(const struct mesh *mesh, const char *node);

/* Whether the text is a node's address, in the one form that the mesh uses and takes. */
bool mesh_is_node(const char *text);
/* Makes that form from HOST, HOST:PORT or [HOST]:PORT. Looking a name up may block. */
bool mesh_resolve(const char *host, char node[MESH_NODE_SIZE], char *why, size_t why_size);

#endif
