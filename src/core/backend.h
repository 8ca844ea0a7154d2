/* The table behind which a backend moves bytes.
 *
 * A backend gives the core a reliable, ordered byte stream to each peer. The stream may break; the
 * core then sends again what was not confirmed. Or it carries InfiniBand's packets, and may lose
 * them. All calls for one transport, in both directions, are made under one lock, and none may
 * block. */
#ifndef AV_CORE_BACKEND_H
#define AV_CORE_BACKEND_H

#include "core/host.h"
#include "core/timer.h"

#include <sched.h>
#include <sys/uio.h>

struct av_backend;
struct av_endpoint;
struct av_peer;
struct av_piece;
struct av_reach;
struct av_sender;

/* Where an endpoint listens. */
struct av_location {
    struct av_address address;
    uint16_t port;
};

static inline bool av_location_equal(const struct av_location *a, const struct av_location *b)
{
    return a->port == b->port && av_address_equal(&a->address, &b->address);
}

/* Any order will do that both ends agree on. */
static inline bool av_location_is_lower(const struct av_location *a, const struct av_location *b)
{
    const int order = memcmp(&a->address, &b->address, sizeof a->address);
    return order < 0 || (order == 0 && a->port < b->port);
}

/* Who an endpoint is, wherever it listens. */
struct av_identity {
    uint64_t id;
    uint32_t epoch;
};

/* Says whose bytes a payload is. Backends only compare these and hand them back. */
struct av_payload_tag {
    struct av_sender *sender;
    const void *region;
    uint32_t serial;
};

static inline bool av_payload_is_of(const struct av_payload_tag *tag, const void *owner)
{
    return tag->sender == owner || tag->region == owner;
}

/* Bytes in the program's memory. They stay there until the peer has them or they are revoked. */
struct av_payload {
    uint8_t *bytes;
    uint32_t length;
    struct av_payload_tag tag;
};

struct av_transport_config {
    struct av_endpoint *endpoint;
    struct av_timers *timers;
    const struct av_host *host;
    const struct av_settings *settings;
    struct av_identity identity;
    uint16_t port;
};

enum av_socket_event {
    AV_FD_READY = 1,
    AV_SECOND_FD_READY = 2,
    AV_FD_ERROR = 4, /* on either */
};

/* One endpoint's sockets. Backends embed it. */
struct av_transport {
    struct av_transport_config config;
    int fd;               /* readable when `receive` has work */
    const int *second_fd; /* another such, if not NULL */
    /* If not NULL: a word that keeps its value until then, to watch without a system call. */
    const uint32_t *doorbell;
    uint32_t doorbell_at_rest;

    /* The core's. */
    const struct av_backend *backend;
    unsigned events; /* for the next `receive` */
    uint8_t rank;    /* 0 is the endpoint's first choice */
    uint32_t open_paths;
};

/* The stream to one peer. Backends embed it. */
struct av_path {
    struct av_peer *peer;
    struct av_transport *transport;
    struct av_location location;
    uint32_t best_fragment_bytes;
    uint32_t largest_fragment_bytes;
    const struct av_reach *reach; /* or NULL */
};

/* What a backend has that carries packets in place of a stream. Its peers are hosts. */
struct av_packet_link {
    uint16_t port; /* in every peer's location */
    /* The largest path MTU that fits, as an enum ibv_mtu. */
    uint8_t (*mtu)(const struct av_host *host);
    /* In place of the backend's `queue`. The piece is as in roce/packet.h, and is copied. */
    bool (*queue)(struct av_path *path, const struct av_piece *piece, const uint8_t *payload);
    /* Whether the peer's host has said, since then, that nobody takes this QP's packets. */
    bool (*is_gone)(const struct av_path *path, uint32_t qp_number, av_time since);
};

enum av_sleeper {
    AV_DAEMON_SLEEPS = 1,
    AV_CALLER_SLEEPS, /* a thread of the program's, which may be watching its memory too */
};

struct av_backend {
    const char *name;
    const char *summary;
    uint32_t traits;        /* ANYVERBS_BACKEND_* */
    bool reverse_fragments; /* a long message travels last fragment first */
    uint32_t
        bytes_worth_a_flush; /* posts in a loop wait for each other up to here; 0 for the usual */
    bool has_frames;         /* of its own, for injected faults to strike */
    bool connects_early;     /* as soon as a QP names the peer, not at its first request */
    /* How long a `connect` has to itself before the next backend is tried too; 0: until it fails.
     */
    av_time head_start;
    const struct av_packet_link *packets; /* or NULL */

    /* Says whether the backend can work here. Returns 0 or a negative errno, as `open` does. */
    int (*probe)(const struct av_host *host, struct av_reason *why);
    /* -EADDRINUSE means that the port is another endpoint's. */
    int (*open)(const struct av_transport_config *config, struct av_transport **transport,
                struct av_reason *why);
    /* Sends nothing, and so is safe in the child of a fork. Paths are closed first. */
    void (*close)(struct av_transport *transport);
    /* Takes a bounded amount of what has arrived. Returns false if there was nothing. `events` are
     * those seen since the last call; the descriptors are looked at every so often. */
    bool (*receive)(struct av_transport *transport, unsigned events, av_time now);

    /* May be NULL. Sees to it that the next arrival makes `fd` readable; false if one may have
     * come. */
    bool (*prepare_to_sleep)(struct av_transport *transport, enum av_sleeper sleeper);

    /* May be NULL. Tells the peers on this host which core we poll on, and adds theirs to `cores`.
     * Returns how many peers there are. */
    unsigned (*compare_cores)(struct av_transport *transport, uint32_t own, cpu_set_t *cores);

    /* `base` is copied into the new path. */
    struct av_path *(*open_path)(const struct av_path *base);
    /* Sends nothing. */
    void (*close_path)(struct av_path *path);
    /* Tries to reach the peer, unless it is trying already. Ends in av_path_opened or
     * av_path_broke. The calls below, but for `revoke`, are made only between those two. */
    void (*connect)(struct av_path *path, av_time now);
    /* Appends a header and its payload, or returns false and later calls av_peer_has_room. */
    bool (*queue)(struct av_path *path, const uint8_t *header, uint32_t header_length,
                  const struct av_payload *payload);
    /* May be NULL; else a quicker `queue` for a few bytes, which the caller then writes there.
     * Returns NULL where `queue` might return false. If `is_last`, the caller goes on to call
     * `hand_over`. */
    uint8_t *(*reserve)(struct av_path *path, uint32_t length, bool is_last);
    /* Lets a peer that is looking see the bytes. `flush` still follows. */
    void (*hand_over)(struct av_path *path);
    /* Starts what is queued on its way. */
    void (*flush)(struct av_path *path, av_time now);
    /* After this, no payload whose sender or region is `owner` is read again. */
    void (*revoke)(struct av_path *path, const void *owner);
    /* Hurries delivery. Returns true once the process could end with nothing lost. */
    bool (*settle)(struct av_path *path, av_time now);
    /* Whether the peer has all that was queued. NULL where the kernel tells of a peer's end. */
    bool (*is_confirmed)(struct av_path *path);
};

/* What backends call in the core. */

/* The transport's path to whoever is at `location`; made if need be. NULL if there are too many
 * strangers, or if the two have had to settle on a later choice. */
struct av_path *av_transport_admit(struct av_transport *transport,
                                   const struct av_location *location);
/* The time that the endpoint was last given. */
av_time av_transport_time(const struct av_transport *transport);
struct av_path *av_transport_find(const struct av_transport *transport,
                                  const struct av_location *location);

/* The stream can flow, whichever end asked for it. The peer's paths on other transports are closed.
 */
void av_path_opened(struct av_path *path);

/* The next bytes of the stream. Returns false if they make no sense; the stream must then break.
 * A backend may put zero bytes before any header, and they are skipped. */
bool av_peer_deliver(struct av_peer *peer, const uint8_t *bytes, size_t length);

/* Where the next bytes of the stream belong, so that the kernel can put them there. Returns the
 * number of spans, or 0 if they must go through av_peer_deliver. Valid until the next call. */
enum {
    AV_MAX_LANDING_SPANS = 34
};
unsigned av_peer_landing(struct av_peer *peer, struct iovec spans[AV_MAX_LANDING_SPANS]);
void av_peer_landed(struct av_peer *peer, size_t length);
/* The kernel could not write there. The bytes are still to come, and will be thrown away. */
void av_peer_landing_faulted(struct av_peer *peer);

/* The next bytes were payload that the sender revoked. Returns false as av_peer_deliver does. */
bool av_peer_omit(struct av_peer *peer, size_t length);

/* The kernel could not read a payload. The backend revokes it, or breaks the stream. */
void av_peer_payload_faulted(const struct av_payload_tag *tag);

/* Frames to the peer were sent again. They count for one of its QPs. */
void av_peer_tally_retries(const struct av_peer *peer, uint32_t count);
void av_peer_has_room(struct av_peer *peer);
/* Asks for a call of `flush`, so that whatever the core has can go along. */
void av_peer_wants_flush(struct av_peer *peer);
/* A sign of life that brought no bytes of the stream. */
void av_peer_heard(struct av_peer *peer);

struct av_packet {
    const struct av_piece *piece;
    const uint8_t *payload;
    const struct av_address *from;
    const uint8_t *network_header; /* of a datagram: the 40 bytes that go before its payload */
};

/* For a backend that carries packets. One that nobody expects is dropped. Returns false for an XRC
 * request whose SRQ is not here, which is then for its XRC_RECV QP's endpoint to refuse. */
bool av_transport_take_packet(struct av_transport *transport, const struct av_packet *packet);

enum av_break {
    AV_BREAK_TRANSIENT,
    AV_BREAK_PEER_GONE,     /* nobody listens there */
    AV_BREAK_PEER_REPLACED, /* another endpoint does, and so what was on its way went in vain */
};

/* It could not be opened; or both directions start afresh, and all that was queued or on its way is
 * lost. */
void av_path_broke(struct av_path *path, enum av_break cause);

#endif
