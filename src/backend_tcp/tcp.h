/* The tcp backend: one connection to each peer, dialled by whichever end first has something to
 * say. It needs no privileges. */
#ifndef AV_BACKEND_TCP_TCP_H
#define AV_BACKEND_TCP_TCP_H

#include "backend_tcp/outbox.h"
#include "core/greeting.h"
#include "core/list.h"
#include "core/listener.h"
#include "seal/record.h"

enum {
    AV_TCP_STAGING_BYTES = 32 * 1024
};

struct av_tcp {
    struct av_transport transport; /* its descriptor is an epoll set */
    const struct av_key *key;      /* or NULL */
    pid_t owner;
    struct av_listener listener;
    struct av_list connections; /* those that have a path */
    struct av_list anonymous;   /* accepted, with no greeting yet; oldest first */
    uint32_t anonymous_count;
    uint32_t receives;
    uint32_t closures; /* a batch of epoll events is stale once this changes */
    uint8_t staging[AV_TCP_STAGING_BYTES];
};

enum av_tcp_state {
    AV_TCP_DIALLING,
    AV_TCP_GREETING, /* waits for the other end's */
    AV_TCP_OPEN,
};

struct av_tcp_seal {
    struct av_session session;
    struct av_offer offer;
    size_t fill;
    uint8_t opening[AV_HANDSHAKE_BYTES];
    struct av_tcp_records *records; /* NULL until the peer has proved the key */
};

struct av_tcp_connection {
    struct av_list in_transport;
    struct av_tcp *tcp;
    struct av_tcp_path *path;
    struct av_tcp_seal *seal; /* NULL without a key */
    int fd;
    enum av_tcp_state state;
    bool was_dialled;
    bool waits_for_room;
    struct av_address from;
    av_time opened_at;
    av_time received_at;
    av_time unanswered_since; /* the first read since the last write; 0 if none */
    struct av_timer timer;
    uint32_t greeting_fill;
    uint8_t greeting[AV_GREETING_BYTES];
};

struct av_tcp_path {
    struct av_path path;
    struct av_tcp *tcp;
    struct av_tcp_connection *connection;
    struct av_tcp_connection *far_end; /* when the peer is this very endpoint */
    uint64_t peer_id;
    bool is_doomed; /* breaks at the next flush */
    bool was_full;
    bool has_warned;
    struct av_outbox outbox;
};

/* connection.c: making and ending connections. */
int av_tcp_listen(struct av_tcp *tcp, struct av_reason *why);
void av_tcp_accept(struct av_tcp *tcp, av_time now);
void av_tcp_dial(struct av_tcp_path *path);
/* Takes a connection that is not yet open one step further. */
void av_tcp_greet(struct av_tcp_connection *connection, av_time now);
/* Returns 0 or a positive errno. A new socket always has room for it. */
int av_tcp_send_opening(const struct av_tcp_connection *connection, const uint8_t *bytes,
                        size_t length);
void av_tcp_wait_for_room(struct av_tcp_connection *connection, bool waits);
void av_tcp_hang_up(struct av_tcp_connection *connection);
/* Ends the path's connections and tells the core. */
void av_tcp_break(struct av_tcp_path *path, enum av_break cause);

/* stream.c: an open connection's bytes. */
bool av_tcp_read(struct av_tcp_connection *connection, av_time now);
void av_tcp_write(struct av_tcp_path *path);
void av_tcp_acknowledge_when_idle(struct av_timer *timer, av_time now);

/* sealed.c: the same under a key. The first two return 0 or a positive errno. */
int av_tcp_call(struct av_tcp_connection *connection);
int av_tcp_send_sealed_greeting(const struct av_tcp_connection *connection);
/* Goes on with the handshake. Returns 0 once `greeting` is filled, -EAGAIN, or another error. */
int av_tcp_read_sealed_greeting(struct av_tcp_connection *connection);
void av_tcp_free_seal(struct av_tcp_seal *seal);
/* Returns the bytes read, 0 at the end of the stream, or a negative errno; -EBADMSG if forged. */
long av_tcp_read_records(struct av_tcp_connection *connection, bool *is_drained);
/* Returns what av_outbox_write does. */
int av_tcp_write_records(struct av_tcp_path *path);
bool av_tcp_has_unwritten_records(const struct av_tcp_seal *seal);

static inline bool av_tcp_has_output(const struct av_tcp_path *path)
{
    return !av_outbox_is_empty(&path->outbox) ||
           (path->connection->seal && av_tcp_has_unwritten_records(path->connection->seal));
}

#endif
