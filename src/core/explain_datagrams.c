/* Why a datagram was dropped, or spoilt its receive. */
#include "core/datagram.h"
#include "core/explain.h"

#include <stdio.h>

static struct av_reason describe(const struct av_datagram *datagram)
{
    struct av_reason what = {""};
    av_reason_append(&what, "a datagram (%u bytes) from QP %#x", datagram->piece->length,
                     datagram->piece->source);
    if (datagram->from)
        av_reason_append(&what, " at %s", av_address_format(datagram->from).text);
    return what;
}

void av_explain_drop(const struct av_qp *qp, const struct av_datagram *datagram)
{
    if (!av_logs(AV_LOG_INFO))
        return;
    const struct av_piece *piece = datagram->piece;
    const struct av_reason what = describe(datagram);
    if (!qp)
        av_log_limited(AV_LOG_INFO, 0, "dropped %s: there is no QP %#x", what.text,
                       piece->destination);
    else if (qp->service != AV_SERVICE_UD || qp->state < IBV_QPS_RTR || qp->state == IBV_QPS_ERR)
        av_log_limited(AV_LOG_INFO, 0,
                       "%s drops %s: it is in %s, and only a UD QP from RTR on takes one",
                       av_qp_label(qp).text, what.text, av_state_name(qp->state));
    else if (piece->selector != qp->attr.qkey)
        av_log_limited(AV_LOG_INFO, 0, "%s drops %s: its Q_Key is %#x, and this QP's is %#x",
                       av_qp_label(qp).text, what.text, piece->selector, qp->attr.qkey);
    else
        av_log_limited(AV_LOG_INFO, 0, "%s drops %s: %s has no receive posted",
                       av_qp_label(qp).text, what.text, qp->srq ? "its SRQ" : "it");
}

void av_explain_bad_receive(struct av_qp *qp, const struct av_datagram *datagram,
                            enum ibv_wc_status status)
{
    if (!av_logs(status == IBV_WC_LOC_LEN_ERR ? AV_LOG_ERROR : AV_LOG_CAUSE))
        return;
    const struct av_receive_request *receive =
        av_work_queue_at(&qp->receives, qp->receives.completed);
    const uint32_t needed = (uint32_t)sizeof(struct ibv_grh) + datagram->piece->length;
    struct av_reason what = describe(datagram);
    av_reason_append(&what, ", and receive wr_id %#" PRIx64 " completes with %s", receive->wr_id,
                     av_status_name(status));
    if (status == IBV_WC_LOC_LEN_ERR) {
        av_log_limited(AV_LOG_ERROR, 0,
                       "%s drops %s: the receive holds only %" PRIu64
                       " bytes, and needs %u with the 40 for a GRH",
                       av_qp_label(qp).text, what.text, receive->capacity, needed);
        return;
    }
    struct av_reason why = {""};
    char gist[sizeof qp->trouble.gist];
    av_explain_scatter(qp->receive_pd, receive->sges, needed, IBV_ACCESS_LOCAL_WRITE, &why);
    (void)snprintf(gist, sizeof gist, "a receive had LOC_PROT_ERR (wr_id %#" PRIx64 ")",
                   receive->wr_id);
    av_explain_failure(qp, gist, "it can't store %s: %s", what.text, why.text);
}

void av_explain_unsent(const struct av_send_request *request)
{
    if (!av_logs(AV_LOG_INFO))
        return;
    const char *why = "no anyverbs device has a QP of that number";
    if (request->is_injected)
        why = "its loss was injected";
    else if (request->route.leads_nowhere)
        why = "its address handle leads nowhere";
    else if (av_address_is_group(&request->route.address))
        why = request->remote_qp_number == AV_PSN_MASK ? "the system didn't take it"
                                                       : "a group's remote_qpn must be 0xffffff";
    av_log_limited(AV_LOG_INFO, 0, "dropped the datagram of wr_id %#" PRIx64 " to QP %#x at %s: %s",
                   request->wr_id, request->remote_qp_number,
                   av_address_format(&request->route.address).text, why);
}
