/* Counting what is posted to a send queue. Unsignalled requests give no later chance. */
#include "backend_rdma/batch.h"
#include "core/work_queue.h"
#include "monitor/waiter.h"

void av_batch_add_datagram(struct av_batch *batch, const struct ibv_ah *ah, uint32_t qp_number,
                           uint64_t bytes)
{
    const struct av_real_ah *handle = av_record_find(&av_real_ahs, ah);
    struct av_run *last = batch->run_count > 0 ? &batch->runs[batch->run_count - 1] : NULL;
    if (last && last->handle == handle && last->qp_number == qp_number) {
        last->volume.messages++;
        last->volume.bytes += bytes;
    } else if (handle && batch->run_count < AV_MOST_RUNS) {
        if (!last)
            batch->source = handle->source;
        batch->runs[batch->run_count++] =
            (struct av_run){handle, handle->peer, qp_number, {1, bytes}};
    } else {
        av_batch_add(batch, AV_REQUEST_SEEN, bytes);
    }
}

static inline void add_volume(struct av_volume *to, const struct av_volume *volume)
{
    av_flow_add(&to->messages, volume->messages);
    av_flow_add(&to->bytes, volume->bytes);
}

AV_ASIDE static void count_runs(const struct av_batch *batch, struct av_real_qp *qp)
{
    const struct av_address none = {{0}};
    if (av_address_equal(&qp->port.gid, &none) && !av_address_equal(&batch->source, &none)) {
        qp->port.gid = batch->source;
        av_tally_set_port(&qp->tally, &qp->port);
    }
    for (const struct av_run *run = batch->runs; run < batch->runs + batch->run_count; run++)
        add_volume(&av_real_qp_flow_to(qp, run->port, run->qp_number)->counts.sent, &run->volume);
}

static inline void count_kinds(const struct av_volume *of_kind, struct av_flow_counts *counts)
{
    if (of_kind[AV_REQUEST_SEEN].messages)
        add_volume(&counts->sent, &of_kind[AV_REQUEST_SEEN]);
    if (of_kind[AV_REQUEST_UNSEEN].messages) {
        add_volume(&counts->sent, &of_kind[AV_REQUEST_UNSEEN]);
        add_volume(&counts->sent_unseen, &of_kind[AV_REQUEST_UNSEEN]);
    }
    if (of_kind[AV_REQUEST_READ].messages) {
        add_volume(&counts->received, &of_kind[AV_REQUEST_READ]);
        add_volume(&counts->received_unseen, &of_kind[AV_REQUEST_READ]);
    }
}

void av_batch_count(const struct av_batch *batch, struct av_real_qp *qp)
{
    av_lock(&qp->lock);
    if (qp->tally.flow) {
        if (!qp->has_carried)
            av_real_qp_note_first_message(qp);
        count_kinds(batch->of_kind, &qp->tally.flow->counts);
        if (batch->run_count > 0)
            count_runs(batch, qp);
    }
    av_unlock(&qp->lock);
}

static inline enum av_request_kind kind_of(enum ibv_wr_opcode opcode)
{
    switch ((int)opcode) {
    case IBV_WR_SEND:
    case IBV_WR_SEND_WITH_IMM:
    case IBV_WR_SEND_WITH_INV:
    case IBV_WR_TSO:
    case IBV_WR_RDMA_WRITE_WITH_IMM:
        return AV_REQUEST_SEEN;
    case IBV_WR_RDMA_WRITE:
    case IBV_WR_ATOMIC_CMP_AND_SWP:
    case IBV_WR_ATOMIC_FETCH_AND_ADD:
    case AV_WR_ATOMIC_WRITE:
        return AV_REQUEST_UNSEEN;
    case IBV_WR_RDMA_READ:
        return AV_REQUEST_READ;
    default:
        return AV_REQUEST_LOCAL;
    }
}

/* Sums the requests before `end`. Returns whether the list leads there. */
static inline bool sum_up(struct av_batch *batch, const struct av_real_qp *qp,
                          const struct ibv_send_wr *wr, const struct ibv_send_wr *end)
{
    av_batch_clear(batch);
    for (; wr && wr != end; wr = wr->next) {
        const enum av_request_kind kind = kind_of(wr->opcode);
        if (kind == AV_REQUEST_LOCAL)
            continue;
        const uint64_t bytes = av_real_length(qp, wr->sg_list, (size_t)wr->num_sge);
        if (qp->is_datagram)
            av_batch_add_datagram(batch, wr->wr.ud.ah, wr->wr.ud.remote_qpn, bytes);
        else
            av_batch_add(batch, kind, bytes);
    }
    return wr == end;
}

/* A program that is refused at once, as by a full queue, is still waiting. */
AV_ASIDE static void count_accepted(struct av_batch *batch, struct av_real_qp *qp,
                                    const struct ibv_send_wr *first, const struct ibv_send_wr *bad)
{
    const int saved_errno = errno;
    if (bad && bad != first && sum_up(batch, qp, first, bad)) {
        av_batch_count(batch, qp);
        av_waiter_note_post();
    }
    errno = saved_errno;
}

static void trace_request(struct av_real_qp *qp, const struct ibv_send_wr *wr)
{
    struct av_real_request request = {
        .kind = kind_of(wr->opcode),
        .is_signalled = wr->send_flags & IBV_SEND_SIGNALED,
        .is_atomic =
            wr->opcode == IBV_WR_ATOMIC_CMP_AND_SWP || wr->opcode == IBV_WR_ATOMIC_FETCH_AND_ADD,
    };
    if (request.kind == AV_REQUEST_LOCAL)
        return;
    request.bytes = av_real_length(qp, wr->sg_list, (size_t)wr->num_sge);
    request.number = qp->is_datagram ? wr->wr.ud.remote_qpn : wr->qp_type.xrc.remote_srqn;
    request.ah = qp->is_datagram ? wr->wr.ud.ah : NULL;
    av_real_trace_request(qp, &request);
}

/* No thread can use a request again before it is recorded: its poll waits for the lock. */
AV_ASIDE static int post_and_record(struct av_real_qp *record, struct ibv_qp *qp,
                                    struct ibv_send_wr *first, struct ibv_send_wr **bad)
{
    const av_time began = av_trace_now();
    const bool has_builder = record->builder != NULL;
    if (record->is_datagram)
        av_trace_begin_verbs();
    if (has_builder)
        av_lock(&record->posting);
    av_trace_lock_for_posts(began);
    const int error = record->post_send(qp, first, bad);
    const struct ibv_send_wr *refused = bad && error && *bad ? *bad : first;
    for (const struct ibv_send_wr *wr = first; wr && !(error && wr == refused); wr = wr->next)
        trace_request(record, wr);
    av_trace_unlock();
    if (has_builder)
        av_unlock(&record->posting);
    return error;
}

int av_real_post_send(struct ibv_qp *qp, struct ibv_send_wr *first, struct ibv_send_wr **bad)
{
    struct av_real_qp *record = av_own_sheet ? av_record_find(&av_real_qps, qp) : NULL;
    if (!record) {
        const int error =
            av_real_context_of(qp->context)->next.context.ops.post_send(qp, first, bad);
        if (!error)
            av_waiter_note_post();
        return error;
    }
    struct av_batch batch;
    (void)sum_up(&batch, record, first, NULL);
    const int error = av_trace_takes_verbs() ? post_and_record(record, qp, first, bad)
                                             : record->post_send(qp, first, bad);
    if (error) {
        count_accepted(&batch, record, first, bad ? *bad : NULL);
        return error;
    }
    av_batch_count(&batch, record);
    av_waiter_note_post();
    return 0;
}
