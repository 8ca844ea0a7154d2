/* The completer's reading of answers. */
#include "core/numbers.h"
#include "core/qp_tally.h"
#include "core/requester.h"

enum {
    RNR_RETRY_FOREVER = 7
};

/* InfiniBand's RNR timer codes: 0.01, 0.02, 0.03, 0.04, 0.06, 0.08, 0.12 ms and so on; 0 is 32. */
static av_time rnr_delay(unsigned code)
{
    const av_time unit = 10 * AV_MICROSECOND;
    if (code == 1)
        return unit;
    code = code ? code : 32;
    return (unit * (2 + code % 2)) << (code / 2 - 1);
}

static void note_answer(struct av_qp *qp)
{
    struct av_requester *requester = &qp->requester;
    requester->progress_at = qp->endpoint->now;
    requester->refusal = AV_NOT_REFUSED;
    requester->backoff = 0;
    requester->was_answered = true;
}

static void complete_oldest(struct av_qp *qp)
{
    struct av_requester *requester = &qp->requester;
    requester->open_reads -= av_request_is_read_or_atomic(av_qp_send_at(qp, qp->sends.completed));
    requester->rnr_retries = 0;
    requester->is_cautious = false;
    av_qp_complete_send(qp, IBV_WC_SUCCESS);
    if (requester->sending != qp->sends.posted)
        av_peer_schedule(qp);
    if (qp->state == IBV_QPS_SQD)
        av_qp_report_drained(qp);
}

void av_completer_note_service(struct av_qp *qp, bool is_whole)
{
    struct av_requester *requester = &qp->requester;
    note_answer(qp);
    if (!is_whole)
        return;
    requester->open_reads += av_request_is_read_or_atomic(av_qp_send_at(qp, requester->sending));
    requester->started = ++requester->sending;
    requester->served_bytes = 0;
    av_qp_tally_unseen(qp, av_qp_send_at(qp, qp->sends.completed));
    complete_oldest(qp);
}

/* Completes the SENDs and WRITEs before `psn`. Returns the request at `psn` if it is now the oldest
 * and has been sent, whole or in part. */
static struct av_send_request *confirm_before(struct av_qp *qp, uint32_t psn)
{
    const struct av_requester *requester = &qp->requester;
    struct av_send_request *oldest = av_qp_send_at(qp, qp->sends.completed);
    if (qp->sends.completed != requester->sending) {
        const uint32_t sent_end = av_qp_send_at(qp, requester->sending - 1)->end_psn;
        if (av_psn_distance(oldest->psn, psn) > sent_end - oldest->psn)
            return NULL;
    }
    while (qp->sends.completed != requester->sending && !av_request_is_read_or_atomic(oldest) &&
           av_psn_distance(oldest->psn, psn) >= oldest->end_psn - oldest->psn) {
        complete_oldest(qp);
        oldest = av_qp_send_at(qp, qp->sends.completed);
    }
    const bool is_sent = qp->sends.completed != requester->sending || requester->sent_bytes > 0;
    return is_sent && av_psn_distance(oldest->psn, psn) == 0 ? oldest : NULL;
}

av_time av_completer_judge_rnr(struct av_qp *qp, unsigned timer_code)
{
    struct av_requester *requester = &qp->requester;
    av_count(qp->endpoint->counters, AV_COUNT_RNR_RECEIVED, 1);
    if (qp->attr.rnr_retry != RNR_RETRY_FOREVER && requester->rnr_retries++ >= qp->attr.rnr_retry) {
        av_count(qp->endpoint->counters, AV_COUNT_RNR_RETRIES_EXCEEDED, 1);
        av_completer_fail(qp, IBV_WC_RNR_RETRY_EXC_ERR);
        return 0;
    }
    requester->progress_at = qp->endpoint->now + rnr_delay(timer_code);
    return rnr_delay(timer_code);
}

static void take_rnr_nak(struct av_qp *qp, unsigned timer_code)
{
    const av_time delay = av_completer_judge_rnr(qp, timer_code);
    if (delay)
        av_completer_pause(qp, delay);
}

enum ibv_wc_status av_completer_status_for(uint8_t fatal_syndrome)
{
    switch (fatal_syndrome) {
    case AV_NAK_INVALID_REQUEST:
        return IBV_WC_REM_INV_REQ_ERR;
    case AV_NAK_REMOTE_ACCESS:
        return IBV_WC_REM_ACCESS_ERR;
    case AV_NAK_REMOTE_OPERATION:
        return IBV_WC_REM_OP_ERR;
    default:
        return IBV_WC_BAD_RESP_ERR;
    }
}

static void take_nak(struct av_qp *qp, const struct av_piece *nak)
{
    av_qp_note_nak(qp, nak->detail, nak->psn);
    if (qp->service == AV_SERVICE_UC) {
        av_completer_give_up(qp);
        qp->requester.gave_up_at = 0; /* it answers */
        return;
    }
    if (nak->detail == AV_NAK_NO_SUCH_SRQ) {
        av_completer_fail(qp, IBV_WC_REM_INV_REQ_ERR);
        return;
    }
    /* A peer that has answered, or has sent a request of its own, was ready and has been reset. */
    if (nak->detail == AV_NAK_NOT_READY && !qp->requester.was_answered &&
        !qp->responder.is_established) {
        av_completer_back_off(qp, AV_REFUSED_FOR_NOW);
        return;
    }
    if (nak->detail == AV_NAK_NOT_READY || nak->detail == AV_NAK_GONE ||
        nak->detail == AV_NAK_SEQUENCE) {
        av_completer_back_off(qp, AV_REFUSED_FOR_GOOD);
        return;
    }
    if (!confirm_before(qp, nak->psn))
        return;
    note_answer(qp);
    if ((nak->detail & ~AV_NAK_RNR_TIMER_MASK) == AV_NAK_RNR)
        take_rnr_nak(qp, nak->detail & AV_NAK_RNR_TIMER_MASK);
    else if (nak->detail == AV_NAK_INCOMPLETE)
        av_requester_rewind(qp);
    else
        av_completer_fail(qp, av_completer_status_for(nak->detail));
}

static struct av_assembly *take_read_data(struct av_qp *qp, const struct av_send_request *request,
                                          const struct av_piece *data)
{
    struct av_assembly *assembly = &qp->requester.read_data;
    const bool is_first = data->flags & AV_PIECE_FIRST;
    if (is_first)
        av_assembly_open(assembly, qp->pd, request->sges, IBV_ACCESS_LOCAL_WRITE, data);
    if (request->kind != AV_PIECE_READ || !assembly->is_open ||
        !av_assembly_admit(assembly, data) || assembly->total > request->length ||
        ((data->flags & AV_PIECE_LAST) && assembly->total != request->length)) {
        av_completer_fail(qp, IBV_WC_BAD_RESP_ERR);
        return NULL;
    }
    if (is_first && !av_assembly_has_access(assembly)) {
        av_completer_fail(qp, IBV_WC_LOC_PROT_ERR);
        return NULL;
    }
    return assembly;
}

static void take_atomic_result(struct av_qp *qp, const struct av_send_request *request,
                               uint64_t result)
{
    if (request->kind != AV_PIECE_COMPARE_SWAP && request->kind != AV_PIECE_FETCH_ADD) {
        av_completer_fail(qp, IBV_WC_BAD_RESP_ERR);
        return;
    }
    const struct av_piece word = {
        .flags = AV_PIECE_FIRST | AV_PIECE_LAST, .length = sizeof result, .total = sizeof result};
    struct av_assembly *assembly = &qp->requester.read_data;
    av_assembly_open(assembly, qp->pd, request->sges, IBV_ACCESS_LOCAL_WRITE, &word);
    if (av_assembly_admit(assembly, &word) &&
        av_assembly_store(assembly, 0, (const uint8_t *)&result, sizeof result) &&
        av_assembly_finish(assembly))
        complete_oldest(qp);
    else
        av_completer_fail(qp, IBV_WC_LOC_PROT_ERR);
}

static bool awaits(const struct av_qp *qp, uint8_t attempt)
{
    return !av_work_queue_is_idle(&qp->sends) && attempt == qp->requester.attempt;
}

/* Answers keep their order, so an ACK beyond an open READ or atomic means that its answer will
 * never come. */
static bool passes_oldest(const struct av_qp *qp, uint32_t psn)
{
    const struct av_send_request *oldest = av_qp_send_at(qp, qp->sends.completed);
    const uint32_t sent_end = av_qp_send_at(qp, qp->requester.sending - 1)->end_psn;
    const uint32_t distance = av_psn_distance(oldest->psn, psn);
    return av_request_is_read_or_atomic(oldest) && distance > 0 &&
           distance <= sent_end - oldest->psn;
}

void av_completer_take_ack(struct av_qp *qp, uint8_t attempt, uint32_t psn)
{
    if (!awaits(qp, attempt))
        return;
    note_answer(qp);
    confirm_before(qp, psn);
    if (qp->requester.open_reads > 0 && passes_oldest(qp, psn))
        av_requester_rewind(qp);
}

struct av_assembly *av_completer_begin(struct av_qp *qp, const struct av_piece *answer)
{
    if (!awaits(qp, answer->attempt))
        return NULL;
    if (answer->kind == AV_PIECE_NAK) {
        take_nak(qp, answer);
        return NULL;
    }
    if (answer->kind == AV_PIECE_ACK) {
        av_completer_take_ack(qp, answer->attempt, answer->psn);
        return NULL;
    }
    note_answer(qp);
    const struct av_send_request *request = confirm_before(qp, answer->psn);
    if (!request)
        return NULL;
    if (answer->kind == AV_PIECE_READ_DATA)
        return take_read_data(qp, request, answer);
    take_atomic_result(qp, request, answer->operand);
    return NULL;
}

void av_completer_finish(struct av_qp *qp)
{
    complete_oldest(qp);
}

void av_completer_abort(struct av_qp *qp, enum av_abort_cause cause)
{
    /* Asked again, the responder says why it withdrew the data. */
    if (cause == AV_ABORT_REVOKED)
        av_requester_rewind(qp);
    else
        av_completer_fail(qp, IBV_WC_LOC_PROT_ERR);
}
