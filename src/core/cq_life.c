/* Making, resizing and destroying completion queues and their channels. */
#include "core/cq.h"
#include "core/explain.h"
#include "core/limits.h"
#include "core/numbers.h"

#include <errno.h>
#include <stdlib.h>

int av_channel_create(struct av_context *context, struct av_channel **created)
{
    struct av_channel *channel = calloc(1, sizeof *channel);
    if (!channel)
        return -ENOMEM;
    const int error = av_event_queue_open(&channel->events);
    if (error) {
        free(channel);
        return error;
    }
    channel->verbs.context = &context->verbs.context;
    channel->verbs.fd = channel->events.fd;
    av_list_init(&channel->in_context);
    av_process_lock();
    av_list_append(&context->channels, &channel->in_context);
    av_process_unlock();
    *created = channel;
    return 0;
}

int av_channel_destroy(struct av_channel *channel)
{
    av_process_lock();
    const int users = channel->verbs.refcnt;
    if (users <= 0)
        av_list_remove(&channel->in_context);
    av_process_unlock();
    if (users > 0)
        return AV_BECAUSE(EBUSY, "the channel is still used by %d CQs", users);
    av_event_queue_close(&channel->events);
    free(channel);
    return 0;
}

/* The threads that held these locks do not exist in the child, and the entries are the parent's. */
static void empty_in_child(struct av_fork_hook *hook)
{
    struct av_cq *cq = AV_CONTAINER(hook, struct av_cq, fork_hook);
    av_lock_reset(&cq->lock);
    av_lock_reset(&cq->lanes_lock);
    av_lock_reset(&cq->cursor.lock);
    cq->count = 0;
}

static void free_cq(struct av_cq *cq)
{
    free(cq->lanes);
    av_ring_free(&cq->ring.memory);
    free(cq);
}

static struct av_cq_ring make_ring(const struct av_cq_options *options, uint32_t entries)
{
    /* Adapters round up like this, and programs have come to lean on the slack. */
    const uint32_t rounded = av_power_of_two_from(entries + 1);
    const uint32_t slots = AV_MIN(rounded, AV_MAX_CQ_ENTRIES);
    const size_t stride =
        sizeof(struct av_completion) + (options->has_stamps ? sizeof(av_time) : 0);
    struct av_cq_ring ring = {
        .mask = slots - 1,
        .capacity = AV_MIN(rounded - 1, AV_MAX_CQ_ENTRIES),
        .memory = av_ring_allocate(options->parent, slots * stride, AV_RING_OF_CQ),
    };
    ring.entries = ring.memory.bytes;
    if (ring.entries && options->has_stamps)
        ring.stamps = (void *)&ring.entries[slots];
    return ring;
}

int av_cq_create(struct av_context *context, const struct av_cq_options *options,
                 struct av_cq **created)
{
    struct av_channel *channel = options->channel;
    struct av_cq *cq = calloc(1, sizeof *cq);
    if (!cq)
        return -ENOMEM;
    cq->options = *options;
    cq->fork_hook.in_child = empty_in_child;
    cq->ring = make_ring(options, options->entries);
    cq->verbs = (struct ibv_cq){
        .context = &context->verbs.context,
        .channel = channel ? &channel->verbs : NULL,
        .cq_context = options->user,
        .cqe = (int)cq->ring.capacity,
    };
    av_list_init(&cq->in_context);
    av_event_init(&cq->completion_event, &cq->verbs, 0);
    av_event_init(&cq->error_event, &cq->verbs, IBV_EVENT_CQ_ERR);

    av_process_lock();
    const bool fits = cq->ring.entries && context->cq_count < AV_MAX_CQ;
    if (fits) {
        cq->verbs.handle = context->cq_count++;
        av_list_append(&context->cqs, &cq->in_context);
        av_fork_hook_add(&cq->fork_hook);
        if (channel)
            channel->verbs.refcnt++;
        if (options->parent)
            options->parent->users++;
    }
    av_process_unlock();
    if (!fits) {
        const bool has_ring = cq->ring.entries;
        free_cq(cq);
        return has_ring
                   ? AV_BECAUSE(ENOMEM, "the context has %d CQs, the most that it can", AV_MAX_CQ)
                   : -ENOMEM;
    }
    *created = cq;
    return 0;
}

int av_cq_resize(struct av_cq *cq, uint32_t entries)
{
    struct av_cq_ring spare = make_ring(&cq->options, entries);
    if (!spare.entries)
        return -ENOMEM;
    av_lock(&cq->lock);
    const uint32_t count = cq->count;
    if (count <= entries) {
        const struct av_cq_ring old = cq->ring;
        for (uint32_t i = 0; i < count; i++)
            av_cq_ring_copy(&spare, i, &old, cq->oldest + i);
        cq->ring = spare;
        cq->oldest = 0;
        cq->verbs.cqe = (int)spare.capacity;
        spare = old;
    }
    av_unlock(&cq->lock);
    av_ring_free(&spare.memory);
    return count <= entries
               ? 0
               : AV_BECAUSE(EINVAL, "cqe is %u, and the CQ holds %u completions", entries, count);
}

int av_cq_destroy(struct av_cq *cq)
{
    struct av_context *context = av_context_of(cq->verbs.context);
    av_process_lock();
    const bool busy = cq->lane_count > 0;
    av_process_unlock();
    if (busy) {
        av_explain_busy_cq(cq);
        return -EBUSY;
    }

    av_event_retire(&context->async_events, &cq->error_event, !context->closing);
    if (cq->options.channel)
        av_event_retire(&cq->options.channel->events, &cq->completion_event, !context->closing);
    av_process_lock();
    context->cq_count--;
    av_list_remove(&cq->in_context);
    av_fork_hook_remove(&cq->fork_hook);
    if (cq->options.channel)
        cq->options.channel->verbs.refcnt--;
    if (cq->options.parent)
        cq->options.parent->users--;
    av_process_unlock();
    free_cq(cq);
    return 0;
}

static struct av_cq_lane *find_lane(const struct av_cq *cq, const struct av_lane *lane)
{
    for (uint32_t i = 0; i < cq->lane_count; i++)
        if (cq->lanes[i].lane == lane)
            return &cq->lanes[i];
    return NULL;
}

int av_cq_attach(struct av_cq *cq, struct av_lane *lane)
{
    av_lock(&cq->lanes_lock);
    struct av_cq_lane *entry = find_lane(cq, lane);
    if (!entry) {
        struct av_cq_lane *lanes = realloc(cq->lanes, (cq->lane_count + 1) * sizeof *lanes);
        if (lanes) {
            cq->lanes = lanes;
            entry = &lanes[cq->lane_count++];
            *entry = (struct av_cq_lane){.lane = lane};
        }
    }
    if (entry)
        entry->queues++;
    av_unlock(&cq->lanes_lock);
    return entry ? 0 : -ENOMEM;
}

void av_cq_detach(struct av_cq *cq, struct av_lane *lane)
{
    av_lock(&cq->lanes_lock);
    struct av_cq_lane *entry = find_lane(cq, lane);
    if (entry && --entry->queues == 0)
        *entry = cq->lanes[--cq->lane_count];
    av_unlock(&cq->lanes_lock);
}
