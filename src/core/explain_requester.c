/* Why a send request failed. Of a peer's refusal only the class travels, so that a wrong key learns
 * nothing of its memory: here we say what was asked, and the peer's log has the rest. */
#include "core/explain.h"
#include "core/route.h"
#include "inject/inject.h"

#include <stdio.h>

enum ibv_wr_opcode av_request_opcode(const struct av_send_request *request)
{
    if (request->kind == AV_PIECE_NONE)
        return request->wc_opcode == IBV_WC_BIND_MW ? IBV_WR_BIND_MW : IBV_WR_LOCAL_INV;
    return av_piece_opcode(request->kind, request->piece_flags, request->is_variant);
}

static void describe(const struct av_qp *qp, const struct av_send_request *request,
                     struct av_reason *what)
{
    av_reason_append(what, "%s wr_id %#" PRIx64, av_opcode_name(av_request_opcode(request)),
                     request->wr_id);
    if (request->kind == AV_PIECE_NONE) {
        av_reason_append(what, " (key %#x)", request->bind.key);
        return;
    }
    const bool has_bad_length = request->status == IBV_WC_LOC_LEN_ERR && !request->is_injected;
    const uint32_t length = has_bad_length ? request->bad_length : request->length;
    av_reason_append(what, " (%s%u bytes", length == UINT32_MAX ? "at least " : "", length);
    if (request->kind != AV_PIECE_SEND)
        av_reason_append(what, " at %#" PRIx64 " with rkey %#x", request->remote_address,
                         request->rkey);
    else if (request->is_variant && !has_bad_length)
        av_reason_append(what, ", invalidating %#x", be32toh(request->immediate));
    if (qp->service == AV_SERVICE_XRC)
        av_reason_append(what, ", SRQ %#x", request->selector);
    if (qp->service == AV_SERVICE_UD)
        av_reason_append(what, ") to QP %#x at %s", request->remote_qp_number,
                         av_address_format(&request->route.address).text);
    else
        av_reason_append(what, ") to %s", av_peer_label(qp).text);
}

static void explain_length(const struct av_qp *qp, const struct av_send_request *request,
                           struct av_reason *why)
{
    if (qp->service == AV_SERVICE_UD)
        av_reason_append(why, "a datagram holds at most the port's MTU, %u bytes",
                         av_mtu_bytes((uint8_t)av_node_mtu(qp->endpoint->node)));
    else if (request->kind > AV_PIECE_READ ||
             (request->kind == AV_PIECE_WRITE && request->is_variant))
        av_reason_append(why, "its scatter list must hold 8 bytes");
    else
        av_reason_append(why, "a message holds at most %u bytes", AV_MAX_MESSAGE_BYTES);
}

static void explain_stream_silence(const struct av_qp *qp, struct av_reason *why)
{
    const bool is_for_good = qp->requester.refusal == AV_REFUSED_FOR_GOOD;
    const uint8_t nak = qp->trouble.nak;
    if (qp->requester.refusal == AV_NOT_REFUSED)
        av_reason_append(why, "the peer was silent (stopped, or cut off)");
    else if (nak == AV_NAK_NOT_READY)
        av_reason_append(why, is_for_good ? "the peer's QP was reset, and stayed out of RTR"
                                          : "the peer's QP was not in RTR");
    else if (nak == AV_NAK_GONE)
        av_reason_append(why, "the peer's QP was gone, in ERR, or connected to another QP");
    else if (is_for_good)
        av_reason_append(why, "the peer was gone (nothing listens on its port %u)",
                         qp->peer->path->location.port);
    else
        av_reason_append(why, "no connection to the peer's port %u could be made or kept",
                         qp->peer->path->location.port);
}

static void explain_silence(const struct av_qp *qp, const struct av_send_request *request,
                            struct av_reason *why)
{
    const struct av_requester *requester = &qp->requester;
    const struct av_endpoint *endpoint = qp->endpoint;
    if (!qp->peer) {
        struct av_reason route = {"out of memory"};
        (void)av_route_to_qp(endpoint->node, &qp->attr.ah_attr, qp->attr.dest_qp_num,
                             &(struct av_location){0}, &route);
        av_reason_append(why, "the peer's address leads nowhere: %s", route.text);
        return;
    }
    const bool is_recent = endpoint->carries_packets ? qp->trouble.nak_at >= requester->progress_at
                                                     : requester->refusal != AV_NOT_REFUSED;
    if (av_inject_port_is_down())
        av_reason_append(why, "this port was down, as injected,");
    else if (is_recent && qp->trouble.nak == AV_NAK_SEQUENCE)
        av_reason_append(why, "the peer expected PSN %#x, not %#x,", qp->trouble.nak_psn,
                         request->psn & AV_PSN_MASK);
    else if (!endpoint->carries_packets)
        explain_stream_silence(qp, why);
    else if (qp->peer->backend->packets->is_gone(qp->peer->path, qp->attr.dest_qp_num,
                                                 requester->progress_at))
        av_reason_append(why, "the peer was gone (nothing listens for it)");
    else
        av_reason_append(why,
                         "the peer was silent (cut off, or its QP is gone, in ERR, not in RTR "
                         "or past PSN %#x: RoCE doesn't tell)",
                         request->psn & AV_PSN_MASK);
    const av_time waited = endpoint->now - AV_MIN(requester->progress_at, endpoint->now);
    av_reason_append(why, " for %" PRIu64 " ms", waited / AV_MILLISECOND);
    if (av_qp_is_reliable(qp))
        av_reason_append(why, "; timeout is %u, retry_cnt %u and --patience %ums", qp->attr.timeout,
                         qp->attr.retry_cnt, endpoint->node->settings.patience_ms);
}

static const char *meaning_of_invalid(const struct av_qp *qp, const struct av_send_request *request)
{
    if (qp->trouble.nak == AV_NAK_NO_SUCH_SRQ)
        return "the peer has no XRC SRQ of that number";
    if (qp->service == AV_SERVICE_XRC && qp->endpoint->carries_packets) /* its NAK is the same */
        return "the peer has no XRC SRQ of that number, or finds the request invalid; its log says "
               "which";
    if (request->kind == AV_PIECE_SEND)
        return "the peer's receive is too short, or its path MTU differs; its log says which";
    if ((request->kind > AV_PIECE_READ || request->is_variant) &&
        request->remote_address % sizeof(uint64_t) != 0)
        return "the address is not a multiple of 8";
    if (request->kind == AV_PIECE_WRITE)
        return "the peer's qp_access_flags forbid it, or its path MTU differs; its log says which";
    return "the peer's qp_access_flags or max_dest_rd_atomic forbid it, or its path MTU differs; "
           "its log says which";
}

static const char *meaning_of(const struct av_qp *qp, const struct av_send_request *request,
                              enum ibv_wc_status status)
{
    if (status == IBV_WC_REM_INV_REQ_ERR)
        return meaning_of_invalid(qp, request);
    if (status == IBV_WC_REM_OP_ERR)
        return "the peer couldn't store it, as when its receive has a bad lkey; its log says why";
    if (status != IBV_WC_REM_ACCESS_ERR)
        return "the peer's answer doesn't fit the request";
    return request->kind == AV_PIECE_SEND
               ? "the peer can't invalidate that key; its log says why"
               : "that key doesn't open that range for this access at the peer; its log says why";
}

static void explain(const struct av_qp *qp, const struct av_send_request *request,
                    enum ibv_wc_status status, struct av_reason *why)
{
    if (request->is_injected && status == request->status)
        av_reason_append(why, "the error was injected");
    else if (status == IBV_WC_LOC_LEN_ERR)
        explain_length(qp, request, why);
    else if (status == IBV_WC_LOC_PROT_ERR)
        av_explain_scatter(qp->pd, request->sges, request->is_inline ? 0 : request->length,
                           av_request_is_read_or_atomic(request) ? IBV_ACCESS_LOCAL_WRITE : 0, why);
    else if (status == IBV_WC_MW_BIND_ERR && request->wc_opcode == IBV_WC_BIND_MW)
        av_explain_bind(qp, &request->bind, why);
    else if (status == IBV_WC_MW_BIND_ERR)
        av_explain_invalidation(qp, request->bind.key, why);
    else if (status == IBV_WC_RETRY_EXC_ERR)
        explain_silence(qp, request, why);
    else if (status == IBV_WC_RNR_RETRY_EXC_ERR)
        av_reason_append(why, "the peer had no receive posted at any of %u tries; rnr_retry is %u",
                         qp->attr.rnr_retry + 1U, qp->attr.rnr_retry);
    else
        av_reason_append(why, "%s", meaning_of(qp, request, status));
}

void av_explain_send_failure(struct av_qp *qp, enum ibv_wc_status status)
{
    if (!av_logs(AV_LOG_CAUSE))
        return;
    const struct av_send_request *request = av_qp_send_at(qp, qp->sends.completed);
    struct av_reason what = {""};
    struct av_reason why = {""};
    char gist[sizeof qp->trouble.gist];
    describe(qp, request, &what);
    explain(qp, request, status, &why);
    (void)snprintf(gist, sizeof gist, "a send had %s (wr_id %#" PRIx64 ")", av_status_name(status),
                   request->wr_id);
    av_explain_failure(qp, gist, "%s completes with %s: %s", what.text, av_status_name(status),
                       why.text);
}

void av_explain_lost_sends(const struct av_qp *qp)
{
    if (!av_logs(AV_LOG_INFO) || av_work_queue_is_idle(&qp->sends))
        return;
    const struct av_send_request *request = av_qp_send_at(qp, qp->sends.completed);
    struct av_reason what = {""};
    struct av_reason why = {""};
    describe(qp, request, &what);
    if (qp->peer && qp->trouble.nak && qp->trouble.nak_at == qp->endpoint->now)
        av_reason_append(&why, "the peer's QP is not there, or not connected to this one");
    else if (qp->peer && qp->requester.gave_up_at)
        av_reason_append(&why, "the peer has not been heard since the last was dropped");
    else
        explain_silence(qp, request, &why);
    av_log_limited(AV_LOG_INFO, 0, "%s drops %s, and %u after it: %s", av_qp_label(qp).text,
                   what.text, qp->sends.posted - qp->sends.completed - 1, why.text);
}
