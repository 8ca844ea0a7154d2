#include "core/homes.h"

#include "core/holder.h"
#include "core/limits.h"
#include "core/qp.h"

#define FORWARDING_INTERVAL AV_MILLISECOND

static struct av_qp *qp_of(struct av_list *node)
{
    return AV_CONTAINER(node, struct av_qp, in_peer);
}

/* Anybody may name one, and we must not be made to call just anywhere. */
static bool may_be_port(const struct av_endpoint *endpoint, const struct av_location *location)
{
    const uint16_t base = endpoint->node->settings.port_base;
    return location->port >= base && location->port - base < AV_SLOTS &&
           av_address_family(&location->address) == av_address_family(&endpoint->home.address);
}

static bool can_afford_a_stranger(const struct av_endpoint *endpoint)
{
    return endpoint->strangers < endpoint->most_visitors + endpoint->correspondents;
}

void av_homes_ask(struct av_endpoint *endpoint, const struct av_location *home)
{
    struct av_peer *peer = av_endpoint_peer_at(endpoint, home);
    if (peer && av_list_is_empty(&peer->last_words))
        av_note_send(peer, &(struct av_note){.kind = AV_NOTE_WHERE});
}

void av_homes_check_claim(const struct av_peer *peer, const struct av_location *home)
{
    struct av_endpoint *endpoint = peer->endpoint;
    struct av_peer *at_home = av_endpoint_find_peer(endpoint, home);
    if (at_home && av_location_equal(&at_home->absence.silent_place, &peer->path->location))
        at_home->absence.distrusted_until = 0;
    if (may_be_port(endpoint, home) && (at_home || can_afford_a_stranger(endpoint)))
        av_homes_ask(endpoint, home);
}

void av_homes_distrust(struct av_peer *peer, const struct av_location *place)
{
    const av_time patience = peer->endpoint->node->settings.patience_ms * AV_MILLISECOND;
    av_time longest = 0;
    AV_LIST_EACH (node, &peer->qps)
        if (qp_of(node)->attr.timeout != 0)
            longest = AV_MAX(longest, av_completer_own_limit(qp_of(node)));
    peer->absence.silent_place = *place;
    peer->absence.distrusted_until = peer->endpoint->now + longest + patience;
}

static bool is_distrusted(const struct av_peer *peer, const struct av_location *place)
{
    return peer->endpoint->now < peer->absence.distrusted_until &&
           av_location_equal(place, &peer->absence.silent_place);
}

static bool may_follow(const struct av_peer *peer, const struct av_location *place)
{
    return av_location_equal(&peer->absence.home, &peer->path->location) &&
           !is_distrusted(peer, place) &&
           (av_holder_has_charges(peer) || can_afford_a_stranger(peer->endpoint));
}

void av_homes_take_answer(struct av_peer *peer, const struct av_location *place)
{
    const struct av_location home = peer->path->location;
    struct av_peer *known = av_absence_find(peer->endpoint, &home);
    if (av_location_equal(&home, place)) {
        if (known && !known->absence.is_holder && known->absence.gone_at > known->heard_at)
            av_holder_succeed(known, peer);
        return;
    }
    if (!may_be_port(peer->endpoint, place))
        return;
    if (!known && may_follow(peer, place))
        known = av_holder_split_off(peer);
    if (known && !av_location_equal(&known->path->location, place))
        av_absence_expect(peer->endpoint, &home, place);
    if (!known && is_distrusted(peer, place))
        AV_LIST_EACH (node, &peer->qps)
            av_completer_path_broke(qp_of(node), AV_BREAK_PEER_GONE);
}

void av_absence_forward(struct av_peer *peer)
{
    const struct av_endpoint *endpoint = peer->endpoint;
    if (endpoint->now >= peer->asked_at + FORWARDING_INTERVAL &&
        av_list_is_empty(&peer->last_words))
        av_note_send(peer, &(struct av_note){.kind = AV_NOTE_MOVED, .location = endpoint->place});
}

bool av_absence_may_succeed(const struct av_peer *peer, struct av_peer *known)
{
    if (!av_location_equal(&known->absence.home, &peer->path->location))
        return false;
    av_homes_ask(known->endpoint, &known->path->location);
    return true;
}
