#include "core/srq.h"

#include "core/explain.h"
#include "core/limits.h"
#include "core/numbers.h"
#include "core/system.h"
#include "core/xrc.h"

#include <stdlib.h>

static void unlock_in_child(struct av_fork_hook *hook)
{
    av_lock_reset(&AV_CONTAINER(hook, struct av_srq, fork_hook)->lock);
}

static int open_queue(const struct av_srq *srq, uint32_t depth, struct av_work_queue *queue)
{
    if (av_check_range("max_wr", depth, 1, AV_MAX_QUEUE_DEPTH))
        return -EINVAL;
    return av_work_queue_open(queue, srq->owner, AV_RING_OF_SRQ, depth,
                              av_receive_stride(srq->max_sge));
}

static int install(struct av_srq *srq, struct av_context *context)
{
    av_process_lock();
    const bool fits = context->srq_count < AV_MAX_SRQ;
    if (fits) {
        srq->verbs.handle = context->srq_count++;
        srq->owner->users++;
        av_list_append(&context->srqs, &srq->in_context);
        av_fork_hook_add(&srq->fork_hook);
    }
    av_process_unlock();
    return fits ? 0
                : AV_BECAUSE(ENOMEM, "the context has %d SRQs, the most that it can", AV_MAX_SRQ);
}

static void free_srq(struct av_srq *srq)
{
    av_work_queue_close(&srq->queue);
    free(srq);
}

int av_srq_create(struct av_pd *pd, struct ibv_srq_attr *sizes, void *user, struct av_srq **created)
{
    if (av_check_range("max_sge", sizes->max_sge, 0, AV_MAX_SGE))
        return -EINVAL;
    struct av_srq *srq = malloc(sizeof *srq);
    if (!srq)
        return -ENOMEM;
    *srq = (struct av_srq){
        .verbs = {.context = pd->verbs.context, .srq_context = user, .pd = &pd->verbs},
        .owner = pd,
        .max_sge = AV_MAX(sizes->max_sge, 1),
        .fork_hook.in_child = unlock_in_child,
    };
    av_list_init(&srq->in_context);
    av_event_init(&srq->limit_event, &srq->verbs, IBV_EVENT_SRQ_LIMIT_REACHED);
    int error = open_queue(srq, sizes->max_wr, &srq->queue);
    if (!error)
        error = install(srq, av_context_of(pd->verbs.context));
    if (error) {
        free_srq(srq);
        return error;
    }
    sizes->max_sge = srq->max_sge;
    *created = srq;
    return 0;
}

int av_srq_destroy(struct av_srq *srq)
{
    struct av_context *context = av_context_of(srq->verbs.context);
    if (srq->anchor)
        av_xrc_withdraw_srq(srq);
    av_process_lock();
    const bool busy = srq->users > 0;
    av_process_unlock();
    if (busy) {
        av_explain_busy_srq(srq);
        return -EBUSY;
    }

    av_event_retire(&context->async_events, &srq->limit_event, !context->closing);
    av_process_lock();
    context->srq_count--;
    srq->owner->users--;
    av_list_remove(&srq->in_context);
    av_fork_hook_remove(&srq->fork_hook);
    av_process_unlock();
    free_srq(srq);
    return 0;
}

static uint32_t waiting(const struct av_srq *srq)
{
    return srq->queue.posted - srq->queue.completed;
}

static void move_oldest(struct av_work_queue *from, struct av_work_queue *to)
{
    memcpy(av_work_queue_at(to, to->posted++), av_work_queue_at(from, from->completed++),
           from->stride);
    atomic_store_explicit(&from->released, from->completed, memory_order_relaxed);
}

/* Leaves the ring that is no longer used in `spare`. */
static int apply(struct av_srq *srq, const struct ibv_srq_attr *attr, unsigned mask,
                 struct av_work_queue *spare)
{
    const uint32_t depth = mask & IBV_SRQ_MAX_WR ? attr->max_wr : srq->queue.depth;
    const uint32_t limit = mask & IBV_SRQ_LIMIT ? attr->srq_limit : srq->limit;
    if (depth < waiting(srq))
        return AV_BECAUSE(EINVAL, "max_wr is %u, and the SRQ holds %u receives", depth,
                          waiting(srq));
    if (limit > depth)
        return AV_BECAUSE(EINVAL, "srq_limit is %u, and max_wr only %u", limit, depth);
    srq->limit = limit;
    if (mask & IBV_SRQ_MAX_WR) {
        struct av_work_queue old = srq->queue;
        srq->queue = *spare;
        while (!av_work_queue_is_idle(&old))
            move_oldest(&old, &srq->queue);
        *spare = old;
    }
    return 0;
}

int av_srq_modify(struct av_srq *srq, const struct ibv_srq_attr *attr, unsigned mask)
{
    if (mask & ~(unsigned)(IBV_SRQ_MAX_WR | IBV_SRQ_LIMIT))
        return AV_BECAUSE(
            EINVAL, "the mask is %#x, and may have only IBV_SRQ_MAX_WR and IBV_SRQ_LIMIT", mask);
    struct av_work_queue spare = {0};
    int error = mask & IBV_SRQ_MAX_WR ? open_queue(srq, attr->max_wr, &spare) : 0;
    if (!error) {
        av_lock(&srq->lock);
        error = apply(srq, attr, mask, &spare);
        av_unlock(&srq->lock);
    }
    av_work_queue_close(&spare);
    return error;
}

void av_srq_query(struct av_srq *srq, struct ibv_srq_attr *attr)
{
    av_lock(&srq->lock);
    *attr = (struct ibv_srq_attr){
        .max_wr = srq->queue.depth, .max_sge = srq->max_sge, .srq_limit = srq->limit};
    av_unlock(&srq->lock);
}

int av_srq_post(struct av_srq *srq, struct ibv_recv_wr **wr)
{
    int error = 0;
    av_lock(&srq->lock);
    for (; *wr; *wr = (*wr)->next) {
        error = av_work_queue_post_receive(&srq->queue, *wr, srq->max_sge);
        if (error)
            break;
    }
    av_unlock(&srq->lock);
    return error;
}

AV_ASIDE bool av_srq_take(struct av_srq *srq, struct av_work_queue *to)
{
    av_lock(&srq->lock);
    const bool has_one = waiting(srq) > 0;
    if (has_one)
        move_oldest(&srq->queue, to);
    const bool runs_low = has_one && waiting(srq) < srq->limit;
    if (runs_low)
        srq->limit = 0;
    av_unlock(&srq->lock);
    if (runs_low)
        av_event_raise(&av_context_of(srq->verbs.context)->async_events, &srq->limit_event);
    return has_one;
}
