#include "core/cq.h"

#include "core/lane.h"
#include "core/limits.h"
#include "core/numbers.h"

#include <stdlib.h>

/* A poll stays short however many lanes feed the CQ. */
enum {
    LANES_PER_POLL = 4
};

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
    const bool busy = channel->verbs.refcnt > 0;
    if (!busy)
        av_list_remove(&channel->in_context);
    av_process_unlock();
    if (busy)
        return -EBUSY;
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
    cq->count = 0;
}

static void free_cq(struct av_cq *cq)
{
    free(cq->lanes);
    free(cq->entries);
    free(cq);
}

int av_cq_create(struct av_context *context, uint32_t entries, struct av_channel *channel,
                 void *user, struct av_cq **created)
{
    struct av_cq *cq = malloc(sizeof *cq);
    if (!cq)
        return -ENOMEM;
    /* Adapters round up like this, and programs have come to lean on the slack. */
    const uint32_t slots = av_power_of_two_from(entries + 1);
    *cq = (struct av_cq){
        .verbs = {.context = &context->verbs.context,
                  .channel = channel ? &channel->verbs : NULL,
                  .cq_context = user,
                  .cqe = (int)AV_MIN(slots - 1, AV_MAX_CQ_ENTRIES)},
        .channel = channel,
        .fork_hook.in_child = empty_in_child,
        .entries = calloc(AV_MIN(slots, AV_MAX_CQ_ENTRIES), sizeof *cq->entries),
        .mask = AV_MIN(slots, AV_MAX_CQ_ENTRIES) - 1,
        .capacity = AV_MIN(slots - 1, AV_MAX_CQ_ENTRIES),
    };
    av_list_init(&cq->in_context);
    av_event_init(&cq->completion_event, &cq->verbs, 0);
    av_event_init(&cq->error_event, &cq->verbs, IBV_EVENT_CQ_ERR);

    av_process_lock();
    const bool fits = cq->entries && context->cq_count < AV_MAX_CQ;
    if (fits) {
        cq->verbs.handle = context->cq_count++;
        av_list_append(&context->cqs, &cq->in_context);
        av_fork_hook_add(&cq->fork_hook);
        if (channel)
            channel->verbs.refcnt++;
    }
    av_process_unlock();
    if (!fits) {
        free_cq(cq);
        return -ENOMEM;
    }
    *created = cq;
    return 0;
}

int av_cq_destroy(struct av_cq *cq)
{
    struct av_context *context = av_context_of(cq->verbs.context);
    av_process_lock();
    const bool busy = cq->lane_count > 0;
    av_process_unlock();
    if (busy)
        return -EBUSY;

    av_event_retire(&context->async_events, &cq->error_event, !context->closing);
    if (cq->channel)
        av_event_retire(&cq->channel->events, &cq->completion_event, !context->closing);
    av_process_lock();
    context->cq_count--;
    av_list_remove(&cq->in_context);
    av_fork_hook_remove(&cq->fork_hook);
    if (cq->channel)
        cq->channel->verbs.refcnt--;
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

static bool wakes(enum av_cq_arming arming, const struct av_completion *completion)
{
    if (arming == AV_CQ_ARMED_FOR_SOLICITED)
        return completion->solicited || completion->wc.status != IBV_WC_SUCCESS;
    return arming == AV_CQ_ARMED_FOR_ANY;
}

uint32_t av_cq_push(struct av_cq *cq, const struct av_completion *completions, uint32_t count)
{
    av_lock(&cq->lock);
    const uint32_t waiting = atomic_load_explicit(&cq->count, memory_order_relaxed);
    const uint32_t stored = cq->overflowed ? 0 : AV_MIN(count, cq->capacity - waiting);
    const bool overflows_now = !cq->overflowed && stored < count;
    bool notify = false;
    cq->overflowed |= overflows_now;
    for (uint32_t i = 0; i < stored; i++) {
        cq->entries[(cq->oldest + waiting + i) & cq->mask] = completions[i];
        notify |= wakes(cq->arming, &completions[i]);
    }
    atomic_store_explicit(&cq->count, waiting + stored, memory_order_relaxed);
    /* Under the lock, so that whoever polls the entry finds its event too. */
    if (notify) {
        cq->arming = AV_CQ_UNARMED;
        if (cq->channel)
            av_event_raise(&cq->channel->events, &cq->completion_event);
    }
    av_unlock(&cq->lock);

    if (overflows_now) {
        av_warn("a completion queue of %u entries overflowed, so its QPs fail: poll it more often "
                "or make it larger",
                cq->capacity);
        av_event_raise(&av_context_of(cq->verbs.context)->async_events, &cq->error_event);
    }
    return stored;
}

bool av_cq_push_quietly(struct av_cq *cq, const struct av_completion *completion)
{
    av_lock(&cq->lock);
    const uint32_t waiting = atomic_load_explicit(&cq->count, memory_order_relaxed);
    const bool is_quiet = cq->arming == AV_CQ_UNARMED && waiting < cq->capacity && !cq->overflowed;
    if (is_quiet) {
        cq->entries[(cq->oldest + waiting) & cq->mask] = *completion;
        atomic_store_explicit(&cq->count, waiting + 1, memory_order_relaxed);
    }
    av_unlock(&cq->lock);
    return is_quiet;
}

void av_cq_purge(struct av_cq *cq, const _Atomic uint32_t *released)
{
    av_lock(&cq->lock);
    const uint32_t count = cq->count;
    uint32_t kept = 0;
    for (uint32_t i = 0; i < count; i++) {
        const struct av_completion *entry = &cq->entries[(cq->oldest + i) & cq->mask];
        if (entry->released != released)
            cq->entries[(cq->oldest + kept++) & cq->mask] = *entry;
    }
    cq->count = kept;
    av_unlock(&cq->lock);
}

static uint32_t take(struct av_cq *cq, uint32_t room, struct ibv_wc *wc)
{
    if (atomic_load_explicit(&cq->count, memory_order_relaxed) == 0)
        return 0;
    av_lock(&cq->lock);
    const uint32_t count = atomic_load_explicit(&cq->count, memory_order_relaxed);
    const uint32_t taken = AV_MIN(room, count);
    for (uint32_t i = 0; i < taken; i++) {
        const struct av_completion *entry = &cq->entries[(cq->oldest + i) & cq->mask];
        wc[i] = entry->wc;
        atomic_store_explicit(entry->released, entry->release_to, memory_order_release);
    }
    /* Starting over when empty keeps a huge CQ within a few cache lines. */
    cq->oldest = taken == count ? 0 : cq->oldest + taken;
    atomic_store_explicit(&cq->count, count - taken, memory_order_relaxed);
    av_unlock(&cq->lock);
    return taken;
}

uint32_t av_cq_poll(struct av_cq *cq, uint32_t room, struct ibv_wc *wc)
{
    const uint32_t taken = take(cq, room, wc);
    if (taken > 0 || av_lock_is_wanted(&cq->lanes_lock) || !av_lock_try(&cq->lanes_lock))
        return taken;
    bool stalled = false;
    for (uint32_t turn = 0; turn < AV_MIN(cq->lane_count, LANES_PER_POLL); turn++) {
        if (++cq->next_lane >= cq->lane_count)
            cq->next_lane = 0;
        stalled |= av_lane_poll(cq->lanes[cq->next_lane].lane, &cq->count, cq->lane_count == 1);
        if (atomic_load_explicit(&cq->count, memory_order_relaxed) > 0)
            break;
    }
    av_unlock(&cq->lanes_lock);
    const uint32_t fresh = take(cq, room, wc);
    /* Whoever we wait for may be waiting for this core. */
    if (stalled && fresh == 0)
        sched_yield();
    return fresh;
}

void av_cq_arm(struct av_cq *cq, enum av_cq_arming arming)
{
    av_lock(&cq->lock);
    cq->arming = AV_MAX(cq->arming, arming);
    av_unlock(&cq->lock);

    av_lock(&cq->lanes_lock);
    for (uint32_t i = 0; i < cq->lane_count; i++)
        av_lane_expect_sleep(cq->lanes[i].lane);
    av_unlock(&cq->lanes_lock);
}
