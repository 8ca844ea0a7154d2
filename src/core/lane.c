/* The caller's fast path. A hand-off between threads costs more than a whole message. */
#include "core/lane.h"

#include "core/peer.h"
#include "core/system.h"
#include "monitor/waiter.h"

/* Posts closer together than this come from a loop. */
#define BURST_GAP (2 * AV_MICROSECOND)
/* Among direct WRITEs even a reply comes sooner than that, and no poll need come between. */
#define DIRECT_BURST_GAP 250
#define TIGHT_POLL_LOOP AV_MICROSECOND

enum {
    /* Data and then a flag is a common pair, and neither should wait. */
    POSTS_SENT_AT_ONCE = 2,
    DIRECT_POSTS_SENT_AT_ONCE = 4,

    LARGEST_DEFERRED_POST = 4096,
    MOST_DEFERRED_BYTES = 32 * 1024,
    BYTES_PER_POST = 32,
    SHUT_OUT_POLLS_PER_YIELD = 512,
    DWELL_LOOKS = 512,
};

void av_lane_enter(struct av_lane *lane)
{
    av_lock(&lane->lock);
    lane->endpoint.now = av_lane_clock(lane);
}

void av_lane_leave(struct av_lane *lane)
{
    lane->deferred_bytes = 0;
    av_endpoint_transmit(&lane->endpoint);
    av_daemons_cover(lane);
    av_lane_wake_dozers(lane);
    av_unlock(&lane->lock);
}

/* Whether the post follows the last so closely that both come from one loop. */
static bool is_in_burst(const struct av_lane *lane, bool is_direct)
{
    if (is_direct)
        return av_clock() - lane->last_post_ended < DIRECT_BURST_GAP;
    return lane->endpoint.now < lane->last_post_ended + BURST_GAP;
}

static bool may_wait(const struct av_lane *lane, const struct av_posts *posts)
{
    uint32_t sent_at_once = lane->last_burst_was_long ? 1 : POSTS_SENT_AT_ONCE;
    if (posts->is_direct)
        sent_at_once =
            lane->endpoint.now < lane->distrusted_until ? UINT32_MAX : DIRECT_POSTS_SENT_AT_ONCE;
    /* The program will soon wait for that one. Where a flush is cheap, it is worth one. */
    if (posts->ends_run && posts->bytes_worth_a_flush)
        return false;
    return lane->burst_length > sent_at_once && posts->bytes <= LARGEST_DEFERRED_POST &&
           lane->deferred_bytes <
               (posts->bytes_worth_a_flush ? posts->bytes_worth_a_flush : MOST_DEFERRED_BYTES);
}

AV_ASIDE static void send_posts(struct av_lane *lane)
{
    struct av_endpoint *endpoint = &lane->endpoint;
    lane->deferred_bytes = 0;
    if (endpoint->wants_answers)
        av_endpoint_progress(endpoint, endpoint->now);
    else
        av_endpoint_transmit(endpoint);
}

void av_lane_leave_after_post(struct av_lane *lane, const struct av_posts *posts)
{
    lane->was_polled_in_vain = false;
    lane->burst_length = is_in_burst(lane, posts->is_direct) ? lane->burst_length + 1 : 1;
    lane->deferred_bytes += posts->bytes + BYTES_PER_POST;
    const bool waits = may_wait(lane, posts);
    if (!waits)
        send_posts(lane);
    /* Direct requests bring no arrivals, by which a program earns trust; so it has that on credit.
     */
    const bool has_rung =
        !(waits && posts->is_direct && av_daemons_will_tick(lane)) && av_daemons_cover(lane);
    if (posts->is_direct)
        lane->last_post_ended = av_clock();
    else
        lane->last_post_ended = waits && !has_rung ? lane->endpoint.now : av_lane_clock(lane);
    av_lane_wake_dozers(lane);
    av_unlock(&lane->lock);
}

/* Threads may lose each other's increments; only a change matters. */
static uint32_t count_up(_Atomic uint32_t *counter)
{
    const uint32_t count = atomic_load_explicit(counter, memory_order_relaxed) + 1;
    atomic_store_explicit(counter, count, memory_order_relaxed);
    return count;
}

/* Polls that follow each other, or a lone post, with nothing in between might as well wait here,
 * with the locks taken and the clock read, so that a frame is seen the moment that it lands. */
static void dwell(const struct av_lane *lane)
{
    const struct av_transport *transport = lane->endpoint.transports[0];
    for (unsigned rank = 1; rank < lane->endpoint.transport_count; rank++)
        if (lane->endpoint.transports[rank]->open_paths > 0)
            return;
    if (!transport->doorbell || av_endpoint_has_output(&lane->endpoint))
        return;
    for (unsigned i = 0; i < DWELL_LOOKS; i++)
        if (__atomic_load_n(transport->doorbell, __ATOMIC_RELAXED) != transport->doorbell_at_rest)
            return;
}

static void work_for_poll(struct av_lane *lane, const void *cq, bool is_only_lane,
                          struct av_waiter *waiter)
{
    const av_time now = av_lane_clock(lane);
    const bool is_waiting = lane->was_polled_in_vain || lane->burst_length == 1;
    const bool is_drowsy = waiter && waiter->dozer.is_gathering;
    if (is_only_lane && is_waiting && !is_drowsy && now - lane->endpoint.now < TIGHT_POLL_LOOP)
        dwell(lane);
    if (lane->burst_length > 0)
        lane->last_burst_was_long = lane->burst_length >= AV_LONG_BURST;
    lane->burst_length = 0;
    lane->deferred_bytes = 0;
    if (waiter && waiter->dozer.parting.asked_at)
        av_lane_compare_cores(lane, &waiter->dozer.parting);
    if (lane->watch.dozers && av_lane_has_work(lane, now))
        av_lane_ring_dozers(lane);
    lane->endpoint.outcomes.are_for_caller = true;
    const bool arrived = av_lane_progress(lane, now);
    lane->endpoint.outcomes.are_for_caller = false;
    if (arrived) {
        av_daemons_note_arrival(lane, true);
        av_lane_wake_dozers(lane);
    }
    av_daemons_cover(lane);
    lane->was_polled_in_vain = !arrived;
    if (arrived && waiter)
        waiter->has_news = true;
    else if (is_drowsy)
        av_lane_offer_doze(lane, cq, waiter);
}

bool av_lane_poll(struct av_lane *lane, const _Atomic uint32_t *completions, bool is_only_lane,
                  struct av_waiter *waiter)
{
    if (!atomic_load_explicit(&lane->has_daemons, memory_order_relaxed))
        return false;
    const uint32_t polls = count_up(&lane->watch.polls);
    const bool is_shut_out = av_lock_is_wanted(&lane->lock) || !av_lock_try(&lane->lock);
    if (!is_shut_out) {
        if (av_endpoint_is_open(&lane->endpoint))
            work_for_poll(lane, completions, is_only_lane, waiter);
        av_unlock(&lane->lock);
    } else if (waiter) {
        waiter->dozer.is_shut_out = true;
    }
    atomic_store_explicit(&lane->watch.last_poll_was_empty,
                          atomic_load_explicit(completions, memory_order_relaxed) == 0,
                          memory_order_relaxed);
    return is_shut_out && polls % SHUT_OUT_POLLS_PER_YIELD == 0;
}

void av_lane_expect_sleep(struct av_lane *lane)
{
    av_lane_enter(lane);
    av_daemons_take_over(lane);
    av_lane_leave(lane);
}

void av_lane_linger(struct av_lane *lane, struct av_peer *const *peer, av_time deadline)
{
    struct av_endpoint *endpoint = &lane->endpoint;
    while (av_endpoint_is_open(endpoint) && endpoint->presence == AV_PRESENT) {
        endpoint->now = av_lane_clock(lane);
        if ((peer ? av_peer_settle(*peer) : av_endpoint_settle(endpoint)) ||
            endpoint->now >= deadline)
            break;
        av_unlock(&lane->lock);
        av_nap();
        av_lock(&lane->lock);
        /* A resume may open sockets and close them again, so none is read before it is over. */
        if (endpoint->presence == AV_PRESENT)
            av_lane_progress(lane, av_lane_clock(lane));
    }
}
