/* The caller's fast path. A hand-off between threads costs more than a whole message. */
#include "core/lane.h"

#include "core/peer.h"
#include "core/system.h"

/* Posts closer together than this come from a loop. */
#define BURST_GAP (2 * AV_MICROSECOND)

enum {
    /* Data and then a flag is a common pair, and neither should wait. */
    POSTS_SENT_AT_ONCE = 2,
    LARGEST_DEFERRED_POST = 4096,
    MOST_DEFERRED_BYTES = 32 * 1024,
    BYTES_PER_POST = 32,
    VAIN_POLLS_BEFORE_YIELD = 256,
    SPINS_BEFORE_SLEEP = 200,
};

void av_lane_lock(struct av_lane *lane)
{
    if (pthread_mutex_trylock(&lane->lock) == 0)
        return;
    atomic_fetch_add(&lane->callers_waiting, 1);
    unsigned spins = 0;
    while (spins < SPINS_BEFORE_SLEEP && pthread_mutex_trylock(&lane->lock) != 0)
        spins++;
    if (spins == SPINS_BEFORE_SLEEP)
        pthread_mutex_lock(&lane->lock);
    atomic_fetch_sub(&lane->callers_waiting, 1);
}

void av_lane_unlock(struct av_lane *lane)
{
    pthread_mutex_unlock(&lane->lock);
}

void av_lane_enter(struct av_lane *lane)
{
    av_lane_lock(lane);
    lane->endpoint.now = av_clock();
}

void av_lane_leave(struct av_lane *lane)
{
    lane->deferred_bytes = 0;
    av_endpoint_transmit(&lane->endpoint);
    av_daemons_cover(lane);
    av_lane_unlock(lane);
}

void av_lane_leave_after_post(struct av_lane *lane, uint64_t bytes)
{
    struct av_endpoint *endpoint = &lane->endpoint;
    const bool follows_closely = endpoint->now - lane->last_post_ended < BURST_GAP;
    lane->burst_length = follows_closely ? lane->burst_length + 1 : 1;
    lane->deferred_bytes += bytes + BYTES_PER_POST;
    if (lane->burst_length > POSTS_SENT_AT_ONCE && bytes <= LARGEST_DEFERRED_POST &&
        lane->deferred_bytes < MOST_DEFERRED_BYTES) {
        lane->last_post_ended = av_daemons_cover(lane) ? av_clock() : endpoint->now;
    } else {
        lane->deferred_bytes = 0;
        av_endpoint_transmit(endpoint);
        av_daemons_cover(lane);
        lane->last_post_ended = av_clock();
    }
    av_lane_unlock(lane);
}

/* Threads may lose each other's increments; only a change matters. */
static uint32_t count_up(_Atomic uint32_t *counter)
{
    const uint32_t count = atomic_load_explicit(counter, memory_order_relaxed) + 1;
    atomic_store_explicit(counter, count, memory_order_relaxed);
    return count;
}

bool av_lane_poll(struct av_lane *lane, const _Atomic uint32_t *completions)
{
    if (!atomic_load_explicit(&lane->has_daemons, memory_order_relaxed))
        return false;
    count_up(&lane->watch.polls);
    bool arrived = false;
    if (atomic_load_explicit(&lane->callers_waiting, memory_order_relaxed) == 0 &&
        pthread_mutex_trylock(&lane->lock) == 0) {
        lane->last_post_ended = 0;
        lane->deferred_bytes = 0;
        arrived = av_endpoint_progress(&lane->endpoint, av_clock());
        if (arrived)
            av_daemons_note_arrival(lane, true);
        av_daemons_cover(lane);
        av_lane_unlock(lane);
    }
    atomic_store_explicit(&lane->watch.last_poll_was_empty,
                          atomic_load_explicit(completions, memory_order_relaxed) == 0,
                          memory_order_relaxed);
    if (arrived)
        atomic_store_explicit(&lane->vain_polls, 0, memory_order_relaxed);
    return count_up(&lane->vain_polls) % VAIN_POLLS_BEFORE_YIELD == 0;
}

void av_lane_expect_sleep(struct av_lane *lane)
{
    av_lane_enter(lane);
    av_daemons_take_over(lane);
    av_lane_leave(lane);
}

void av_lane_linger(struct av_lane *lane, struct av_peer *peer, av_time deadline)
{
    struct av_endpoint *endpoint = &lane->endpoint;
    while (endpoint->transport) {
        endpoint->now = av_clock();
        if ((peer ? av_peer_settle(peer) : av_endpoint_settle(endpoint)) ||
            endpoint->now >= deadline)
            break;
        av_lane_unlock(lane);
        av_nap();
        av_lane_lock(lane);
        av_endpoint_progress(endpoint, av_clock());
    }
}
