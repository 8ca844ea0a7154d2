/* Why a peer's request was refused. */
#include "core/explain.h"

#include <stdio.h>

static bool is_word_access(const struct av_piece *request)
{
    return request->kind > AV_PIECE_READ ||
           (request->kind == AV_PIECE_WRITE && request->is_variant);
}

static unsigned right_for(const struct av_piece *request)
{
    if (request->kind > AV_PIECE_READ)
        return IBV_ACCESS_REMOTE_ATOMIC;
    if (request->kind == AV_PIECE_READ)
        return IBV_ACCESS_REMOTE_READ;
    return request->kind == AV_PIECE_WRITE ? IBV_ACCESS_REMOTE_WRITE : 0;
}

/* Only the first piece of a WRITE says where it goes. */
static struct ibv_sge target_of(const struct av_qp *qp, const struct av_piece *request)
{
    const struct ibv_sge *kept = &qp->responder.write_target;
    if (request->kind == AV_PIECE_WRITE && !(request->flags & AV_PIECE_FIRST))
        return (struct ibv_sge){kept->addr, qp->responder.message.total, kept->lkey};
    return (struct ibv_sge){request->remote_address, request->total, request->rkey};
}

static const char *name_of(const struct av_piece *request)
{
    return av_opcode_name(av_piece_opcode(request->kind, request->flags, request->is_variant));
}

static struct av_reason describe(const struct av_qp *qp, const struct av_piece *request)
{
    struct av_reason what = {""};
    const struct ibv_sge target = target_of(qp, request);
    const bool may_be_longer =
        (request->flags & AV_PIECE_OPEN_ENDED) && !(request->flags & AV_PIECE_LAST);
    const uint32_t known = AV_MAX(target.length, request->offset + request->length);
    av_reason_append(&what, "%s (%s%u bytes", name_of(request), may_be_longer ? "at least " : "",
                     known);
    if (request->kind != AV_PIECE_SEND)
        av_reason_append(&what, " at %#" PRIx64 " with rkey %#x", (uint64_t)target.addr,
                         target.lkey);
    else if (request->is_variant)
        av_reason_append(&what, ", invalidating %#x", be32toh(request->immediate));
    av_reason_append(&what, ") from %s", av_peer_label(qp).text);
    return what;
}

static void explain_misfit(const struct av_qp *qp, const struct av_piece *request,
                           struct av_reason *why)
{
    const uint32_t own = av_mtu_bytes((uint8_t)qp->attr.path_mtu);
    const bool is_last = request->flags & AV_PIECE_LAST;
    if (qp->endpoint->carries_packets && (is_last ? request->length > own : request->length != own))
        av_reason_append(why, "its packet has %u bytes, and the path MTU here is %u",
                         request->length, own);
    else if (!qp->endpoint->carries_packets && request->detail != qp->attr.path_mtu &&
             request->detail <= IBV_MTU_4096)
        av_reason_append(why, "the sender's path MTU is %u, and here it is %u",
                         av_mtu_bytes(request->detail), own);
    else if (request->kind > AV_PIECE_READ)
        av_reason_append(why, "it repeats an atomic whose result is forgotten, or the word doesn't "
                              "lie at a multiple of 8 in memory");
    else
        av_reason_append(why, "its part at PSN %#x doesn't join on to what came before",
                         request->psn);
}

static void explain_invalid(const struct av_qp *qp, const struct av_piece *request,
                            struct av_reason *why)
{
    const struct av_responder *responder = &qp->responder;
    const bool needs_answer = request->kind >= AV_PIECE_READ;
    if (right_for(request) & ~qp->attr.qp_access_flags)
        av_reason_append(why, "this QP's qp_access_flags lack %s",
                         av_access_names(right_for(request)).text);
    else if (needs_answer && qp->attr.max_dest_rd_atomic == 0)
        av_reason_append(why, "this QP's max_dest_rd_atomic is 0");
    else if (needs_answer &&
             responder->answers_queued - responder->answers_sent >= AV_MAX_RD_ATOMIC)
        av_reason_append(why, "%d READs and atomics are open already", AV_MAX_RD_ATOMIC);
    else if (is_word_access(request) &&
             (request->total != sizeof(uint64_t) || request->remote_address % sizeof(uint64_t)))
        av_reason_append(why, "it must be for 8 bytes, at an address that is a multiple of 8");
    else
        explain_misfit(qp, request, why);
}

static void explain(const struct av_qp *qp, const struct av_piece *request, uint8_t syndrome,
                    enum ibv_wc_status status, struct av_reason *why)
{
    const struct av_receive_request *receive =
        av_work_queue_at(&qp->receives, qp->receives.completed);
    const struct ibv_sge target = target_of(qp, request);
    if (status == IBV_WC_LOC_LEN_ERR)
        av_reason_append(why, "the receive holds only %" PRIu64 " bytes", receive->capacity);
    else if (status == IBV_WC_LOC_PROT_ERR)
        av_explain_scatter(qp->receive_pd, receive->sges,
                           (uint32_t)AV_MIN(qp->responder.message.total, receive->capacity),
                           IBV_ACCESS_LOCAL_WRITE, why);
    else if (syndrome == AV_NAK_INVALID_REQUEST)
        explain_invalid(qp, request, why);
    else if (request->kind == AV_PIECE_SEND)
        av_explain_invalidation(qp, be32toh(request->immediate), why);
    else
        av_explain_range(qp, &target, right_for(request), why);
}

void av_explain_rejection(struct av_qp *qp, const struct av_piece *request, uint8_t syndrome,
                          enum ibv_wc_status status)
{
    const bool goes_on = qp->service == AV_SERVICE_UC && status != IBV_WC_LOC_PROT_ERR;
    const bool completes = status != IBV_WC_SUCCESS && (!goes_on || request->kind == AV_PIECE_SEND);
    const enum av_log_level level = !goes_on    ? AV_LOG_CAUSE
                                    : completes ? AV_LOG_ERROR
                                                : AV_LOG_INFO;
    if (!av_logs(level))
        return;
    struct av_reason what = describe(qp, request);
    struct av_reason why = {""};
    explain(qp, request, syndrome, status, &why);
    if (completes) {
        const struct av_receive_request *receive =
            av_work_queue_at(&qp->receives, qp->receives.completed);
        av_reason_append(&what, ", and receive wr_id %#" PRIx64 " completes with %s",
                         receive->wr_id, av_status_name(status));
    }
    if (goes_on) {
        av_log_limited(level, (uintptr_t)av_status_name(status), "%s drops %s: %s",
                       av_qp_label(qp).text, what.text, why.text);
        return;
    }
    char gist[sizeof qp->trouble.gist];
    (void)snprintf(gist, sizeof gist, "it refused the peer's %s", name_of(request));
    av_explain_failure(qp, gist, "it refuses %s: %s", what.text, why.text);
}

/* Only the requester knows its rnr_retry, so any try may be the last. The first is told. */
void av_explain_no_receive(struct av_qp *qp, const struct av_piece *request, bool is_injected)
{
    const bool is_reliable = av_qp_is_reliable(qp);
    const enum av_log_level level = is_reliable ? AV_LOG_ERROR : AV_LOG_INFO;
    if (!av_logs(level) ||
        (is_reliable && qp->trouble.has_lacked_receive && qp->trouble.lacking_psn == request->psn))
        return;
    qp->trouble.has_lacked_receive = true;
    qp->trouble.lacking_psn = request->psn;
    const char *why = qp->srq ? "its SRQ has no receive posted" : "it has no receive posted";
    why = is_injected ? "the lack of a receive was injected" : why;
    if (is_reliable)
        av_log_limited(level, 0, "%s answers %s with RNR: %s; min_rnr_timer is %u",
                       av_qp_label(qp).text, describe(qp, request).text, why,
                       qp->attr.min_rnr_timer);
    else
        av_log_limited(level, 0, "%s drops %s: %s", av_qp_label(qp).text,
                       describe(qp, request).text, why);
}

/* Where packets get lost, a gap is no error once the two ends have agreed on a PSN. */
void av_explain_sequence(const struct av_qp *qp, const struct av_piece *request)
{
    const bool is_loss = qp->endpoint->carries_packets && qp->responder.is_established;
    const enum av_log_level level = is_loss ? AV_LOG_INFO : AV_LOG_ERROR;
    if (av_logs(level))
        av_log_limited(
            level, 0, "%s turns away a request from %s: it has PSN %#x, and %#x is expected%s",
            av_qp_label(qp).text, av_peer_label(qp).text, request->psn, qp->responder.expected_psn,
            is_loss ? "" : "; the peer's sq_psn must be this QP's rq_psn");
}

void av_explain_stray(const struct av_endpoint *endpoint, const struct av_piece *request,
                      const struct av_address *from)
{
    const enum av_log_level level = request->service == AV_SERVICE_UC ? AV_LOG_INFO : AV_LOG_ERROR;
    if (!av_logs(level) || request->kind == AV_PIECE_QUERY)
        return;
    const struct av_qp *qp = av_endpoint_qp(endpoint, request->destination);
    struct av_reason why = {""};
    if (request->service == AV_SERVICE_XRC)
        av_reason_append(&why,
                         "no XRC SRQ has the number %#x, or its domain has no such QP in RTR "
                         "for this sender",
                         request->selector);
    else if (!qp)
        av_reason_append(&why, "there is no such QP");
    else if (qp->state < IBV_QPS_RTR || qp->state == IBV_QPS_ERR)
        av_reason_append(&why, "that QP is in %s", av_state_name(qp->state));
    else if (qp->service != request->service)
        av_reason_append(&why, "that QP is of type %s, unlike the sender's",
                         av_qp_type_name(qp->type));
    else
        av_reason_append(&why, "that QP is connected to %s", av_peer_label(qp).text);
    struct av_reason sender = {""};
    if (!endpoint->carries_packets) /* a packet doesn't say */
        av_reason_append(&sender, "QP %#x at ", request->source);
    av_log_limited(level, 0, "turned away %s for QP %#x from %s%s: %s", name_of(request),
                   request->destination, sender.text, av_address_format(from).text, why.text);
}
