/* The two roles of a QP's send side. The requester turns work requests into pieces. The completer
 * takes the answers, and decides when to send again and when to give up. */
#ifndef AV_CORE_REQUESTER_H
#define AV_CORE_REQUESTER_H

#include "core/peer.h"
#include "core/work_queue.h"

enum av_emit {
    AV_EMIT_DONE,
    AV_EMIT_MORE,
    AV_EMIT_FULL,
};

enum av_refusal {
    AV_NOT_REFUSED,
    AV_REFUSED_FOR_NOW,
    AV_REFUSED_FOR_GOOD,
};

/* Where the backend carries packets. These PSNs are not cut to 24 bits, and count while a request
 * is open. */
struct av_packet_window {
    uint32_t confirmed_psn; /* the first with no answer */
    uint32_t unsent_psn;    /* the first that has never left */
    uint32_t stray_psn;     /* of the last answer that came out of turn */
    uint16_t size;          /* in packets; 0 before the first */
    uint16_t growth;
    uint8_t timeouts;   /* in a row */
    bool has_timed_out; /* since the last repeated ACK */
    bool has_lost;
    bool is_recovering; /* it has gone back, and made no progress since */
};

/* In the send queue: completed <= sending <= posted, and completed <= started <= posted. */
struct av_requester {
    struct av_sender sender;
    uint32_t sending; /* the request that the next piece comes from */
    uint32_t sent_bytes;
    uint32_t served_bytes; /* the same for a request that is served directly */
    uint32_t started;      /* the first request of which nothing was ever sent */
    uint32_t next_psn;     /* that request's */
    uint32_t open_reads;   /* atomics too */
    uint8_t attempt;
    bool has_sent;
    bool is_cautious; /* one request at a time, until one gets through */
    bool owes_query;

    struct av_timer timer;
    av_time progress_at;
    av_time queried_at;
    av_time paused_until; /* 0 if not paused */
    av_time backoff;
    av_time gave_up_at; /* UC, on a peer that was not heard since; else 0 */
    enum av_refusal refusal;
    uint8_t rnr_retries;
    bool was_answered;
    struct av_assembly read_data;
    struct av_known_qp target;
    struct av_packet_window window;
};

static inline bool av_request_is_read_or_atomic(const struct av_send_request *request)
{
    return request->kind >= AV_PIECE_READ;
}

void av_requester_init(struct av_qp *qp);
/* There are requests to send, after a time with none. */
void av_requester_start(struct av_qp *qp);
/* Queues one fragment, or a run of short messages. */
enum av_emit av_requester_emit(struct av_qp *qp);
/* Sends again from the oldest open request. Answers to what was sent before are ignored. */
void av_requester_rewind(struct av_qp *qp);
/* The same, where that is no retry. */
void av_requester_start_over(struct av_qp *qp);

/* Whether the order of requests lets this one, which is at `sending`, begin. */
bool av_requester_may_start(const struct av_qp *qp, const struct av_send_request *request);
bool av_requester_has_local_access(const struct av_qp *qp, const struct av_send_request *request);

/* Completes the oldest request with nothing sent: carries out a local one, and loses any other. */
void av_requester_settle_oldest(struct av_qp *qp);

/* patience.c */
void av_completer_init(struct av_qp *qp);
/* The QP leaves its peer, and how that one behaved says nothing of the next. */
void av_completer_forget_peer(struct av_qp *qp);
/* How long the QP's attributes let a peer be silent. */
av_time av_completer_own_limit(const struct av_qp *qp);
/* Whether it would fail now, were its peer no holder. */
bool av_completer_is_overdue(const struct av_qp *qp);
/* The QP has begun to wait for its peer. */
void av_completer_start_waiting(struct av_qp *qp);
/* What is open is sent again, as no retry. `not_ready_until` is the end of an RNR wait, or 0. */
void av_completer_peer_moved(struct av_qp *qp, av_time not_ready_until);
void av_completer_path_broke(struct av_qp *qp, enum av_break cause);
/* Both send again from the oldest open request, after a while. */
void av_completer_pause(struct av_qp *qp, av_time delay);
void av_completer_back_off(struct av_qp *qp, enum av_refusal refusal);
/* The peer is out of reach. A reliable QP fails; any other loses its open requests, and goes on. */
void av_completer_give_up(struct av_qp *qp);
/* Completes the oldest request with `status`, and fails the QP, or the send queue of an unreliable
 * one. */
void av_completer_fail(struct av_qp *qp, enum ibv_wc_status status);

/* completer.c */
/* Counts the NAK. Returns how long to wait, or 0 if that was one too many and the QP has failed. */
av_time av_completer_judge_rnr(struct av_qp *qp, unsigned timer_code);
enum ibv_wc_status av_completer_status_for(uint8_t fatal_syndrome);
void av_completer_take_ack(struct av_qp *qp, uint8_t attempt, uint32_t psn);
/* For any answer. Returns where the piece's payload goes, or NULL. */
struct av_assembly *av_completer_begin(struct av_qp *qp, const struct av_piece *answer);
void av_completer_finish(struct av_qp *qp);
void av_completer_abort(struct av_qp *qp, enum av_abort_cause cause);
/* The oldest request has been served directly, whole or in part. */
void av_completer_note_service(struct av_qp *qp, bool is_whole);
#endif
