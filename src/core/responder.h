/* A QP's receive side. The responder checks and executes requests, and its answers go back in the
 * order of the requests. */
#ifndef AV_CORE_RESPONDER_H
#define AV_CORE_RESPONDER_H

#include "core/limits.h"
#include "core/requester.h"

/* READ data or an atomic's result, waiting for room on the path. A repeat whose memory has gone
 * becomes a NAK that fails no QP here, and that only a requester still waiting for it heeds. */
struct av_answer {
    uint64_t value; /* the address to read, or the result */
    uint32_t rkey;
    uint32_t length;
    uint32_t psn;
    uint8_t kind;
    bool is_through_window;
    bool is_blank;  /* a word of zeroes, from no memory */
    bool is_repeat; /* to a duplicate packet, whose sender may have had the answer by now */
};

struct av_atomic_record {
    uint64_t result;
    uint32_t psn;
};

struct av_responder {
    struct av_sender sender;
    uint32_t expected_psn;
    uint32_t messages; /* that it has taken; only packets tell of them */
    uint8_t attempt;
    bool is_established;
    bool is_refusing; /* a NAK ended this attempt */

    /* The SEND or WRITE that is arriving. */
    struct av_assembly message;
    uint8_t message_kind;
    bool is_variant;
    bool uses_receive;
    struct ibv_sge write_target;

    /* Owed, in this order: answers, an ACK, a NAK. */
    uint32_t answers_sent;
    uint32_t answers_queued;
    uint32_t answer_sent_bytes;
    uint32_t unacknowledged;
    uint32_t ack_psn;
    uint32_t nak_psn;
    uint8_t nak;       /* 0: none */
    uint8_t fatal_nak; /* the one that failed this QP, if any */
    uint32_t fatal_psn;

    /* Whether the program replies soon enough for the ACK to ride along. */
    av_time awaited_at;
    bool holds_for_reply;
    bool expects_reply;
    uint16_t distrust;
    uint16_t replies_to_trust;

    bool has_unreadable;
    uint32_t unreadable_psn;
    uint32_t atomics_done;
    struct av_answer answers[AV_MAX_RD_ATOMIC];
    /* An atomic that is sent again gets its first result. */
    struct av_atomic_record atomics[AV_MAX_RD_ATOMIC];
};

/* Returns where the piece's payload goes, or NULL. */
struct av_assembly *av_responder_begin(struct av_qp *qp, const struct av_piece *request);
void av_responder_finish(struct av_qp *qp, const struct av_piece *last);
void av_responder_abort(struct av_qp *qp, const struct av_piece *request,
                        enum av_abort_cause cause);

/* For those who have checked the PSN themselves: the next request, and a READ or atomic again. */
struct av_assembly *av_responder_execute(struct av_qp *qp, const struct av_piece *request);
void av_responder_answer_again(struct av_qp *qp, const struct av_piece *request);
void av_responder_expect(struct av_qp *qp, uint32_t psn);

/* refusals.c. Refuses a READ or an atomic, and fails the QP with an access violation. That
 * is the event even where the NAK calls the request invalid. */
void av_responder_deny(struct av_qp *qp, const struct av_piece *request, uint8_t syndrome);
/* These return NULL, as the place for the payload. After the first, the requester tries again. */
struct av_assembly *av_responder_put_off(struct av_qp *qp, const struct av_piece *request,
                                         uint8_t syndrome);
struct av_assembly *av_responder_reject(struct av_qp *qp, const struct av_piece *request,
                                        uint8_t syndrome);
/* An error that has a receive to complete raises no event. */
struct av_assembly *av_responder_reject_receive(struct av_qp *qp, const struct av_piece *request,
                                                uint8_t syndrome, enum ibv_wc_status status);
struct av_assembly *av_responder_reject_destination(struct av_qp *qp,
                                                    const struct av_piece *request);

/* answers.c */
void av_responder_init(struct av_qp *qp);
/* Forgets the open message and all that is owed: the requester will ask again. */
void av_responder_start_over(struct av_qp *qp);
void av_responder_drop_answers(struct av_qp *qp);
void av_responder_owe_answer(struct av_qp *qp, const struct av_answer *answer);
void av_responder_owe_ack(struct av_qp *qp, uint32_t psn, bool is_awaited);
void av_responder_owe_nak(struct av_qp *qp, uint32_t psn, uint8_t syndrome);
void av_responder_note_ack_sent(struct av_qp *qp);
/* Queues at most one piece of data. */
enum av_emit av_responder_emit(struct av_qp *qp);
/* The QP is going. The program has seen its receives complete, so their ACK stays behind. */
void av_responder_take_leave(struct av_qp *qp);

/* Where packets may be lost: the last ACK may have been, and soon nobody will be here to be asked.
 */
void av_responder_repeat_ack(struct av_qp *qp);

/* The program posted a send. */
void av_responder_note_reply(struct av_qp *qp);
void av_responder_held_in_vain(struct av_qp *qp);

#endif
