#include "check/requests.h"

#include "check/numbers.h"
#include "check/objects.h"
#include "check/pieces.h"
#include "check/regions.h"
#include "check/report.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    /* Beyond its depth, for requests whose completions wait in a CQ or are taken behind our back.
     */
    SPARE_REQUESTS = 65536,
    GRH_BYTES = sizeof(struct ibv_grh),
};

static void make_posting_lock(struct av_queue *queue)
{
    queue->posting = (pthread_mutex_t)PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
}

void av_queue_begin(struct av_queue *queue, struct av_object *owner)
{
    queue->owner = owner;
    queue->by_id = owner->kind == AV_SRQ && queue->cq ? &queue->cq->xrc_receives : &queue->own_ids;
    av_list_init(&queue->requests);
    make_posting_lock(queue);
}

/* NOLINTBEGIN(clang-analyzer-unix.Malloc): it misses that `drop` takes a request off its list */

/* NULL at the queue's ends. */
static struct av_request *request_in(const struct av_queue *queue, struct av_list *node)
{
    return node == &queue->requests ? NULL : AV_CONTAINER(node, struct av_request, in_queue);
}

static struct av_request *oldest(const struct av_queue *queue)
{
    return request_in(queue, queue->requests.next);
}

static struct av_request *newest(const struct av_queue *queue)
{
    return request_in(queue, queue->requests.previous);
}

static void drop(struct av_request *request)
{
    struct av_queue *queue = request->queue;
    av_pieces_drop(request);
    av_list_remove(&request->in_queue);
    av_ranges_remove(queue->by_id, &request->by_id);
    queue->count--;
    if (queue->cq)
        queue->cq->owed -= request->is_signalled;
    free(request);
}

static void drop_queue(struct av_queue *queue)
{
    while (oldest(queue))
        drop(oldest(queue));
    queue->has_failed = false;
}

/* The device refuses an entry count that is wrong, so such a list is not read. */
static size_t usable_count(const struct av_queue *queue, const struct ibv_sge *sges, int count)
{
    return sges && (uint32_t)count <= queue->most_sges ? (size_t)count : 0;
}

static struct av_request *add(struct av_queue *queue, const struct av_request *model, uint64_t id,
                              size_t pieces)
{
    if (queue->count >= (uint64_t)queue->depth + SPARE_REQUESTS)
        drop(oldest(queue));
    struct av_request *request = malloc(sizeof *request + pieces * sizeof(struct av_piece));
    if (!request) {
        av_report_no_memory();
        return NULL;
    }
    *request = *model;
    request->queue = queue;
    if (!request->is_signalled)
        request->unsignalled_run = 1 + (queue->count > 0 ? newest(queue)->unsignalled_run : 0);
    av_list_init(&request->in_queue);
    av_list_append(&queue->requests, &request->in_queue);
    av_ranges_add(queue->by_id, &request->by_id, id, id);
    queue->count++;
    if (queue->cq)
        queue->cq->owed += request->is_signalled;
    return request;
}

/* Returns whether its scatter list names registered memory. */
static bool describe(const struct av_qp_record *qp, const struct ibv_send_wr *wr,
                     struct av_request *request)
{
    switch (wr->opcode) {
    case IBV_WR_SEND:
    case IBV_WR_SEND_WITH_IMM:
    case IBV_WR_SEND_WITH_INV:
    case IBV_WR_TSO:
        request->name = "SEND";
        return !(wr->send_flags & IBV_SEND_INLINE);
    case IBV_WR_RDMA_WRITE:
    case IBV_WR_RDMA_WRITE_WITH_IMM:
        request->name = "WRITE";
        av_region_check_rkey(qp, wr->wr.rdma.rkey, wr->wr.rdma.remote_addr);
        return !(wr->send_flags & IBV_SEND_INLINE);
    case IBV_WR_RDMA_READ:
        request->name = "READ";
        request->use = AV_ANSWER_BUFFER;
        av_region_check_rkey(qp, wr->wr.rdma.rkey, wr->wr.rdma.remote_addr);
        return true;
    case IBV_WR_ATOMIC_CMP_AND_SWP:
    case IBV_WR_ATOMIC_FETCH_AND_ADD:
        request->name = "atomic";
        request->use = AV_ANSWER_BUFFER;
        av_region_check_rkey(qp, wr->wr.atomic.rkey, wr->wr.atomic.remote_addr);
        return true;
    default:
        request->name = "request";
        return false;
    }
}

size_t av_requests_add_send(struct av_qp_record *qp, const struct ibv_send_wr *wr,
                            struct av_trace *trace)
{
    if (qp->has_unknown_sends)
        return 0;
    struct av_request model = {
        .posted = trace,
        .use = AV_SOURCE,
        .is_signalled = qp->signals_all || (wr->send_flags & IBV_SEND_SIGNALED),
    };
    qp->has_signalled |= model.is_signalled;
    const size_t count =
        describe(qp, wr, &model) ? usable_count(&qp->sends, wr->sg_list, wr->num_sge) : 0;
    struct av_request *request = add(&qp->sends, &model, wr->wr_id, count);
    if (request && count > 0)
        av_pieces_take(request, wr->sg_list, count, 0);
    return request != NULL;
}

/* Programs that have no use for a datagram's header let all receives share the room for it. */
static bool starts_with_header(const struct av_queue *queue, const struct ibv_recv_wr *wr)
{
    if (queue->owner->kind == AV_QP)
        return ((const struct av_qp_record *)queue->owner)->type == IBV_QPT_UD;
    return wr->num_sge > 1 && wr->sg_list[0].length == GRH_BYTES;
}

size_t av_requests_add_receive(struct av_queue *queue, const struct ibv_recv_wr *wr,
                               struct av_trace *trace)
{
    const struct av_request model = {
        .posted = trace, .name = "receive", .use = AV_RECEIVE_BUFFER, .is_signalled = true};
    const size_t count = usable_count(queue, wr->sg_list, wr->num_sge);
    struct av_request *request = add(queue, &model, wr->wr_id, count);
    if (request && count > 0)
        av_pieces_take(request, wr->sg_list, count, starts_with_header(queue, wr) ? GRH_BYTES : 0);
    return request != NULL;
}

void av_requests_posted(struct av_queue *queue, size_t refused)
{
    for (; refused > 0 && newest(queue); refused--)
        drop(newest(queue));
    const struct av_request *last = newest(queue);
    if (!last || queue->has_failed)
        return;
    if (!last->is_signalled && last->unsignalled_run >= queue->depth)
        av_report(AV_UNSIGNALLED, AV_AFTER("created", queue->owner->created),
                  "all %u places in the send queue of %s hold unsignalled requests, so no "
                  "completion will free one",
                  queue->depth, av_name_of(queue->owner).text);
    const struct av_cq_record *cq = queue->cq;
    if (cq && cq->entries > 0 && cq->owed > cq->entries)
        av_report(AV_SMALL_CQ, AV_BLAMING("created", cq->object.created),
                  "%s has %" PRIu64 " entries, but its queues now owe it %" PRIu64 " completions",
                  av_name_of(&cq->object).text, cq->entries, cq->owed);
}

static bool is_signalled(const struct av_range *range, const void *unused)
{
    (void)unused;
    return AV_RECORD(range, av_request, by_id)->is_signalled;
}

/* Only a failure completes an unsignalled request. */
static struct av_request *completed_by(const struct av_ranges *by_id, const struct ibv_wc *wc)
{
    struct av_range *found = av_ranges_find(
        by_id, wc->wr_id, wc->wr_id, wc->status == IBV_WC_SUCCESS ? is_signalled : NULL, NULL);
    return found ? AV_RECORD(found, av_request, by_id) : NULL;
}

static struct av_request *receive_of(const struct av_cq_record *cq, const struct av_qp_record *qp,
                                     const struct ibv_wc *wc)
{
    if (!qp || qp->receives.cq != cq)
        return completed_by(&cq->xrc_receives, wc);
    return completed_by(qp->srq ? qp->srq->receives.by_id : qp->receives.by_id, wc);
}

/* A message may be the answer that tells the program that its own have arrived. */
static void take_as_answer(struct av_queue *sends)
{
    for (struct av_request *request = newest(sends); request && !request->is_answered;
         request = request_in(sends, request->in_queue.previous)) {
        request->is_answered = true;
        if (request->use == AV_SOURCE)
            av_pieces_finish(request);
    }
}

static void finish(struct av_request *request, const struct ibv_wc *wc)
{
    if (wc->status == IBV_WC_SUCCESS || request->use != AV_SOURCE)
        av_pieces_finish(request);
    drop(request);
}

static void fail_queue(struct av_queue *queue)
{
    if (queue->has_failed)
        return;
    queue->has_failed = true;
    AV_LIST_EACH (node, &queue->requests)
        av_pieces_drop(request_in(queue, node));
}

void av_requests_fail(struct av_qp_record *qp)
{
    fail_queue(&qp->sends);
    fail_queue(&qp->receives);
}

void av_requests_complete(struct av_cq_record *cq, const struct ibv_wc *wc)
{
    struct av_qp_record *qp = av_object_numbered(AV_QP, cq->object.context->device, wc->qp_num);
    const bool has_failed = wc->status != IBV_WC_SUCCESS;
    /* A failure's opcode means nothing. */
    const bool may_be_send =
        qp && qp->sends.cq == cq && (has_failed || !(wc->opcode & IBV_WC_RECV));
    struct av_request *send = may_be_send ? completed_by(qp->sends.by_id, wc) : NULL;
    if (qp && has_failed && (send || qp->type == IBV_QPT_RC || wc->status == IBV_WC_WR_FLUSH_ERR))
        av_requests_fail(qp);

    if (send) {
        while (oldest(&qp->sends) != send)
            finish(oldest(&qp->sends), wc);
        finish(send, wc);
    } else if (has_failed || (wc->opcode & IBV_WC_RECV)) {
        struct av_request *receive = receive_of(cq, qp, wc);
        if (receive)
            finish(receive, wc);
        if (qp)
            take_as_answer(&qp->sends);
    }
}

/* NOLINTEND(clang-analyzer-unix.Malloc) */

static void for_each_queue(struct av_object *object, void (*action)(struct av_queue *))
{
    if (object->kind == AV_SRQ)
        action(&((struct av_srq_record *)object)->receives);
    if (object->kind == AV_QP) {
        action(&((struct av_qp_record *)object)->sends);
        action(&((struct av_qp_record *)object)->receives);
    }
}

void av_requests_drop_all(struct av_object *object)
{
    for_each_queue(object, drop_queue);
}

void av_requests_inherit(struct av_object *object)
{
    for_each_queue(object, drop_queue);
    for_each_queue(object, make_posting_lock);
}
