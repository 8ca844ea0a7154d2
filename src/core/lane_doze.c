/* A lane's part in the sleep of a thread that polls it. */
#include "core/lane.h"
#include "monitor/waiter.h"

_Static_assert(AV_FDS_PER_SOURCE == 2 * AV_MOST_TRANSPORTS, "a transport has two descriptors");

/* While the program is trusted to poll, nobody else watches the sockets or the timers. */
static void lend_watch(struct av_lane *lane, struct av_doze_source *source)
{
    const struct av_endpoint *endpoint = &lane->endpoint;
    source->wakes_at = av_timers_next(&endpoint->timers);
    for (unsigned rank = 0; rank < endpoint->transport_count; rank++) {
        const struct av_transport *transport = endpoint->transports[rank];
        source->fds[source->fd_count++] = transport->fd;
        if (transport->second_fd && *transport->second_fd >= 0)
            source->fds[source->fd_count++] = *transport->second_fd;
    }
    /* What only a look clears away would wake it at once. */
    if (!source->key) {
        lane->next_look = 0;
        source->is_quiet = false;
    }
}

AV_ASIDE void av_lane_offer_doze(struct av_lane *lane, const void *cq, struct av_waiter *waiter)
{
    av_dozer_note_cq(&waiter->dozer, cq);
    struct av_doze_source *source = av_dozer_source(&waiter->dozer, lane);
    const uint64_t bell = av_dozer_bell_bit(waiter);
    waiter->dozer.is_blind |= !source || !bell;
    if (!source)
        return;
    /* News may have come since the thread polled another CQ of this lane, so one visit is too few.
     */
    source->is_quiet = av_endpoint_prepare_to_sleep(&lane->endpoint, AV_CALLER_SLEEPS) &&
                       !av_endpoint_has_output(&lane->endpoint) && source->key;
    source->fd_count = 0;
    source->wakes_at = AV_NEVER;
    if (lane->watch.by_caller)
        lend_watch(lane, source);
    source->key = lane;
    lane->watch.dozers |= bell;
    atomic_store_explicit(&lane->watch.dozing_until, lane->endpoint.now + AV_LONGEST_DOZE,
                          memory_order_relaxed);
}

AV_ASIDE void av_lane_ring_dozers(struct av_lane *lane)
{
    const int seat = av_own_waiter.seat;
    const uint64_t own = seat > 0 ? UINT64_C(1) << (seat - 1) : 0;
    av_dozers_ring(lane->watch.dozers & ~own);
    lane->watch.dozers = 0;
    atomic_store_explicit(&lane->watch.dozing_until, 0, memory_order_relaxed);
}

AV_ASIDE void av_lane_compare_cores(struct av_lane *lane, struct av_parting *parting)
{
    const int own = sched_getcpu();
    if (own < 0 || lane->compared_at == parting->asked_at)
        return;
    lane->compared_at = parting->asked_at;
    for (unsigned rank = 0; rank < lane->endpoint.transport_count; rank++) {
        struct av_transport *transport = lane->endpoint.transports[rank];
        if (!transport->backend->compare_cores)
            continue;
        const unsigned peers =
            transport->backend->compare_cores(transport, (uint32_t)own, &parting->peers_cores);
        parting->peers = AV_MAX(parting->peers, peers);
    }
}
