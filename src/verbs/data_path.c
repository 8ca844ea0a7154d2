#include "verbs/data_path.h"

#include "core/lane.h"
#include "core/qp.h"

AV_HOT int av_verbs_post_send(struct ibv_qp *qp, struct ibv_send_wr *wr,
                              struct ibv_send_wr **bad_wr)
{
    struct av_qp *ours = av_qp_of(qp);
    struct av_posts posts = {0};
    int error = 0;
    struct av_lane *lane = ours->lane;
    av_lock(&lane->lock);
    const bool was_idle = av_work_queue_is_idle(&ours->sends);
    for (; wr; wr = wr->next) {
        error = av_qp_post_send(ours, wr, !wr->next && av_lane_expects_lone_post(lane));
        if (error)
            break;
        const struct av_send_request *request = av_qp_send_at(ours, ours->sends.posted - 1);
        posts.bytes += request->length;
        const bool is_signalled = request->piece_flags & AV_PIECE_AWAITED;
        posts.ends_run = is_signalled && !ours->last_post_was_signalled;
        ours->last_post_was_signalled = is_signalled;
        posts.is_direct = ours->peer && av_direct_suits(ours->peer, request);
    }
    /* Only now, since a message may have left already. */
    if (!av_lane_is_amid_burst(lane))
        lane->endpoint.now = av_lane_clock(lane);
    av_qp_note_posts(ours, was_idle);
    if (ours->peer)
        posts.bytes_worth_a_flush = ours->peer->backend->bytes_worth_a_flush;
    av_lane_leave_after_post(lane, &posts);
    if (error && bad_wr)
        *bad_wr = wr;
    return -error;
}

AV_HOT int av_verbs_post_recv(struct ibv_qp *qp, struct ibv_recv_wr *wr,
                              struct ibv_recv_wr **bad_wr)
{
    struct av_qp *ours = av_qp_of(qp);
    int error = 0;
    av_lock(&ours->lane->lock);
    for (; wr; wr = wr->next) {
        error = av_qp_post_receive(ours, wr);
        if (error)
            break;
    }
    av_unlock(&ours->lane->lock);
    if (error && bad_wr)
        *bad_wr = wr;
    return -error;
}

AV_HOT int av_verbs_poll_cq(struct ibv_cq *cq, int room, struct ibv_wc *wc)
{
    return room < 0 ? -EINVAL : (int)av_cq_poll(av_cq_of(cq), (uint32_t)room, wc);
}

int av_verbs_req_notify_cq(struct ibv_cq *cq, int solicited_only)
{
    av_cq_arm(av_cq_of(cq), solicited_only ? AV_CQ_ARMED_FOR_SOLICITED : AV_CQ_ARMED_FOR_ANY);
    return 0;
}
