#include "verbs/data_path.h"

#include "core/explain.h"
#include "core/lane.h"
#include "core/qp_tally.h"
#include "inject/inject.h"
#include "monitor/waiter.h"
#include "verbs/operations.h"
#include "verbs/tracing.h"

/* Takes over the lane's lock. Leaves the request that it refuses in `*list`, and notes why.
 * If it `records`, it takes over the recorder's lock too. */
static inline int post_and_leave(struct av_qp *ours, struct ibv_send_wr **list, bool records)
{
    struct av_posts posts = {0};
    int error = 0;
    struct av_lane *lane = ours->lane;
    struct ibv_send_wr *wr = *list;
    const bool was_idle = av_work_queue_is_idle(&ours->sends);
    for (; wr; wr = wr->next) {
        error = av_qp_post_send(ours, wr, !wr->next && av_lane_expects_lone_post(lane));
        if (error) {
            av_explain_post_send(ours, wr, -error);
            break;
        }
        const struct av_send_request *request = av_qp_send_at(ours, ours->sends.posted - 1);
        if (records)
            av_qp_trace_request(ours, request);
        posts.bytes += request->length;
        const bool is_signalled = request->piece_flags & AV_PIECE_AWAITED;
        posts.ends_run = is_signalled && !ours->last_post_was_signalled;
        ours->last_post_was_signalled = is_signalled;
        posts.is_direct = ours->peer && av_direct_suits(ours->peer, request);
    }
    if (records)
        av_trace_unlock();
    /* Only now, since a message may have left already. */
    if (!av_lane_is_amid_burst(lane))
        lane->endpoint.now = av_lane_clock(lane);
    av_qp_note_posts(ours, was_idle);
    if (ours->peer)
        posts.bytes_worth_a_flush = ours->peer->backend->bytes_worth_a_flush;
    av_lane_leave_after_post(lane, &posts);
    av_waiter_note_post();
    *list = wr;
    return error;
}

AV_COLD static int refuse_batch(const struct av_qp *qp, const struct ibv_send_wr *wr, int error)
{
    av_explain_post_send(qp, wr, error);
    av_log_refusal("ibv_wr_complete", error);
    return -error;
}

static int check_all(struct av_qp *qp, const struct ibv_send_wr *first)
{
    uint32_t count = 0;
    for (const struct ibv_send_wr *wr = first; wr; wr = wr->next, count++) {
        if (!av_qp_accepts(qp, wr))
            return refuse_batch(qp, wr, EINVAL);
    }
    if (qp->sends.posted - qp->sends.released + count <= qp->sends.depth)
        return 0;
    return refuse_batch(qp, first, ENOMEM);
}

/* For --trace. A batch is taken whole or not at all. */
AV_HOT AV_ASIDE static int post_and_record(struct av_qp *qp, struct ibv_send_wr **list,
                                           bool is_batch)
{
    const av_time began = av_trace_now();
    av_lock(&qp->lane->lock);
    const int error = is_batch ? check_all(qp, *list) : 0;
    if (error) {
        av_unlock(&qp->lane->lock);
        return error;
    }
    if (!qp->is_traced && qp->service == AV_SERVICE_UD && qp->state == IBV_QPS_RTS)
        av_qp_trace_datagrams(qp);
    av_trace_lock_for_posts(began);
    return post_and_leave(qp, list, true);
}

__attribute__((always_inline)) static inline int
post_as(const char *call, struct ibv_qp *qp, struct ibv_send_wr *wr, struct ibv_send_wr **bad_wr)
{
    int error;
    if (av_inject_refuses(AV_CALL_POST_SEND)) {
        error = -errno;
    } else {
        if (av_trace_takes_verbs()) {
            struct ibv_send_wr *rest = wr; /* so that `wr` can stay in a register */
            error = post_and_record(av_qp_of(qp), &rest, false);
            wr = rest;
        } else {
            av_lock(&av_qp_of(qp)->lane->lock);
            error = post_and_leave(av_qp_of(qp), &wr, false);
        }
        if (error)
            av_log_refusal(call, -error);
    }
    if (error && bad_wr)
        *bad_wr = wr;
    return -error;
}

AV_HOT static int post_send(struct ibv_qp *qp, struct ibv_send_wr *wr, struct ibv_send_wr **bad_wr)
{
    return post_as("ibv_post_send", qp, wr, bad_wr);
}

AV_HOT int av_verbs_post_all(struct av_qp *qp, struct ibv_send_wr *first)
{
    if (av_inject_refuses(AV_CALL_POST_SEND))
        return -errno;
    if (av_trace_takes_verbs())
        return post_and_record(qp, &first, true);
    av_lock(&qp->lane->lock);
    const int error = check_all(qp, first);
    if (!error)
        return post_and_leave(qp, &first, false);
    av_unlock(&qp->lane->lock);
    return error;
}

AV_HOT static int post_recv(struct ibv_qp *qp, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad_wr)
{
    struct av_qp *ours = av_qp_of(qp);
    int error = av_inject_refuses(AV_CALL_POST_RECV) ? -errno : 0;
    av_lock(&ours->lane->lock);
    for (; wr && !error; wr = wr->next) {
        error = av_qp_post_receive(ours, wr);
        if (error) {
            av_explain_post_receive(ours, wr, -error);
            av_log_refusal("ibv_post_recv", -error);
            break;
        }
    }
    if (ours->state == IBV_QPS_ERR) /* they were flushed */
        av_lane_wake_dozers(ours->lane);
    av_unlock(&ours->lane->lock);
    if (error && bad_wr)
        *bad_wr = wr;
    return -error;
}

AV_HOT static int poll_cq(struct ibv_cq *cq, int room, struct ibv_wc *wc)
{
    if (av_inject_refuses(AV_CALL_POLL_CQ))
        return -errno;
    if (room < 0) {
        av_note_range("num_entries", room, 0, INT_MAX);
        av_log_refusal(__func__, EINVAL);
        return -EINVAL;
    }
    return (int)av_cq_poll(av_cq_of(cq), (uint32_t)room, wc, NULL);
}

static int req_notify_cq(struct ibv_cq *cq, int solicited_only)
{
    if (av_inject_refuses(AV_CALL_REQ_NOTIFY_CQ))
        return errno;
    av_cq_arm(av_cq_of(cq), solicited_only ? AV_CQ_ARMED_FOR_SOLICITED : AV_CQ_ARMED_FOR_ANY);
    return 0;
}

static int bind_mw(struct ibv_qp *qp, struct ibv_mw *mw, struct ibv_mw_bind *mw_bind)
{
    struct ibv_send_wr wr = {
        .wr_id = mw_bind->wr_id,
        .opcode = IBV_WR_BIND_MW,
        .send_flags = mw_bind->send_flags,
        .bind_mw = {.mw = mw, .rkey = ibv_inc_rkey(mw->rkey), .bind_info = mw_bind->bind_info},
    };
    if (av_logs(AV_LOG_DEBUG))
        av_trace_sends(qp, &wr);
    const int error = post_as("ibv_bind_mw", qp, &wr, NULL);
    if (!error)
        mw->rkey = wr.bind_mw.rkey;
    return error;
}

static int post_send_traced(struct ibv_qp *qp, struct ibv_send_wr *wr, struct ibv_send_wr **bad_wr)
{
    av_trace_sends(qp, wr);
    return post_send(qp, wr, bad_wr);
}

static int post_recv_traced(struct ibv_qp *qp, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad_wr)
{
    av_trace_receives(qp, wr);
    return post_recv(qp, wr, bad_wr);
}

static int poll_cq_traced(struct ibv_cq *cq, int room, struct ibv_wc *wc)
{
    const int count = poll_cq(cq, room, wc);
    for (int i = 0; i < count; i++)
        av_trace_completion(&wc[i]);
    return count;
}

void av_offer_data_path(struct verbs_context *context)
{
    struct ibv_context_ops *ops = &context->context.ops;
    const bool traces = av_logs(AV_LOG_DEBUG);
    ops->post_send = traces ? post_send_traced : post_send;
    ops->post_recv = traces ? post_recv_traced : post_recv;
    ops->poll_cq = traces ? poll_cq_traced : poll_cq;
    ops->req_notify_cq = req_notify_cq;
    ops->bind_mw = bind_mw;
}
