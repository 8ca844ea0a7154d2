#include "verbs/tracing.h"

#include "core/explain.h"

/* The list has not been checked yet. */
static uint64_t length_of(const struct ibv_sge *sges, int count)
{
    return av_sges_are_valid(sges, count, AV_MAX_SGE) ? av_sges_length(sges, count) : 0;
}

static void trace_send(const struct ibv_qp *qp, const struct ibv_send_wr *wr)
{
    const enum ibv_wr_opcode opcode = wr->opcode;
    struct av_reason more = {""};
    if (opcode != IBV_WR_BIND_MW && opcode != IBV_WR_LOCAL_INV)
        av_reason_append(&more, ", %" PRIu64 " bytes", length_of(wr->sg_list, wr->num_sge));
    if (qp->qp_type == IBV_QPT_UD)
        av_reason_append(&more, " to QP %#x", wr->wr.ud.remote_qpn);
    else if (opcode == IBV_WR_ATOMIC_CMP_AND_SWP || opcode == IBV_WR_ATOMIC_FETCH_AND_ADD)
        av_reason_append(&more, " at %#" PRIx64 " with rkey %#x", wr->wr.atomic.remote_addr,
                         wr->wr.atomic.rkey);
    else if (opcode == IBV_WR_RDMA_WRITE || opcode == IBV_WR_RDMA_WRITE_WITH_IMM ||
             opcode == IBV_WR_RDMA_READ || (int)opcode == AV_WR_ATOMIC_WRITE)
        av_reason_append(&more, " at %#" PRIx64 " with rkey %#x", wr->wr.rdma.remote_addr,
                         wr->wr.rdma.rkey);
    av_log(AV_LOG_DEBUG, "QP %#x: post %s wr_id %#" PRIx64 "%s%s%s", qp->qp_num,
           av_opcode_name(opcode), wr->wr_id, more.text,
           wr->send_flags & IBV_SEND_SIGNALED ? ", signalled" : "",
           wr->send_flags & IBV_SEND_INLINE ? ", inline" : "");
}

void av_trace_sends(const struct ibv_qp *qp, const struct ibv_send_wr *first)
{
    for (const struct ibv_send_wr *wr = first; wr; wr = wr->next)
        trace_send(qp, wr);
}

void av_trace_receives(const struct ibv_qp *qp, const struct ibv_recv_wr *first)
{
    struct av_reason queue = {"SRQ"};
    if (qp)
        av_fail(&queue, 0, "QP %#x", qp->qp_num);
    for (const struct ibv_recv_wr *wr = first; wr; wr = wr->next)
        av_log(AV_LOG_DEBUG, "%s: post receive wr_id %#" PRIx64 ", %" PRIu64 " bytes", queue.text,
               wr->wr_id, length_of(wr->sg_list, wr->num_sge));
}

void av_trace_completion(const struct ibv_wc *wc)
{
    av_log(AV_LOG_DEBUG, "QP %#x: polled %s wr_id %#" PRIx64 ", %s, %u bytes", wc->qp_num,
           wc->opcode & IBV_WC_RECV ? "receive" : "send", wc->wr_id, av_status_name(wc->status),
           wc->byte_len);
}
