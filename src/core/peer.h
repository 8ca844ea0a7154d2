/* Another endpoint: the one place that knows where it is, and the turns that QPs take on its path.
 */
#ifndef AV_CORE_PEER_H
#define AV_CORE_PEER_H

#include "core/absence.h"
#include "core/cards.h"
#include "core/choice.h"
#include "core/endpoint.h"
#include "core/fragment.h"
#include "core/inbound.h"
#include "core/mailbag.h"

/* The longest that destroying, closing or exiting waits for a peer to confirm our last words. */
#define AV_LINGER AV_SECOND

/* A role of a QP, as the owner of payloads on their way. */
struct av_sender {
    void (*faulted)(struct av_sender *sender, uint32_t serial);
};

struct av_peer {
    struct av_endpoint *endpoint;
    const struct av_backend *backend;
    struct av_path *path;
    struct av_list in_endpoint, in_bucket, in_output;

    struct av_list qps;
    struct av_list qps_with_output;
    struct av_list qps_holding_acks;
    struct av_list last_words; /* of QPs that went while the path was full */
    av_time acks_due;
    struct av_timer ack_timer;
    struct av_timer idle_timer;
    av_time heard_at;
    av_time asked_at;                       /* when a QP last began to wait for it */
    size_t queued_bytes;                    /* in this turn */
    struct av_tap *tap;                     /* NULL unless its stream is captured */
    struct av_faulty_stream *faulty_stream; /* NULL unless it stands in for the backend */

    struct av_inbound inbound;
    struct av_choice choice;
    struct av_mailbag mailbag;
    struct av_absence absence;
    struct av_list in_visitors;
    bool must_make_way; /* for a newer visitor */
    struct av_list deputies;
    struct av_known_regions regions;
};

struct av_peer *av_peer_create(struct av_endpoint *endpoint, const struct av_location *location);
void av_peer_destroy(struct av_peer *peer);

void av_peer_connect(struct av_peer *peer, struct av_qp *qp);
void av_peer_disconnect(struct av_qp *qp);

/* The QP has something to send, and gets a turn at the next transmit. */
void av_peer_schedule(struct av_qp *qp);
/* The QP's acknowledgement leaves with whatever goes to this peer next, or at `due`. */
void av_peer_hold_ack(struct av_qp *qp, av_time due);
void av_peer_release_acks(struct av_peer *peer);

struct av_fragmenting av_peer_fragmenting(const struct av_peer *peer);
/* False if the path is full; the caller is asked again when it has room. */
bool av_peer_queue(struct av_peer *peer, const struct av_piece *piece,
                   const struct av_payload *payload);
/* The same for a header with its payload behind it, no longer than a datagram's. It is copied. */
bool av_peer_queue_copy(struct av_peer *peer, const uint8_t *bytes, uint32_t header_length,
                        uint32_t payload_length);
/* The same where the backend carries packets. */
bool av_peer_queue_packet(struct av_peer *peer, const struct av_piece *piece,
                          const uint8_t *payload);
/* Keeps a piece with no payload until there is room for it. */
void av_peer_leave_word(struct av_peer *peer, const struct av_piece *piece);
/* One turn: queues what QPs have, and flushes. Returns the bytes queued. */
size_t av_peer_transmit(struct av_peer *peer);

/* All that was queued or on its way is lost. */
void av_peer_start_afresh(struct av_peer *peer, enum av_break cause);

/* Whether a recent break may have lost our answers to one of its QPs. */
bool av_peer_may_ask_again(struct av_peer *peer);
/* Hurries out all that the peer is owed. Returns true once it has that, or is silent. */
bool av_peer_settle(struct av_peer *peer);

#endif
