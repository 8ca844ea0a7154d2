/* The life of a QP: its states, its failure, and what that flushes. */
#include "core/explain.h"

#include <stdio.h>

struct av_label av_qp_label(const struct av_qp *qp)
{
    struct av_label label;
    /* A handle has a number of its own, which the program never sees. */
    (void)snprintf(label.text, sizeof label.text, "%s QP %#x", av_qp_type_name(qp->type),
                   qp->xrc.domain ? qp->verbs.qp_num : qp->number);
    return label;
}

struct av_label av_peer_label(const struct av_qp *qp)
{
    struct av_label label;
    (void)snprintf(label.text, sizeof label.text, "QP %#x%s%s", qp->attr.dest_qp_num,
                   qp->peer ? " at " : "",
                   qp->peer ? av_address_format(&qp->peer->path->location.address).text : "");
    return label;
}

void av_note_failure(struct av_qp *qp, const char *gist)
{
    if (qp->state != IBV_QPS_ERR)
        (void)snprintf(qp->trouble.gist, sizeof qp->trouble.gist, "%s", gist);
}

void av_explain_failure(struct av_qp *qp, const char *gist, const char *format, ...)
{
    const bool is_first = !qp->trouble.was_told && qp->state != IBV_QPS_ERR;
    qp->trouble.was_told = true;
    av_note_failure(qp, gist);
    char text[2 * AV_REASON_BYTES];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    /* Many QPs that fail alike must not crowd out one that fails otherwise. */
    uintptr_t kind = 1;
    for (const char *next = gist; *next && *next != '('; next++)
        kind = kind * 31 + (uint8_t)*next;
    av_log_limited(is_first ? AV_LOG_CAUSE : AV_LOG_ERROR, kind, "%s failed: %s",
                   av_qp_label(qp).text, text);
}

void av_explain_flush(const struct av_qp *qp, const struct av_work_queue *queue)
{
    if (!av_logs(AV_LOG_ERROR))
        return;
    const struct av_send_request *send = av_work_queue_at(queue, queue->completed);
    const struct av_receive_request *receive = av_work_queue_at(queue, queue->completed);
    const bool is_send = queue == &qp->sends;
    av_log_limited(
        AV_LOG_ERROR, 0, "%s: %s wr_id %#" PRIx64 " completes with WR_FLUSH_ERR, since %s",
        av_qp_label(qp).text, is_send ? av_opcode_name(av_request_opcode(send)) : "receive",
        is_send ? send->wr_id : receive->wr_id,
        qp->trouble.gist[0] ? qp->trouble.gist : "the QP is in ERR");
}

void av_explain_change(const struct av_qp *qp, enum ibv_qp_state from)
{
    if (!av_logs(AV_LOG_INFO))
        return;
    const struct ibv_qp_attr *attr = &qp->attr;
    struct av_reason more = {""};
    if (qp->state == IBV_QPS_RTR && qp->service != AV_SERVICE_UD)
        av_reason_append(&more, ": its peer is %s, rq_psn %#x, path MTU %u", av_peer_label(qp).text,
                         qp->responder.expected_psn, av_mtu_bytes((uint8_t)attr->path_mtu));
    if (from == IBV_QPS_RTR && qp->state == IBV_QPS_RTS && av_qp_is_reliable(qp))
        av_reason_append(&more, ": sq_psn %#x, timeout %u, retry_cnt %u, rnr_retry %u",
                         qp->requester.next_psn & AV_PSN_MASK, attr->timeout, attr->retry_cnt,
                         attr->rnr_retry);
    av_log(AV_LOG_INFO, "%s goes from %s to %s%s", av_qp_label(qp).text, av_state_name(from),
           av_state_name(qp->state), more.text);
}
