/* A queue pair. Past its creation, all of it is under its lane's lock. */
#ifndef AV_CORE_QP_H
#define AV_CORE_QP_H

#include "core/cq.h"
#include "core/direct.h"
#include "core/requester.h"
#include "core/responder.h"
#include "core/srq.h"
#include "core/xrc_table.h"
#include "monitor/tally.h"
#include "trace/verbs.h"

enum av_qp_event {
    AV_QP_FATAL,
    AV_QP_REQUEST_ERROR,
    AV_QP_ACCESS_ERROR,
    AV_QP_ESTABLISHED,
    AV_QP_DRAINED,
    AV_QP_LAST_RECEIVE,
    AV_QP_EVENTS,
};

/* What only the QPs of XRC have; see xrc.h. */
struct av_xrc_part {
    struct av_xrcd *domain;       /* of a target's handle */
    struct av_xrc_target *target; /* of a handle, or a deputy */
    uint32_t life;                /* the target's, when the deputy was made */
    uint32_t srq_number;          /* that a sender is connected to; 0 for none */
    struct av_list deputies;      /* of an SRQ's anchor */
    struct av_list in_owner;      /* a deputy in its anchor, or a handle in its domain */
    struct av_list in_peer;       /* among the peer's deputies */
};

/* What the log remembers of a QP, until it is reset. */
struct av_trouble {
    char gist[108];       /* of its failure */
    uint32_t lacking_psn; /* of the last request that found no receive */
    av_time nak_at;       /* when the peer last refused, or its path broke */
    uint32_t nak_psn;
    uint8_t nak; /* 0 for a break */
    bool has_lacked_receive;
    bool was_told;
};

struct av_builder;

struct av_qp {
    struct av_qp_card card; /* first, since peers follow the endpoint's pointers to it */
    union {
        struct ibv_qp_ex extended;
        struct ibv_qp verbs;
        /* Where newer headers than the oldest that we build with have `wr_atomic_write`. */
        struct {
            uint8_t older_calls[offsetof(struct ibv_qp_ex, wr_abort) + sizeof(void (*)(void))];
            void (*atomic_write)(struct ibv_qp_ex *qp, uint32_t rkey, uint64_t address,
                                 const void *word);
        } after_abort;
    };
    struct av_lane *lane;
    struct av_endpoint *endpoint;
    const struct av_pd *pd, *receive_pd; /* for keys */
    struct av_srq *srq;
    uint32_t number;
    enum ibv_qp_state state;
    uint16_t opcodes; /* a bit for each that it takes */
    uint8_t service;
    bool signals_all;
    bool last_post_was_signalled;
    bool reports_drain;
    bool requests_go_first;  /* they found the path full, after the answers had their turn */
    struct ibv_qp_attr attr; /* as last set; `cap` as granted */

    struct av_peer *peer; /* from RTR on, if its address made sense */
    struct av_list in_peer, in_output, in_holding;
    struct av_work_queue sends, receives;
    struct av_tally tally;
    struct av_requester requester;

    enum ibv_qp_type type;
    uint64_t serial; /* no other QP of the process ever has it */
    struct av_pd *owner;
    struct av_builder *builder; /* the front's, for ibv_wr_*; one block, freed with the QP */
    struct av_lock batch_lock;  /* the front's, from start to end of a batch */
    uint32_t groups;            /* that it is attached to; under the process lock */
    bool ignores_own_multicast;
    bool is_measured; /* the monitor counts it among the program's */
    struct av_xrc_part xrc;
    struct av_list in_context;
    struct av_event events[AV_QP_EVENTS];
    struct av_timer overflow_timer;
    struct av_trouble trouble;
    struct av_responder responder;
    struct av_traced_qp traced;
    bool is_traced; /* since it was last connected; or, of an anchor, its SRQ is declared */
};

static inline struct av_qp *av_qp_of(struct ibv_qp *qp)
{
    return AV_CONTAINER(qp, struct av_qp, verbs);
}

static inline struct av_send_request *av_qp_send_at(const struct av_qp *qp, uint32_t index)
{
    return av_work_queue_at(&qp->sends, index);
}

static inline bool av_qp_is_reliable(const struct av_qp *qp)
{
    return qp->service == AV_SERVICE_RC || qp->service == AV_SERVICE_XRC;
}

static inline void av_qp_note_nak(struct av_qp *qp, uint8_t syndrome, uint32_t psn)
{
    qp->trouble.nak = syndrome;
    qp->trouble.nak_psn = psn;
    qp->trouble.nak_at = qp->endpoint->now;
}

/* False for any other QP, and once the target has gone on to another connection. */
static inline bool av_qp_is_current_deputy(const struct av_qp *qp)
{
    return qp->xrc.target && !qp->xrc.domain && qp->xrc.life == qp->xrc.target->life;
}

/* The receive that the next message gets, or NULL. */
static inline const struct av_receive_request *av_qp_next_receive(struct av_qp *qp)
{
    if (av_work_queue_is_idle(&qp->receives) && !(qp->srq && av_srq_take(qp->srq, &qp->receives)))
        return NULL;
    return av_work_queue_at(&qp->receives, qp->receives.completed);
}

/* The flags that a request's options give its pieces. */
static inline uint8_t av_qp_flags_for(const struct av_qp *qp, const struct ibv_send_wr *wr)
{
    const bool is_signalled = qp->signals_all || (wr->send_flags & IBV_SEND_SIGNALED);
    return (uint8_t)((is_signalled ? AV_PIECE_AWAITED : 0) |
                     (wr->send_flags & IBV_SEND_SOLICITED ? AV_PIECE_SOLICITED : 0));
}

/* qp_life.c: a QP in a lane. These take the locks that they need. */
int av_qp_create(struct av_pd *pd, const struct ibv_qp_init_attr *init, struct av_qp **created);
int av_qp_change(struct av_qp *qp, const struct ibv_qp_attr *attr, unsigned mask);
void av_qp_look(struct av_qp *qp, struct ibv_qp_attr *attr, struct ibv_qp_init_attr *init);
int av_qp_destroy(struct av_qp *qp);

/* qp.c: a QP in an endpoint. */
int av_qp_allocate(struct av_pd *pd, const struct ibv_qp_init_attr *init, struct av_qp **allocated);
void av_qp_free(struct av_qp *qp);
void av_qp_enter(struct av_qp *qp, struct av_endpoint *endpoint);
void av_qp_leave(struct av_qp *qp);
void av_qp_reset(struct av_qp *qp);
/* Goes to the error state and flushes both queues. What the responder owes is still sent. */
void av_qp_fail(struct av_qp *qp);
/* The same for the send queue alone, after an error of a QP that is not reliable. */
void av_qp_halt_sends(struct av_qp *qp);
/* Fails with no completions, for a QP that is being destroyed. */
void av_qp_abandon_requests(struct av_qp *qp);
/* Loses its peer and its open requests, which are the parent's, in the child of a fork. */
void av_qp_orphan(struct av_qp *qp);
/* The QP is failing. The program gets its buffers back: no request, its own or the peer's, touches
 * memory again. */
void av_qp_revoke_requests(struct av_qp *qp);

/* qp_reports.c: completions and events. */
void av_qp_complete_send(struct av_qp *qp, enum ibv_wc_status status);
/* Fills in what the QP knows, which for a connected one includes the sender. */
void av_qp_complete_receive(struct av_qp *qp, struct av_completion *completion);
/* Its CQ has overflowed. */
void av_qp_lost_completion(struct av_qp *qp);
void av_qp_raise(struct av_qp *qp, enum av_qp_event event);
void av_qp_report_drained(struct av_qp *qp);

/* qp_state.c. A refused change changes nothing. */
int av_qp_modify(struct av_qp *qp, const struct ibv_qp_attr *attr, unsigned mask);
/* Leaves its peer, if that is another. `peer` may be NULL. */
void av_qp_turn_to(struct av_qp *qp, struct av_peer *peer);
void av_qp_query(const struct av_qp *qp, struct ibv_qp_attr *attr, struct ibv_qp_init_attr *init);

/* qp_values.c. Returns 0 or a negative errno. */
int av_qp_check_values(const struct av_qp *qp, const struct ibv_qp_attr *attr, unsigned mask);

/* post.c: one request each, left for the next transmit. They need no time. If `is_last`, no post
 * follows closely. */
int av_qp_post_send(struct av_qp *qp, const struct ibv_send_wr *wr, bool is_last);
/* Whether it would take the request, room apart. */
bool av_qp_accepts(const struct av_qp *qp, const struct ibv_send_wr *wr);
/* A bit for each opcode that QPs of this type take. */
uint16_t av_qp_opcodes(enum ibv_qp_type type);
int av_qp_post_receive(struct av_qp *qp, const struct ibv_recv_wr *wr);
/* Must follow sends, with the time set, and be told whether the send queue was idle before them. */
void av_qp_note_posts(struct av_qp *qp, bool was_idle);

#endif
