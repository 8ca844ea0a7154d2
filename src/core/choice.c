/* Backends are tried in their order, and the first path that opens is used. The two ends may see
 * different ones open first. They still agree, since a later choice that opens replaces an earlier
 * one, and never the other way round. After a break the search starts from the top. */
#include "core/choice.h"

#include "capture/tap.h"
#include "core/limits.h"
#include "core/peer.h"
#include "inject/inject.h"
#include "inject/stream_faults.h"

/* A dial that a firewall drops takes minutes to fail, and an earlier choice may work by then. */
#define LAST_CHOICE_TIME AV_SECOND

/* A peer that lacks an answer asks for it well within this, once it has a path. */
#define DOUBT (300 * AV_MILLISECOND)

static bool is_open(const struct av_peer *peer)
{
    return peer->path != &peer->choice.stand_in;
}

static struct av_path *path_on(struct av_peer *peer, struct av_transport *transport)
{
    struct av_path **path = &peer->choice.paths[transport->rank];
    if (!*path) {
        struct av_path base = peer->choice.stand_in;
        base.transport = transport;
        *path = transport->backend->open_path(&base);
    }
    return *path;
}

static void end_search(struct av_peer *peer)
{
    av_timer_cancel(&peer->endpoint->timers, &peer->choice.timer);
    peer->choice.tried = 0;
    peer->choice.is_wanted = false;
}

static void begin_doubt(struct av_peer *peer, enum av_break cause)
{
    peer->choice.in_doubt_until = cause == AV_BREAK_TRANSIENT ? peer->endpoint->now + DOUBT : 0;
    peer->choice.has_inquired = false;
}

static void fail_search(struct av_peer *peer, enum av_break cause)
{
    if (cause != AV_BREAK_TRANSIENT)
        peer->choice.in_doubt_until = 0;
    end_search(peer);
    av_mailbag_found_no_path(peer, cause);
    av_peer_start_afresh(peer, cause);
}

static void try_next(struct av_peer *peer)
{
    struct av_endpoint *endpoint = peer->endpoint;
    struct av_choice *choice = &peer->choice;
    if (av_inject_port_is_down() && !endpoint->carries_packets) {
        fail_search(peer, AV_BREAK_PEER_GONE);
        return;
    }
    struct av_transport *transport = endpoint->transports[choice->tried++];
    const struct av_backend *backend = transport->backend;
    av_timer_cancel(&endpoint->timers, &choice->timer);
    if (backend->head_start && choice->tried < endpoint->transport_count)
        av_timer_arm(&endpoint->timers, &choice->timer, endpoint->now + backend->head_start);
    else if (choice->tried == endpoint->transport_count && choice->tried > 1)
        av_timer_arm(&endpoint->timers, &choice->timer, endpoint->now + LAST_CHOICE_TIME);

    struct av_path *path = path_on(peer, transport);
    if (path) {
        backend->connect(path, endpoint->now);
    } else {
        fail_search(peer, AV_BREAK_TRANSIENT);
    }
}

static void end_head_start(struct av_timer *timer, av_time now)
{
    (void)now;
    struct av_peer *peer = AV_CONTAINER(timer, struct av_peer, choice.timer);
    if (peer->choice.tried < peer->endpoint->transport_count) {
        try_next(peer);
    } else {
        end_search(peer);
        av_peer_has_room(peer);
    }
}

static bool refuse_piece(struct av_path *path, const uint8_t *header, uint32_t header_length,
                         const struct av_payload *payload)
{
    (void)header;
    (void)header_length;
    (void)payload;
    path->peer->choice.is_wanted = true;
    return false;
}

static void search_if_wanted(struct av_path *path, av_time now)
{
    (void)now;
    if (path->peer->choice.is_wanted && path->peer->choice.tried == 0 &&
        !path->peer->absence.is_holder)
        try_next(path->peer);
}

/* The peer may have opened a path, and be reaching in, before we have heard so. */
static void revoke_on_all(struct av_path *stand_in, const void *owner)
{
    for (unsigned rank = 0; rank < AV_MOST_TRANSPORTS; rank++) {
        struct av_path *path = stand_in->peer->choice.paths[rank];
        if (path)
            path->transport->backend->revoke(path, owner);
    }
}

static bool is_unwanted(struct av_path *path, av_time now)
{
    (void)now;
    return !path->peer->choice.is_wanted;
}

static const struct av_backend undecided = {
    .queue = refuse_piece,
    .flush = search_if_wanted,
    .revoke = revoke_on_all,
    .settle = is_unwanted,
};

static void use_stand_in(struct av_peer *peer)
{
    peer->backend = &undecided;
    peer->path = &peer->choice.stand_in;
}

static void leave_open_path(struct av_peer *peer, enum av_break cause)
{
    peer->path->transport->open_paths--;
    av_stream_faults_end(peer);
    begin_doubt(peer, cause);
    use_stand_in(peer);
    av_peer_start_afresh(peer, cause);
}

static void close_paths_but(struct av_peer *peer, const struct av_path *kept)
{
    for (unsigned rank = 0; rank < AV_MOST_TRANSPORTS; rank++) {
        struct av_path *path = peer->choice.paths[rank];
        if (path && path != kept) {
            path->transport->backend->close_path(path);
            peer->choice.paths[rank] = NULL;
        }
    }
}

void av_choice_open(struct av_peer *peer, const struct av_location *location)
{
    peer->choice.stand_in = (struct av_path){
        .peer = peer,
        .location = *location,
        .best_fragment_bytes = AV_MAX_FRAGMENT_BYTES,
        .largest_fragment_bytes = AV_MAX_FRAGMENT_BYTES,
    };
    av_timer_init(&peer->choice.timer, end_head_start);
    use_stand_in(peer);
}

void av_choice_close(struct av_peer *peer)
{
    if (is_open(peer))
        peer->path->transport->open_paths--;
    av_stream_faults_end(peer);
    end_search(peer);
    close_paths_but(peer, NULL);
}

void av_choice_anticipate(struct av_peer *peer)
{
    if (!is_open(peer) && peer->choice.tried == 0 && !peer->absence.is_holder &&
        peer->endpoint->transports[0]->backend->connects_early)
        try_next(peer);
}

void av_choice_doubt(struct av_peer *peer)
{
    begin_doubt(peer, AV_BREAK_TRANSIENT);
}

bool av_choice_is_in_doubt(struct av_peer *peer)
{
    struct av_choice *choice = &peer->choice;
    if (peer->endpoint->now < choice->in_doubt_until && !is_open(peer) && !choice->has_inquired) {
        choice->has_inquired = choice->is_wanted = true;
        search_if_wanted(peer->path, peer->endpoint->now);
    }
    return peer->endpoint->now < choice->in_doubt_until;
}

struct av_path *av_choice_admit(struct av_peer *peer, struct av_transport *transport)
{
    if ((is_open(peer) && transport->rank < peer->path->transport->rank) ||
        av_inject_port_is_down())
        return NULL;
    return path_on(peer, transport);
}

void av_path_opened(struct av_path *path)
{
    struct av_peer *peer = path->peer;
    if (peer->tap)
        av_tap_path_opened(peer->tap);
    if (peer->path == path)
        return;
    if (is_open(peer))
        leave_open_path(peer, AV_BREAK_TRANSIENT);
    end_search(peer);
    if (peer->endpoint->now < peer->choice.in_doubt_until)
        begin_doubt(peer, AV_BREAK_TRANSIENT);
    close_paths_but(peer, path);
    peer->backend = path->transport->backend;
    peer->path = path;
    path->transport->open_paths++;
    if (av_logs(AV_LOG_INFO))
        av_log_limited(AV_LOG_INFO, 0, "the path to port %u of %s is open, over %s",
                       path->location.port, av_address_format(&path->location.address).text,
                       peer->backend->name);
    if (av_is_injecting())
        av_stream_faults_begin(peer);
    av_peer_has_room(peer);
}

void av_choice_sever(struct av_peer *peer, enum av_break cause)
{
    if (peer->endpoint->carries_packets)
        return;
    av_choice_close(peer);
    begin_doubt(peer, cause);
    use_stand_in(peer);
    av_peer_start_afresh(peer, cause);
}

void av_choice_follow_faults(struct av_peer *peer)
{
    if (av_inject_port_is_down())
        av_choice_sever(peer, AV_BREAK_PEER_GONE);
    else if (is_open(peer))
        av_stream_faults_begin(peer);
    av_peer_has_room(peer);
}

void av_path_broke(struct av_path *path, enum av_break cause)
{
    if (av_logs(AV_LOG_INFO) && path == path->peer->path)
        av_log_limited(AV_LOG_INFO, 0, "the path to port %u of %s has broken%s",
                       path->location.port, av_address_format(&path->location.address).text,
                       cause == AV_BREAK_PEER_GONE ? ": the peer is gone" : "");
    struct av_peer *peer = path->peer;
    struct av_choice *choice = &peer->choice;
    if (peer->path == path) {
        leave_open_path(peer, cause);
    } else if (path->transport->rank + 1 != choice->tried) {
        return; /* the search has gone past it */
    } else if (choice->is_wanted && choice->tried < peer->endpoint->transport_count) {
        try_next(peer);
    } else if (choice->is_wanted) {
        fail_search(peer, cause);
    } else {
        end_search(peer);
        av_peer_start_afresh(peer, cause);
    }
}
