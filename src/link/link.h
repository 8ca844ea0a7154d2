/* A reliable stream over datagrams that may be lost, doubled or reordered: sessions, windows,
 * selective repeat and congestion control. It does no I/O and reads no clock. The carrier sends
 * for it, and hands it only datagrams whose checksum is right. */
#ifndef AV_LINK_LINK_H
#define AV_LINK_LINK_H

#include "core/backend.h"
#include "core/list.h"
#include "inject/inject.h"
#include "link/frame.h"
#include "link/receiver.h"
#include "link/sealing.h"
#include "link/sender.h"

struct av_link;

enum {
    AV_BATCH_PARTS = 1 + 3 * AV_BATCH_FRAMES
};

/* One datagram, or several of `segment_bytes` each with a shorter last one. */
struct av_batch {
    unsigned count;
    uint32_t length;
    uint32_t segment_bytes;
    bool has_payload;                   /* some parts are in the program's memory */
    struct iovec parts[AV_BATCH_PARTS]; /* the first is left for the carrier's own header */
};

struct av_carrier {
    /* Returns 0, -EAGAIN if it has no room now, or -EFAULT. A failure of any other kind is loss. */
    int (*send)(struct av_link *link, struct av_batch *batch, av_time now);
    /* The peer has not answered `count` times in a row. */
    void (*unanswered)(struct av_link *link, unsigned count);
    /* The peer asks for a new session, and so may be another machine at the same address. */
    void (*greeted)(struct av_link *link);
    uint64_t (*random)(void);
};

struct av_sealing_room {
    uint8_t sealed[AV_BATCH_BYTES];
    uint8_t opened[AV_LARGEST_FRAME_BYTES];
};

/* What the links of one transport share. */
struct av_link_hub {
    const struct av_carrier *carrier;
    const struct av_transport_config *config;
    const struct av_key *key;     /* or NULL */
    struct av_sealing_room *room; /* with a key */
    uint32_t frame_bytes;
    uint64_t token_secret; /* changes whenever a session starts */
    struct av_intake intake;
};

struct av_link {
    struct av_path path;
    struct av_link_hub *hub;

    /* A session is the sum of two random tokens, so frames of an earlier one are never taken. */
    bool is_established;
    bool is_confirmed; /* a frame of this session has come */
    bool wants_session;
    uint32_t own_token;
    uint32_t peer_token;
    uint64_t peer_id;
    uint32_t offered_token; /* for the next session */
    uint32_t session;
    av_time hello_at;
    uint32_t own_frame_bytes;
    uint32_t body_bytes; /* of a full frame, as agreed */
    uint32_t batch_frames;
    /* Where no network card joins frames, a batch that comes whole has travelled whole. */
    bool may_invite_trains;

    struct av_timer timer;
    unsigned unanswered;
    av_time silent_since;
    bool must_break;
    enum av_break break_cause;

    /* With a key, what ICMP has said. It counts only once losses bear it out. */
    bool is_said_to_be_gone;
    uint32_t rumoured_frame_bytes; /* or 0 */

    struct av_faulty_wire *faulty_wire; /* NULL until a fault is injected */
    struct av_link_receiver receiver;
    struct av_link_sender sender;
    struct av_link_seal seal;
};

static inline struct av_link *av_link_of(struct av_path *path)
{
    return AV_CONTAINER(path, struct av_link, path);
}

/* `capacity` is how many frames the carrier can hold for us while we don't read. */
int av_link_hub_open(struct av_link_hub *hub, const struct av_carrier *carrier,
                     const struct av_transport_config *config, uint32_t frame_bytes,
                     uint32_t capacity);
void av_link_hub_close(struct av_link_hub *hub);

/* Returns a block of `bytes` for free(), with a link at `link_offset` that is ready to be opened.
 */
void *av_link_allocate(size_t bytes, size_t link_offset);
/* The link must come from there, or be zeroed. */
void av_link_open(struct av_link *link, struct av_link_hub *hub, const struct av_path *base);
void av_link_close(struct av_link *link);

/* These five fill the backend's table. */
void av_link_connect(struct av_path *path, av_time now);
bool av_link_queue(struct av_path *path, const uint8_t *header, uint32_t header_length,
                   const struct av_payload *payload);
void av_link_flush(struct av_path *path, av_time now);
void av_link_revoke(struct av_path *path, const void *owner);
bool av_link_settle(struct av_path *path, av_time now);
bool av_link_is_confirmed(struct av_path *path);

/* The link to whoever sent a datagram; made if that looks like a frame. May be NULL. */
struct av_link *av_link_from(struct av_transport *transport, const struct av_location *from,
                             const uint8_t *datagram, size_t length);

/* One frame, or a batch that arrived whole. */
void av_link_input(struct av_link *link, const uint8_t *datagram, size_t length, av_time now);

/* The same for a batch that is still in the kernel, of which `head` shows the start. `read` must
 * scatter all of it, and is called once; it returns 0 or a negative errno. Where it can, payload
 * goes straight to its place; the rest goes through `buffer`, which has room for it all. */
struct av_unread_batch {
    const uint8_t *head;
    size_t head_length;
    size_t length;
    uint8_t *buffer;
    int (*read)(struct av_unread_batch *batch, struct iovec *parts, unsigned count);
};
/* The parts given to `read` have a free one before them. */
void av_link_input_unread(struct av_link *link, struct av_unread_batch *batch, av_time now);

/* What the carrier learns from the network. They take effect at the next timer. */
void av_link_break_soon(struct av_link *link, enum av_break cause);
void av_link_shrink_frames(struct av_link *link, uint32_t frame_bytes);
void av_link_said_too_long(struct av_link *link, uint32_t frame_bytes);
/* Nobody listened for the frame that began with `quote`, which may be short or long past. */
void av_link_refused(struct av_link *link, const uint8_t *quote, size_t length);

/* inject/link_faults.c */
int av_link_send_with_faults(struct av_link *link, struct av_batch *batch, av_time now);
void av_link_end_faults(struct av_link *link);

/* The last step of every frame. Returns what the carrier's `send` does. */
static inline int av_link_put_on_wire(struct av_link *link, struct av_batch *batch, av_time now)
{
    return av_is_injecting() ? av_link_send_with_faults(link, batch, now)
                             : link->hub->carrier->send(link, batch, now);
}

/* Between the link's own files. */
static inline int av_link_send(struct av_link *link, struct av_batch *batch, av_time now)
{
    return link->hub->key ? av_link_send_sealed(link, batch, now)
                          : av_link_put_on_wire(link, batch, now);
}

/* What a datagram holds besides a frame's body. */
static inline uint32_t av_link_overhead(const struct av_link *link)
{
    return AV_FRAME_HEADER_BYTES + (link->hub->key ? AV_SEALED_OVERHEAD : 0);
}

/* Sends what the peer must answer, if we wait for it. */
void av_link_ask(struct av_link *link, av_time now);
struct av_frame av_link_header(struct av_link *link, uint8_t kind, uint8_t flags);
void av_link_send_control(struct av_link *link, struct av_frame *frame, uint8_t *bytes,
                          av_time now);
void av_link_arm(struct av_link *link, av_time due);
/* False if the frame is not of this session; else takes the report that every header carries. */
bool av_link_take_header(struct av_link *link, const struct av_frame *frame, av_time now);

#endif
