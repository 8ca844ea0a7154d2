/* Requests meet their checks in one order: sequence, operation, resources, length, key. */
#include "core/responder.h"

#include "core/dma.h"
#include "core/explain.h"
#include "core/numbers.h"
#include "core/qp.h"
#include "core/qp_tally.h"
#include "core/window.h"
#include "inject/inject.h"

static uint32_t end_psn(const struct av_qp *qp, const struct av_piece *request)
{
    return (request->psn + av_psn_count(request->total, (uint8_t)qp->attr.path_mtu)) & AV_PSN_MASK;
}

void av_responder_expect(struct av_qp *qp, uint32_t psn)
{
    qp->responder.expected_psn = psn;
    if (av_qp_is_current_deputy(qp)) {
        qp->xrc.target->messages = qp->responder.messages;
        qp->xrc.target->expected_psn = psn;
    }
}

static void move_past(struct av_qp *qp, const struct av_piece *request)
{
    qp->responder.messages++;
    av_responder_expect(qp, end_psn(qp, request));
}

static bool is_allowed(const struct av_qp *qp, const struct av_piece *request)
{
    static const unsigned right_for[AV_PIECE_KINDS] = {
        [AV_PIECE_WRITE] = IBV_ACCESS_REMOTE_WRITE,
        [AV_PIECE_READ] = IBV_ACCESS_REMOTE_READ,
        [AV_PIECE_COMPARE_SWAP] = IBV_ACCESS_REMOTE_ATOMIC,
        [AV_PIECE_FETCH_ADD] = IBV_ACCESS_REMOTE_ATOMIC,
    };
    if (right_for[request->kind] & ~qp->attr.qp_access_flags)
        return false;
    if (request->is_variant &&
        (request->kind == AV_PIECE_SEND) != !!(request->flags & AV_PIECE_IMMEDIATE))
        return false;
    /* Ends that disagree on the path MTU would count PSNs differently. */
    const uint8_t mtu = (uint8_t)qp->attr.path_mtu;
    return request->detail == mtu || request->total <= av_mtu_bytes(AV_MIN(request->detail, mtu));
}

static void open_message(struct av_qp *qp, const struct av_piece *first,
                         const struct av_receive_request *receive)
{
    struct av_responder *responder = &qp->responder;
    responder->message_kind = first->kind;
    responder->is_variant = first->is_variant;
    responder->write_target =
        (struct ibv_sge){first->remote_address, AV_MAX_MESSAGE_BYTES, first->rkey};
    if (first->kind == AV_PIECE_SEND)
        av_assembly_open(&responder->message, qp->receive_pd, receive->sges, IBV_ACCESS_LOCAL_WRITE,
                         first);
    else
        av_assembly_open(&responder->message, qp->pd, &responder->write_target,
                         IBV_ACCESS_REMOTE_WRITE, first);
}

static bool is_aligned_word(const struct av_piece *request)
{
    return request->total == sizeof(uint64_t) && request->remote_address % sizeof(uint64_t) == 0;
}

static bool may_land(const struct av_qp *qp, const struct av_piece *request)
{
    const struct av_responder *responder = &qp->responder;
    if (request->kind == AV_PIECE_WRITE && request->total > 0 &&
        av_window_is_anothers(qp, responder->write_target.lkey))
        return false;
    const struct av_assembly *message = &responder->message;
    if (request->flags & AV_PIECE_OPEN_ENDED) /* too often to ask the kernel */
        return av_scatter_is_valid(message->pd, message->sges, message->total, message->access);
    return av_assembly_has_access(message);
}

static struct av_assembly *take_message(struct av_qp *qp, const struct av_piece *request)
{
    struct av_responder *responder = &qp->responder;
    struct av_assembly *message = &responder->message;
    const bool is_first = request->flags & AV_PIECE_FIRST;
    const bool is_send = request->kind == AV_PIECE_SEND;
    if (!is_first && !message->is_open) /* its start came before we were ready */
        return av_responder_put_off(qp, request, AV_NAK_INCOMPLETE);
    if (!is_first &&
        (request->kind != responder->message_kind || request->is_variant != responder->is_variant))
        return av_responder_reject(qp, request, AV_NAK_INVALID_REQUEST);
    if (is_first && !is_send && request->is_variant && !is_aligned_word(request))
        return av_responder_reject(qp, request, AV_NAK_INVALID_REQUEST);

    responder->uses_receive = is_send || (request->flags & AV_PIECE_IMMEDIATE);
    const bool is_hidden = responder->uses_receive &&
                           (is_send ? is_first : request->flags & AV_PIECE_LAST) &&
                           av_inject_hides_receives(qp);
    const struct av_receive_request *receive =
        responder->uses_receive && !is_hidden ? av_qp_next_receive(qp) : NULL;
    if (responder->uses_receive && !receive) {
        av_explain_no_receive(qp, request, is_hidden);
        av_count(qp->endpoint->counters, AV_COUNT_RNR_SENT, av_qp_is_reliable(qp));
        return av_responder_put_off(qp, request, AV_NAK_RNR | qp->attr.min_rnr_timer);
    }
    if (is_first)
        open_message(qp, request, receive);
    if (!av_assembly_admit(message, request))
        return av_responder_reject(qp, request, AV_NAK_INVALID_REQUEST);
    if (is_send && message->total > receive->capacity)
        return av_responder_reject_receive(qp, request, AV_NAK_INVALID_REQUEST, IBV_WC_LOC_LEN_ERR);
    /* An announced message is checked whole, once, before any byte changes. */
    if ((is_first || (request->flags & AV_PIECE_OPEN_ENDED)) && !may_land(qp, request))
        return av_responder_reject_destination(qp, request);
    return message;
}

void av_responder_finish(struct av_qp *qp, const struct av_piece *last)
{
    struct av_responder *responder = &qp->responder;
    const bool invalidates = last->kind == AV_PIECE_SEND && last->is_variant;
    const uint32_t key = be32toh(last->immediate);
    if (invalidates && (av_window_is_anothers(qp, key) || !av_window_invalidate(qp, key))) {
        av_responder_reject_receive(qp, last, AV_NAK_REMOTE_ACCESS, IBV_WC_LOC_ACCESS_ERR);
        return;
    }
    move_past(qp, last);
    av_responder_owe_ack(qp, responder->expected_psn, last->flags & AV_PIECE_AWAITED);
    if (!responder->uses_receive) {
        av_qp_tally_received(qp, last->total);
        qp->endpoint->served_alone++;
        return;
    }
    struct av_completion completion = {
        .wc.opcode = last->kind == AV_PIECE_SEND ? IBV_WC_RECV : IBV_WC_RECV_RDMA_WITH_IMM,
        .wc.byte_len = last->total,
        .wc.imm_data = last->immediate,
        .wc.wc_flags = last->flags & AV_PIECE_IMMEDIATE ? IBV_WC_WITH_IMM : 0,
        .solicited = last->flags & AV_PIECE_SOLICITED,
    };
    if (invalidates) {
        completion.wc.invalidated_rkey = key;
        completion.wc.wc_flags = IBV_WC_WITH_INV;
    }
    av_qp_complete_receive(qp, &completion);
}

void av_responder_abort(struct av_qp *qp, const struct av_piece *request, enum av_abort_cause cause)
{
    /* When it tries again, the requester finds out why its payload is gone. */
    if (cause == AV_ABORT_REVOKED)
        av_responder_put_off(qp, request, AV_NAK_INCOMPLETE);
    else
        av_responder_reject_destination(qp, request);
}

static bool open_remote(const struct av_qp *qp, const struct av_piece *request, unsigned access,
                        struct av_span *span)
{
    const struct ibv_sge range = {request->remote_address, request->total, request->rkey};
    return av_span_open(qp->pd, &range, access, span) && !av_window_is_anothers(qp, request->rkey);
}

static bool has_room_to_answer(const struct av_qp *qp)
{
    const struct av_responder *responder = &qp->responder;
    return qp->attr.max_dest_rd_atomic > 0 &&
           responder->answers_queued - responder->answers_sent < AV_MAX_RD_ATOMIC;
}

/* UCX 1.22 fences with this READ, whose key stands for one that only mlx5 adapters have. Refusing
 * it fails the QP, and UCX then waits for ever. */
static bool is_ucx_fence(const struct av_piece *read)
{
    return read->rkey == 0xff && read->remote_address == 0 && read->total == sizeof(uint64_t);
}

/* These two return a NAK's syndrome, or 0. */
static uint8_t answer_read(struct av_qp *qp, const struct av_piece *request,
                           struct av_answer *answer)
{
    const struct av_responder *responder = &qp->responder;
    if (responder->has_unreadable && responder->unreadable_psn == request->psn)
        return AV_NAK_REMOTE_ACCESS;
    struct av_span span;
    const bool is_open =
        request->total > 0 && open_remote(qp, request, IBV_ACCESS_REMOTE_READ, &span);
    answer->is_blank = !is_open && is_ucx_fence(request);
    if (request->total > 0 && !is_open && !answer->is_blank)
        return AV_NAK_REMOTE_ACCESS;
    answer->kind = AV_PIECE_READ_DATA;
    answer->value = request->remote_address;
    answer->rkey = request->rkey;
    answer->length = request->total;
    answer->is_through_window = is_open && span.region->entry.card.key != request->rkey;
    return 0;
}

static uint8_t answer_atomic(struct av_qp *qp, const struct av_piece *request, bool is_duplicate,
                             struct av_answer *answer)
{
    struct av_responder *responder = &qp->responder;
    answer->kind = AV_PIECE_ATOMIC_RESULT;
    if (is_duplicate) {
        for (uint32_t age = 1; age <= AV_MIN(responder->atomics_done, AV_MAX_RD_ATOMIC); age++) {
            const struct av_atomic_record *record =
                &responder->atomics[(responder->atomics_done - age) % AV_MAX_RD_ATOMIC];
            answer->value = record->result;
            if (record->psn == request->psn)
                return 0;
        }
        return AV_NAK_INVALID_REQUEST;
    }

    if (!is_aligned_word(request))
        return AV_NAK_INVALID_REQUEST;
    struct av_span span;
    if (!open_remote(qp, request, IBV_ACCESS_REMOTE_ATOMIC, &span))
        return AV_NAK_REMOTE_ACCESS;
    void *place = span.bytes;
    if ((uintptr_t)place % sizeof(uint64_t) != 0)
        return AV_NAK_INVALID_REQUEST;
    answer->value = request->kind == AV_PIECE_FETCH_ADD
                        ? av_dma_fetch_add(place, request->operand)
                        : av_dma_compare_swap(place, request->operand, request->swap);
    responder->atomics[responder->atomics_done++ % AV_MAX_RD_ATOMIC] =
        (struct av_atomic_record){.result = answer->value, .psn = request->psn};
    return 0;
}

static void take_read_or_atomic(struct av_qp *qp, const struct av_piece *request, bool is_duplicate)
{
    struct av_answer answer = {.psn = request->psn,
                               .is_repeat = is_duplicate && qp->endpoint->carries_packets};
    uint8_t syndrome = AV_NAK_INVALID_REQUEST;
    if (has_room_to_answer(qp))
        syndrome = request->kind == AV_PIECE_READ
                       ? answer_read(qp, request, &answer)
                       : answer_atomic(qp, request, is_duplicate, &answer);
    if (syndrome == AV_NAK_REMOTE_ACCESS && answer.is_repeat) {
        answer.kind = AV_PIECE_NAK;
    } else if (syndrome) {
        av_responder_deny(qp, request, syndrome);
        return;
    }
    if (!is_duplicate) {
        move_past(qp, request);
        qp->endpoint->served_alone++;
        if (request->kind == AV_PIECE_READ)
            av_qp_tally_sent(qp, request->total);
        else
            av_qp_tally_received(qp, request->total);
    }
    av_responder_owe_answer(qp, &answer);
}

struct av_assembly *av_responder_execute(struct av_qp *qp, const struct av_piece *request)
{
    struct av_responder *responder = &qp->responder;
    if (!responder->is_established) {
        responder->is_established = true;
        av_direct_publish(qp);
        if (qp->state == IBV_QPS_RTR)
            av_qp_raise(qp, AV_QP_ESTABLISHED);
    }
    if (!is_allowed(qp, request))
        return av_responder_reject(qp, request, AV_NAK_INVALID_REQUEST);
    if (request->kind <= AV_PIECE_WRITE)
        return take_message(qp, request);
    take_read_or_atomic(qp, request, false);
    return NULL;
}

void av_responder_answer_again(struct av_qp *qp, const struct av_piece *request)
{
    take_read_or_atomic(qp, request, true);
}

/* Our answer to it was lost with the path. A READ is read again; nothing is stored twice. */
static void take_duplicate(struct av_qp *qp, const struct av_piece *request)
{
    av_count(qp->endpoint->counters, AV_COUNT_DUPLICATE_REQUESTS, 1);
    if (request->kind >= AV_PIECE_READ)
        take_read_or_atomic(qp, request, true);
    else if (request->flags & AV_PIECE_LAST)
        av_responder_owe_ack(qp, end_psn(qp, request), true);
}

/* Our answers may have been lost or overtaken by a fresh start. So a failed QP still confirms what
 * it took, and repeats why it failed. Returns the syndrome for any other request. */
static uint8_t refusal_after_failure(const struct av_responder *responder,
                                     const struct av_piece *request, bool is_duplicate)
{
    if (responder->fatal_nak && request->psn == responder->fatal_psn)
        return responder->fatal_nak;
    if (is_duplicate && (responder->fatal_nak || request->kind <= AV_PIECE_WRITE))
        return 0;
    return AV_NAK_GONE;
}

struct av_assembly *av_responder_begin(struct av_qp *qp, const struct av_piece *request)
{
    struct av_responder *responder = &qp->responder;
    if (request->attempt != responder->attempt) {
        av_responder_start_over(qp);
        responder->attempt = request->attempt;
    }
    const bool is_query = request->kind == AV_PIECE_QUERY;
    /* A requester that was reset may begin anew under the attempt that we refused. */
    if (responder->is_refusing && !is_query && (request->flags & AV_PIECE_FIRST) &&
        request->psn == responder->expected_psn && qp->state != IBV_QPS_ERR)
        av_responder_start_over(qp);
    if (responder->is_refusing && (!is_query || responder->nak))
        return NULL;

    const uint32_t behind = av_psn_distance(request->psn, responder->expected_psn);
    const bool is_duplicate = behind > 0 && behind <= AV_PSN_WINDOW &&
                              (request->flags & AV_PIECE_RESENT) && responder->is_established;
    const uint8_t refusal =
        qp->state == IBV_QPS_ERR ? refusal_after_failure(responder, request, is_duplicate) : 0;
    if (refusal) {
        if (refusal == AV_NAK_GONE)
            av_explain_stray(qp->endpoint, request, &qp->peer->path->location.address);
        av_responder_owe_nak(qp, request->psn, refusal);
        return NULL;
    }
    /* UC takes any PSN. */
    if (responder->is_refusing || (behind > 0 && !is_duplicate && av_qp_is_reliable(qp))) {
        if (!responder->is_refusing)
            av_explain_sequence(qp, request);
        av_count(qp->endpoint->counters, AV_COUNT_OUT_OF_SEQUENCE, 1);
        av_responder_owe_nak(qp, responder->expected_psn, AV_NAK_SEQUENCE);
        return NULL;
    }
    if (is_query) {
        av_responder_owe_ack(qp, request->psn, true);
        return NULL;
    }
    if (is_duplicate) {
        take_duplicate(qp, request);
        return NULL;
    }
    return av_responder_execute(qp, request);
}
