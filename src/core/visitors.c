#include "core/visitors.h"

#include "core/peer.h"

/* Not at once, since a backend may be in the middle of a call about it. */
static void make_way(struct av_peer *peer)
{
    av_visitor_unlist(peer);
    peer->must_make_way = true;
    av_timer_arm(&peer->endpoint->timers, &peer->idle_timer, peer->endpoint->now);
}

void av_visitor_arrive(struct av_peer *peer)
{
    struct av_endpoint *endpoint = peer->endpoint;
    av_list_append(&endpoint->visitors, &peer->in_visitors);
    if (++endpoint->visitor_count > endpoint->most_visitors)
        make_way(AV_CONTAINER(endpoint->visitors.next, struct av_peer, in_visitors));
}

void av_visitor_unlist(struct av_peer *peer)
{
    peer->endpoint->visitor_count -= av_list_is_linked(&peer->in_visitors);
    av_list_remove(&peer->in_visitors);
    peer->must_make_way = false;
}
