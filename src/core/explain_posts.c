/* Why a work request was refused when it was posted. */
#include "core/explain.h"

/* Returns whether the list is at fault. */
static bool explain_list(const struct ibv_sge *sges, int count, const char *limit, uint32_t most,
                         struct av_reason *why)
{
    if (av_sges_are_valid(sges, count, most))
        return false;
    if (count < 0 || (uint32_t)count > most)
        av_reason_append(why, "num_sge is %d, and %s is %u", count, limit, most);
    else
        av_reason_append(why, "num_sge is %d, and sg_list is NULL", count);
    return true;
}

static void explain_content(const struct av_qp *qp, const struct ibv_send_wr *wr,
                            struct av_reason *why)
{
    const struct ibv_qp_cap *cap = &qp->attr.cap;
    if (explain_list(wr->sg_list, wr->num_sge, "max_send_sge", cap->max_send_sge, why))
        return;
    if (qp->service == AV_SERVICE_UD && !wr->wr.ud.ah)
        av_reason_append(why, "it has no address handle");
    else if (wr->opcode >= IBV_WR_RDMA_READ && wr->opcode <= IBV_WR_ATOMIC_FETCH_AND_ADD)
        av_reason_append(why, "a READ or an atomic can't have IBV_SEND_INLINE");
    else
        av_reason_append(why, "it has %" PRIu64 " inline bytes, and max_inline_data is %u",
                         av_sges_length(wr->sg_list, wr->num_sge), cap->max_inline_data);
}

static uint32_t count_signalled(const struct av_qp *qp)
{
    uint32_t count = 0;
    for (uint32_t index = qp->sends.released; index != qp->sends.posted; index++)
        count += (av_qp_send_at(qp, index)->piece_flags & AV_PIECE_AWAITED) != 0;
    return count;
}

void av_explain_post_send(const struct av_qp *qp, const struct ibv_send_wr *wr, int error)
{
    if (!av_logs(AV_LOG_ERROR))
        return;
    const struct av_work_queue *sends = &qp->sends;
    struct av_reason why = {""};
    if (error == ENOMEM)
        av_reason_append(&why,
                         "the send queue is full: max_send_wr is %u, and %u requests hold their "
                         "slots until a completion is polled; %u of them are signalled",
                         sends->depth, sends->posted - sends->released, count_signalled(qp));
    else if (qp->state < IBV_QPS_RTS)
        av_reason_append(&why, "the QP is in %s, and takes sends only from RTS on",
                         av_state_name(qp->state));
    else if ((unsigned)wr->opcode > AV_WR_ATOMIC_WRITE || !(qp->opcodes >> wr->opcode & 1))
        av_reason_append(&why, "this type of QP doesn't have opcode %d", (int)wr->opcode);
    else if (wr->opcode == IBV_WR_BIND_MW)
        av_reason_append(&why, "it names no %s", wr->bind_mw.mw ? "region" : "window");
    else
        explain_content(qp, wr, &why);
    av_note_reason(error, "%s, %s wr_id %#" PRIx64 ": %s", av_qp_label(qp).text,
                   av_opcode_name(wr->opcode), (uint64_t)wr->wr_id, why.text);
}

void av_explain_post_receive(const struct av_qp *qp, const struct ibv_recv_wr *wr, int error)
{
    if (!av_logs(AV_LOG_ERROR))
        return;
    struct av_reason why = {""};
    if (error == ENOMEM)
        av_reason_append(&why,
                         "the receive queue is full: max_recv_wr is %u, and a receive holds its "
                         "slot until its completion is polled",
                         qp->receives.depth);
    else if (qp->attr.cap.max_recv_sge == 0)
        av_reason_append(&why, "the QP has no receive queue%s", qp->srq ? "; post to its SRQ" : "");
    else if (qp->state == IBV_QPS_RESET)
        av_reason_append(&why, "the QP is in RESET, and takes receives only from INIT on");
    else
        (void)explain_list(wr->sg_list, wr->num_sge, "max_recv_sge", qp->attr.cap.max_recv_sge,
                           &why);
    av_note_reason(error, "%s, wr_id %#" PRIx64 ": %s", av_qp_label(qp).text, (uint64_t)wr->wr_id,
                   why.text);
}

void av_explain_post_shared(struct av_srq *srq, const struct ibv_recv_wr *wr, int error)
{
    if (!av_logs(AV_LOG_ERROR))
        return;
    struct av_reason why = {""};
    struct ibv_srq_attr sizes;
    av_srq_query(srq, &sizes);
    if (!explain_list(wr->sg_list, wr->num_sge, "max_sge", sizes.max_sge, &why))
        av_reason_append(&why, "the SRQ is full: max_wr is %u", sizes.max_wr);
    av_note_reason(error, "wr_id %#" PRIx64 ": %s", (uint64_t)wr->wr_id, why.text);
}
