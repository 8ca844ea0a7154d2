/* InfiniBand's connection manager. It does no I/O and reads no clock: datagrams and the time come
 * in as arguments, and the rest leaves through hooks. */
#ifndef AV_CM_MANAGER_H
#define AV_CM_MANAGER_H

#include "cm/mad.h"
#include "cm/table.h"
#include "core/list.h"
#include "core/timer.h"

/* Exponents of 4.096 us * 2^n, and counts, as the kernel's rdma_cm has them. */
enum {
    AV_CM_RESPONSE_TIMEOUT = 20,
    AV_CM_SERVICE_TIMEOUT = 24,
    AV_CM_RETRIES = 15,
};

static inline av_time av_cm_duration(unsigned exponent)
{
    return UINT64_C(4096) << exponent;
}

/* How long a message may stay unanswered: 69 s. */
#define AV_CM_ANSWER_LIMIT ((AV_CM_RETRIES + 1) * av_cm_duration(AV_CM_RESPONSE_TIMEOUT))

/* Where an agent takes its datagrams. */
struct av_cm_place {
    struct av_address gid;
    uint32_t qp_number;
    uint16_t lid;
};

static inline bool av_cm_place_equal(const struct av_cm_place *a, const struct av_cm_place *b)
{
    return a->qp_number == b->qp_number && av_address_equal(&a->gid, &b->gid);
}

enum av_cm_state {
    AV_CM_PREPARED, /* a request that waits to be told where to go */
    AV_CM_REQ_SENT,
    AV_CM_REQ_RECEIVED,
    AV_CM_REP_SENT,
    AV_CM_REP_RECEIVED,
    AV_CM_ESTABLISHED,
    AV_CM_DREQ_SENT,
    AV_CM_DREQ_RECEIVED,
    AV_CM_TIMEWAIT,
    AV_CM_CLOSED,
};

enum av_cm_news {
    AV_CM_NEWS_MISSED,  /* nobody serves the request there; it is PREPARED again */
    AV_CM_NEWS_REPLIED, /* with the REP, or the SIDR_REP */
    AV_CM_NEWS_REJECTED,
    AV_CM_NEWS_UNANSWERED,
    AV_CM_NEWS_ESTABLISHED,
    AV_CM_NEWS_DISCONNECTED,
    AV_CM_NEWS_DISCONNECT_UNANSWERED,
    AV_CM_NEWS_TIMEWAIT_OVER,
};

enum av_cm_welcome {
    AV_CM_TAKEN,
    AV_CM_NOT_SERVED,
    AV_CM_REFUSED,
    AV_CM_BUSY, /* no answer, so that the request comes again */
};

/* What the two ends have agreed on, as this one's QP needs it. */
struct av_cm_terms {
    struct av_cm_path path;
    uint32_t transport;
    uint32_t local_qp, remote_qp, remote_psn;
    uint32_t responder_resources, initiator_depth, retry_count, rnr_retry_count;
};

struct av_cm_connection {
    struct av_cm_manager *manager;
    void *owner; /* NULL once released: it is then a remnant, which answers duplicates */
    struct av_cm_peer *peer; /* NULL while PREPARED, and once the peer is gone */
    enum av_cm_state state;
    bool is_passive, is_datagram;
    bool is_acknowledged;  /* an MRA has come for `sent` */
    bool wants_disconnect; /* asked before it was established */
    bool is_orphaned;      /* its peer is gone, but last words may be on their way */
    uint32_t local_id, remote_id;
    uint64_t transaction, service_id;
    struct av_cm_terms terms;
    struct av_mad sent; /* the last message, but for MRAs */
    av_time interval, gives_up_at;
    struct av_timer timer;
    struct av_table_entry by_local_id, by_remote_id;
    struct av_list in_peer, in_remnants;
};

/* No hook may release a connection. */
struct av_cm_hooks {
    void (*send)(struct av_cm_manager *manager, const struct av_cm_place *to,
                 const uint8_t bytes[AV_MAD_BYTES]);
    /* Sets the connection's owner if it takes it. */
    enum av_cm_welcome (*request)(struct av_cm_connection *connection, const struct av_mad *mad);
    /* `mad` may be NULL, but for REPLIED and REJECTED. */
    void (*tell)(struct av_cm_connection *connection, enum av_cm_news news,
                 const struct av_mad *mad);
    /* May be NULL. Whether an id that we don't know is that of an agent who shares our place. */
    bool (*is_anothers)(struct av_cm_manager *manager, uint32_t id);
};

struct av_cm_manager {
    const struct av_cm_hooks *hooks;
    struct av_timers *timers;
    uint64_t guid;
    av_time patience;       /* 0: peers are not probed */
    bool doubts_ties;       /* with a key, since anybody can reset one */
    uint32_t fixed_id_bits; /* the same in all ids */
    uint32_t next_id;
    struct av_table by_local_id, by_remote_id, peers;
    struct av_list remnants; /* oldest first */
    uint32_t remnant_count;
};

/* The caller has filled in the members up to `next_id`, which should be random. */
void av_cm_manager_open(struct av_cm_manager *manager);
/* All connections have been released, and all ties cut. */
void av_cm_manager_close(struct av_cm_manager *manager);
/* Rejects or disconnects every connection, once. */
void av_cm_manager_part(struct av_cm_manager *manager, av_time now);
void av_cm_receive(struct av_cm_manager *manager, const struct av_cm_place *from,
                   const uint8_t *bytes, size_t length, av_time now);

/* A message of ours has come back: no agent is there. */
void av_cm_take_refusal(struct av_cm_manager *manager, const struct av_cm_place *to,
                        const uint8_t bytes[AV_MAD_BYTES], av_time now);

/* A tie is something that breaks when the other agent ends, such as a socket. A peer with none is
 * probed instead. Returns NULL without memory. */
struct av_cm_peer *av_cm_tie(struct av_cm_manager *manager, const struct av_cm_place *place);
void av_cm_untie(struct av_cm_peer *peer, av_time now);

/* These take the caller's part of a message, and fill in the rest. Those that return a number give
 * 0, or -EINVAL in the wrong state. */
struct av_cm_connection *av_cm_prepare(struct av_cm_manager *manager, const struct av_mad *request,
                                       void *owner);
/* May also give -ENOMEM. */
int av_cm_request(struct av_cm_connection *connection, const struct av_cm_place *to, av_time now);
/* For a PREPARED request with nowhere to go. */
void av_cm_abandon(struct av_cm_connection *connection);
int av_cm_reply(struct av_cm_connection *connection, const struct av_mad *reply, av_time now);
int av_cm_reject(struct av_cm_connection *connection, const struct av_mad *rejection);
bool av_cm_may_reject(const struct av_cm_connection *connection);
int av_cm_confirm(struct av_cm_connection *connection);
/* The QP has received, so the RTU needn't be waited for. -EISCONN if it has come. */
int av_cm_assume_established(struct av_cm_connection *connection, av_time now);
void av_cm_disconnect(struct av_cm_connection *connection, av_time now);
/* Rejects or disconnects, as the state demands. The owner hears no more. */
void av_cm_release(struct av_cm_connection *connection, av_time now);

#endif
