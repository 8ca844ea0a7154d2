/* What the mesh's files share. peers.c keeps the peers, connecting.c makes and ends their links,
 * frames.c moves messages over those, and sealing.c protects them where the library can't. */
#ifndef AV_SCHED_MESH_PARTS_H
#define AV_SCHED_MESH_PARTS_H

#include "sched/mesh/address.h"
#include "sched/mesh/fields.h"

#include <rdma/rdma_cma.h>

enum {
    FRAME_BYTES = 64 << 10,
    FRAME_HEADER_BYTES = 12,
    TAG_BYTES = 16,    /* what sealing adds to a frame */
    PROOF_BYTES = 256, /* for the frames that prove the key */
    WINDOW = 8,        /* frames of data that the other end has not yet confirmed */
    /* Each of our frames may be confirmed alone, and there are a ping and a goodbye. */
    QUEUE_DEPTH = 2 * WINDOW + 4,
    /* Each holds memory for a caller that may be anybody, and one host must not take them all. */
    MOST_UNPROVED_LINKS = 128,
    MOST_UNPROVED_LINKS_OF_HOST = 16,
    USER_BYTES = 20,
    FAILURE_SIZE = 200,
};

/* The private data of a request, a reply and a rejection. Only the version stays where it is. */
struct __attribute__((packed)) hello {
    __be16 version;
    __be16 port;
    struct in6_addr ip;
    __be64 incarnation;
    __be64 session;
    char user[USER_BYTES];
};
_Static_assert(sizeof(struct hello) == 56, "it fits a request");

struct parcel {
    struct parcel *next;
    uint16_t type;
    size_t length;
    uint8_t bytes[];
};

/* One end's memory of the other. When it changes, that end has given up all earlier links. */
struct session {
    uint64_t incarnation;
    uint64_t number;
};

struct peer {
    struct peer *next;
    struct mesh *mesh;
    char node[MESH_NODE_SIZE];
    uint64_t number; /* of our session */
    struct link *links;
    struct link *sender; /* the one link that our messages take, which keeps them in order */
    struct parcel *first;
    struct parcel **last;
    size_t offset; /* how much of the first has left */
    size_t backlog;
    bool was_full;
};

enum link_state {
    LINK_DIALING,
    LINK_ACCEPTING,
    LINK_OPEN,
    LINK_ENDED, /* it has no peer, and waits to be freed */
};

struct link {
    struct link *next;
    struct peer *peer;
    enum link_state state;
    bool is_dialed;
    struct session theirs;
    struct hello own_hello, their_hello;
    struct link_seal *seal; /* NULL where the library seals. It opens only once the key is proved */
    char failure[FAILURE_SIZE];
    char true_node[MESH_NODE_SIZE]; /* if it was dialed at another of the node's addresses */

    struct rdma_cm_id *id;
    struct ibv_cq *cq;
    struct ibv_mr *region;
    uint8_t *frames; /* QUEUE_DEPTH to receive, then WINDOW to send, then PROOF_BYTES */

    /* Counts of frames with data, which wrap. */
    uint32_t posted;
    uint32_t completed;
    uint32_t confirmed;
    uint32_t taken;
    uint32_t open_sends;
    bool owes_answer;
    bool wants_ping;
    bool wants_goodbye;
    bool said_goodbye;
    bool heard_goodbye;

    uint16_t arriving_type;
    size_t arriving_length;
    struct field_writer arriving;

    av_time asked; /* since when an answer is due, or AV_NEVER */
    av_time heard;
    av_time used; /* for a message; or when it ended */
};

struct mesh {
    struct mesh_options options;
    struct mesh_handlers handlers;
    union node_address address;
    uint32_t interface;
    char self[MESH_NODE_SIZE];
    char user[USER_BYTES];
    const struct av_key *key; /* NULL where the library seals */
    char fingerprint[sizeof "0000-0000-0000"];
    uint64_t incarnation;
    uint64_t sessions;

    int poller;
    struct rdma_event_channel *events;
    struct rdma_cm_id *listener;
    struct rdma_cm_id *anchor; /* bound to our address, whose device it names */
    struct ibv_pd *domain;
    struct ibv_comp_channel *completions;

    struct peer *peers;
    struct link *ended;
    bool is_due;
};

/* peers.c */
struct peer *peer_find(const struct mesh *mesh, const char *node);
struct peer *peer_find_or_add(struct mesh *mesh, const char *node);
void peer_add_parcel(struct peer *peer, struct parcel *parcel);
struct parcel *peer_take_parcel(struct peer *peer);
/* The link is connected. Calls handlers. */
void peer_open_link(struct link *link);
/* Dials, sends, and acts on deadlines and failures. Calls handlers. */
void peer_tend(struct peer *peer, av_time now);
void peer_free(struct peer *peer);
av_time link_deadline(const struct link *link);

/* listener.c */
bool listener_open(struct mesh *mesh, char *why, size_t why_size);
void listener_close(struct mesh *mesh);

/* connecting.c */
union node_address mesh_address_of(const struct mesh *mesh, const char *node);
void take_connection_events(struct mesh *mesh);
struct link *link_dial(struct peer *peer);
/* Only notes the first failure: mesh_work acts on it. */
__attribute__((format(printf, 2, 3))) void link_fail(struct link *link, const char *format, ...);
void link_end(struct link *link);
void link_free(struct link *link);

/* frames.c */
bool link_make_queues(struct link *link);
void take_completions(struct mesh *mesh);
/* Delivers what has arrived. Calls handlers. */
void link_receive(struct link *link);
/* Sends what the window allows. */
void link_send(struct link *link);
uint8_t *link_proof_room(const struct link *link);
/* Sends bytes of that room as they are. */
void link_post_proof(struct link *link, const uint8_t *frame, size_t length);

/* sealing.c. Those that a link with no seal calls do nothing for it. */
bool seal_read_key(struct mesh *mesh, char *why, size_t why_size);
void seal_begin(struct link *link);
void seal_end(struct link *link);
/* The caller's first step, once it is connected. */
void seal_call(struct link *link);
/* Takes a frame of a link that is not yet open. Returns true once the other end has shown the key.
 */
bool seal_take_proof(struct link *link, uint8_t *frame, size_t length);
/* Both work in place. The first needs room for TAG_BYTES more, and returns the new length. */
size_t seal_frame(struct link *link, uint8_t *frame, size_t length);
bool seal_open_frame(struct link *link, uint8_t *frame, size_t *length);

#endif
