/* Posting lists of requests. */
#include "check/objects.h"
#include "check/report.h"
#include "check/requests.h"
#include "check/tables.h"

/* The device has taken the first `accepted` of the requests that we have records of. */
static void end_post(const char *call, struct av_queue *queue, size_t added, size_t accepted)
{
    av_enter(call);
    av_requests_posted(queue, added > accepted ? added - accepted : 0);
    pthread_mutex_unlock(&queue->posting);
    av_leave();
}

static bool names_stale_handle(const struct ibv_qp *qp, const struct ibv_send_wr *wr)
{
    for (; wr; wr = wr->next) {
        if (qp->qp_type == IBV_QPT_UD && av_is_stale(wr->wr.ud.ah))
            return true;
        if (wr->opcode == IBV_WR_BIND_MW &&
            (av_is_stale(wr->bind_mw.mw) || av_is_stale(wr->bind_mw.bind_info.mr)))
            return true;
    }
    return false;
}

/* False if a handle is stale. Otherwise a QP that has a record is left locked for posting. */
static bool begin_sends(const char *call, const struct ibv_qp *qp, const struct ibv_send_wr *wr,
                        struct av_qp_record **record, size_t *added)
{
    av_enter(call);
    const bool is_stale = names_stale_handle(qp, wr);
    *record = is_stale ? NULL : av_object_find(qp, AV_QP);
    av_leave();
    if (*record) {
        pthread_mutex_lock(&(*record)->sends.posting);
        struct av_trace *trace = av_enter_traced(call);
        for (; wr; wr = wr->next)
            *added += av_requests_add_send(*record, wr, trace);
        av_leave();
    }
    return !is_stale;
}

static int post_send(struct ibv_qp *qp, struct ibv_send_wr *wr, struct ibv_send_wr **bad_wr)
{
    const char *call = "ibv_post_send";
    const struct verbs_context *next = av_calls_for(call, qp->context, qp, NULL);
    struct av_qp_record *record = NULL;
    struct ibv_send_wr *refused = wr;
    size_t added = 0;
    const int error = next && begin_sends(call, qp, wr, &record, &added)
                          ? next->context.ops.post_send(qp, wr, &refused)
                          : EINVAL;
    size_t accepted = error ? 0 : added;
    for (; error && wr && wr != refused; wr = wr->next)
        accepted++;
    if (record)
        end_post(call, &record->sends, added, accepted);
    if (error && bad_wr)
        *bad_wr = refused;
    return error;
}

static int bind_mw(struct ibv_qp *qp, struct ibv_mw *mw, struct ibv_mw_bind *bind)
{
    const char *call = "ibv_bind_mw";
    const struct verbs_context *next = av_calls_for(call, qp->context, qp, NULL);
    const struct ibv_send_wr wr = {.wr_id = bind->wr_id,
                                   .opcode = IBV_WR_BIND_MW,
                                   .send_flags = bind->send_flags,
                                   .bind_mw = {.mw = mw, .bind_info = bind->bind_info}};
    struct av_qp_record *record = NULL;
    size_t added = 0;
    if (!next || !begin_sends(call, qp, &wr, &record, &added))
        return EINVAL;
    const int error = next->context.ops.bind_mw(qp, mw, bind);
    if (record)
        end_post(call, &record->sends, added, !error);
    return error;
}

/* NULL if we would not see its completions. */
static struct av_queue *receive_queue_of(const char *call, const void *handle)
{
    av_enter(call);
    struct av_qp_record *qp = av_object_find(handle, AV_QP);
    struct av_srq_record *srq = qp ? NULL : av_object_find(handle, AV_SRQ);
    av_leave();
    if (qp)
        return qp->receives.cq ? &qp->receives : NULL;
    return srq ? &srq->receives : NULL;
}

/* To whichever of `qp` and `srq` is not NULL. */
static int post_receives(const char *call, struct ibv_qp *qp, struct ibv_srq *srq,
                         struct ibv_recv_wr *wr, struct ibv_recv_wr **bad_wr)
{
    const void *handle = qp ? (void *)qp : (void *)srq;
    const struct verbs_context *next =
        av_calls_for(call, *(struct ibv_context *const *)handle, handle, NULL);
    struct av_queue *queue = next ? receive_queue_of(call, handle) : NULL;
    size_t added = 0;
    if (queue) {
        pthread_mutex_lock(&queue->posting);
        struct av_trace *trace = av_enter_traced(call);
        for (const struct ibv_recv_wr *each = wr; each; each = each->next)
            added += av_requests_add_receive(queue, each, trace);
        av_leave();
    }
    struct ibv_recv_wr *refused = wr;
    int error = EINVAL;
    if (next)
        error = qp ? next->context.ops.post_recv(qp, wr, &refused)
                   : next->context.ops.post_srq_recv(srq, wr, &refused);
    size_t accepted = error ? 0 : added;
    for (; error && wr && wr != refused; wr = wr->next)
        accepted++;
    if (queue)
        end_post(call, queue, added, accepted);
    if (error && bad_wr)
        *bad_wr = refused;
    return error;
}

static int post_recv(struct ibv_qp *qp, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad_wr)
{
    return post_receives("ibv_post_recv", qp, NULL, wr, bad_wr);
}

static int post_srq_recv(struct ibv_srq *srq, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad_wr)
{
    return post_receives("ibv_post_srq_recv", NULL, srq, wr, bad_wr);
}

void av_wrap_post_calls(struct ibv_context *context, struct verbs_context *next)
{
    AV_WRAP_OP(post_send);
    AV_WRAP_OP(post_recv);
    AV_WRAP_OP(post_srq_recv);
    AV_WRAP_OP(bind_mw);
}
