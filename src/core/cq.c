#include "core/cq.h"

#include "core/lane.h"
#include "core/numbers.h"
#include "monitor/waiter.h"
#include "trace/verbs.h"

/* A poll stays short however many lanes feed the CQ. */
enum {
    LANES_PER_POLL = 4
};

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
    const uint32_t stored = cq->overflowed ? 0 : AV_MIN(count, cq->ring.capacity - waiting);
    const bool overflows_now = !cq->overflowed && stored < count && !cq->options.ignores_overflow;
    bool notify = false;
    cq->overflowed |= overflows_now;
    for (uint32_t i = 0; i < stored; i++) {
        cq->ring.entries[(cq->oldest + waiting + i) & cq->ring.mask] = completions[i];
        notify |= wakes(cq->arming, &completions[i]);
    }
    for (uint32_t i = 0; cq->ring.stamps && i < stored; i++)
        cq->ring.stamps[(cq->oldest + waiting + i) & cq->ring.mask] = av_clock();
    atomic_store_explicit(&cq->count, waiting + stored, memory_order_relaxed);
    /* Under the lock, so that whoever polls the entry finds its event too. */
    if (notify) {
        cq->arming = AV_CQ_UNARMED;
        if (cq->options.channel) {
            atomic_store_explicit(&cq->completion_event.occupied, av_armer_if_occupied(&cq->armer),
                                  memory_order_relaxed);
            av_event_raise(&cq->options.channel->events, &cq->completion_event);
        }
    }
    av_unlock(&cq->lock);

    if (overflows_now) {
        av_warn("a completion queue of %u entries overflowed, so its QPs fail: poll it more often "
                "or make it larger",
                (uint32_t)cq->verbs.cqe);
        av_event_raise(&av_context_of(cq->verbs.context)->async_events, &cq->error_event);
    }
    return cq->options.ignores_overflow ? count : stored;
}

bool av_cq_push_quietly(struct av_cq *cq, const struct av_completion *completion)
{
    av_lock(&cq->lock);
    const uint32_t waiting = atomic_load_explicit(&cq->count, memory_order_relaxed);
    const bool is_quiet = cq->arming == AV_CQ_UNARMED && waiting < cq->ring.capacity &&
                          !cq->overflowed && !cq->ring.stamps;
    if (is_quiet) {
        cq->ring.entries[(cq->oldest + waiting) & cq->ring.mask] = *completion;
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
    for (uint32_t i = 0; i < count; i++)
        if (cq->ring.entries[(cq->oldest + i) & cq->ring.mask].released != released)
            av_cq_ring_copy(&cq->ring, cq->oldest + kept++, &cq->ring, cq->oldest + i);
    cq->count = kept;
    av_unlock(&cq->lock);
}

static uint32_t take(struct av_cq *cq, uint32_t room, struct ibv_wc *wc, av_time *stamp)
{
    if (atomic_load_explicit(&cq->count, memory_order_relaxed) == 0)
        return 0;
    av_lock(&cq->lock);
    const uint32_t count = atomic_load_explicit(&cq->count, memory_order_relaxed);
    const uint32_t taken = AV_MIN(room, count);
    for (uint32_t i = 0; i < taken; i++) {
        const struct av_completion *entry = &cq->ring.entries[(cq->oldest + i) & cq->ring.mask];
        wc[i] = entry->wc;
        atomic_store_explicit(entry->released, entry->release_to, memory_order_release);
    }
    if (stamp && cq->ring.stamps && taken > 0)
        *stamp = cq->ring.stamps[(cq->oldest + taken - 1) & cq->ring.mask];
    /* Starting over when empty keeps a huge CQ within a few cache lines. */
    cq->oldest = taken == count ? 0 : cq->oldest + taken;
    atomic_store_explicit(&cq->count, count - taken, memory_order_relaxed);
    av_unlock(&cq->lock);
    return taken;
}

static void work_in_lanes(struct av_cq *cq, struct av_waiter *waiter)
{
    if (av_lock_is_wanted(&cq->lanes_lock) || !av_lock_try(&cq->lanes_lock)) {
        if (waiter)
            waiter->dozer.is_shut_out = true;
        return;
    }
    bool is_stalled = false;
    for (uint32_t turn = 0; turn < AV_MIN(cq->lane_count, LANES_PER_POLL); turn++) {
        if (++cq->next_lane >= cq->lane_count)
            cq->next_lane = 0;
        is_stalled |=
            av_lane_poll(cq->lanes[cq->next_lane].lane, &cq->count, cq->lane_count == 1, waiter);
        if (atomic_load_explicit(&cq->count, memory_order_relaxed) > 0)
            break;
    }
    av_unlock(&cq->lanes_lock);
    /* Whoever holds the lane may be waiting for this core. */
    if (is_stalled && atomic_load_explicit(&cq->count, memory_order_relaxed) == 0)
        sched_yield();
}

static void trace(const struct av_cq *cq, const struct ibv_wc *wcs, uint32_t count, bool has_waited)
{
    if (av_trace_takes_verbs() && count > 0 && !av_context_of(cq->verbs.context)->is_own)
        av_trace_polled(wcs, count, has_waited);
}

uint32_t av_cq_poll(struct av_cq *cq, uint32_t room, struct ibv_wc *wc, av_time *stamp)
{
    struct av_waiter *waiter = av_poller();
    uint32_t taken = take(cq, room, wc, stamp);
    if (taken > 0) {
        if (waiter)
            av_waiter_note_completion(waiter);
        trace(cq, wc, taken, false);
        return taken;
    }
    if (waiter)
        av_waiter_begin_poll(waiter);
    work_in_lanes(cq, waiter);
    taken = take(cq, room, wc, stamp);
    if (waiter)
        av_waiter_end_poll(waiter, taken > 0);
    trace(cq, wc, taken, true);
    return taken;
}

void av_cq_arm(struct av_cq *cq, enum av_cq_arming arming)
{
    const struct av_armer armer = av_waiter_note_arming();
    av_lock(&cq->lock);
    cq->arming = AV_MAX(cq->arming, arming);
    cq->armer = armer;
    av_unlock(&cq->lock);

    av_lock(&cq->lanes_lock);
    for (uint32_t i = 0; i < cq->lane_count; i++)
        av_lane_expect_sleep(cq->lanes[i].lane);
    av_unlock(&cq->lanes_lock);
}
