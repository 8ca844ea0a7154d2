/* Noticing that another agent has ended. On real hosts, its kernel would say goodbye for it. */
#include "cm/connection.h"

#include "core/numbers.h"

#include <errno.h>
#include <stdlib.h>

/* A broken tie may overtake the peer's last datagrams, and its last data. */
#define LAST_WORDS (100 * AV_MILLISECOND)
/* Where ties are doubted, the time that a peer has to show that it is still there. */
#define TIME_TO_ANSWER (500 * AV_MILLISECOND)

/* "AWAY", in the high half of a probe's transaction id. The low half has the seconds. */
#define NOTICE_OF_ABSENCE UINT64_C(0x41574159)

enum {
    PROBES_IN_PATIENCE = 5
};

static struct av_cm_connection *connection_of(struct av_list *node)
{
    return AV_CONTAINER(node, struct av_cm_connection, in_peer);
}

static uint64_t key_of(const struct av_cm_place *place)
{
    return (uint64_t)av_address_ipv4(&place->gid) << 32 | place->qp_number;
}

struct av_cm_peer *av_cm_peer_find(struct av_cm_manager *manager, const struct av_cm_place *place)
{
    AV_TABLE_EACH (entry, &manager->peers, key_of(place)) {
        struct av_cm_peer *peer = AV_CONTAINER(entry, struct av_cm_peer, in_manager);
        if (av_cm_place_equal(&peer->place, place))
            return peer;
    }
    return NULL;
}

/* After any change to its ties or connections. May free the peer. */
static void review(struct av_cm_peer *peer)
{
    struct av_cm_manager *manager = peer->manager;
    if (peer->ties > 0 || peer->users == 0) {
        av_timer_cancel(manager->timers, &peer->probe);
        peer->unanswered_probes = 0;
    }
    if (peer->ties > 0 || !av_list_is_empty(&peer->connections))
        return;
    av_timer_cancel(manager->timers, &peer->burial);
    av_table_remove(&manager->peers, &peer->in_manager);
    free(peer);
}

static void orphan_all(struct av_cm_peer *peer, av_time now)
{
    AV_LIST_EACH (node, &peer->connections)
        connection_of(node)->is_orphaned = true;
    av_timer_move(peer->manager->timers, &peer->burial,
                  now + (peer->manager->doubts_ties ? TIME_TO_ANSWER : LAST_WORDS));
}

static void plan_probe(struct av_cm_peer *peer, av_time now)
{
    const av_time interval = peer->manager->patience / PROBES_IN_PATIENCE;
    if (peer->ties == 0 && peer->manager->patience > 0)
        av_timer_arm(peer->manager->timers, &peer->probe,
                     now + AV_MAX(interval, 10 * AV_MILLISECOND));
}

void av_cm_peer_probe(struct av_cm_peer *peer, uint32_t seconds_away)
{
    const uint64_t notice = seconds_away ? NOTICE_OF_ABSENCE << 32 | seconds_away : 0;
    av_cm_send_to(peer->manager, &peer->place,
                  &(struct av_mad){.kind = AV_MAD_PROBE, .transaction = notice});
}

void av_cm_peer_hear(struct av_cm_peer *peer, const struct av_mad *mad, av_time now)
{
    const bool is_notice = mad->transaction >> 32 == NOTICE_OF_ABSENCE;
    if (mad->kind == AV_MAD_PROBE_ANSWER) {
        peer->knows_of_leave |= is_notice;
        return;
    }
    peer->outlives_ties |= is_notice;
    peer->away_until = is_notice ? now + (uint32_t)mad->transaction * AV_SECOND : 0;
}

/* Probes are counted rather than timed, since this process may have been stopped. */
static void probe(struct av_timer *timer, av_time now)
{
    struct av_cm_peer *peer = AV_CONTAINER(timer, struct av_cm_peer, probe);
    if (now < peer->away_until) {
        plan_probe(peer, now);
        return;
    }
    if (peer->unanswered_probes++ == PROBES_IN_PATIENCE) {
        peer->unanswered_probes = 0;
        orphan_all(peer, now);
        return;
    }
    av_cm_peer_probe(peer, 0);
    plan_probe(peer, now);
}

/* Orphans are first in the list. Later connections are to a successor in the same place. */
static void bury_orphans(struct av_timer *timer, av_time now)
{
    struct av_cm_peer *peer = AV_CONTAINER(timer, struct av_cm_peer, burial);
    peer->ties++;
    while (!av_list_is_empty(&peer->connections) &&
           connection_of(peer->connections.next)->is_orphaned)
        av_cm_bury(connection_of(peer->connections.next), now);
    peer->ties--;
    plan_probe(peer, now);
    review(peer);
}

static struct av_cm_peer *find_or_add(struct av_cm_manager *manager,
                                      const struct av_cm_place *place)
{
    struct av_cm_peer *peer = av_cm_peer_find(manager, place);
    if (peer)
        return peer;
    peer = calloc(1, sizeof *peer);
    if (!peer)
        return NULL;
    peer->manager = manager;
    peer->place = *place;
    av_list_init(&peer->connections);
    av_timer_init(&peer->probe, probe);
    av_timer_init(&peer->burial, bury_orphans);
    av_table_add(&manager->peers, &peer->in_manager, key_of(place));
    return peer;
}

struct av_cm_peer *av_cm_tie(struct av_cm_manager *manager, const struct av_cm_place *place)
{
    struct av_cm_peer *peer = find_or_add(manager, place);
    if (peer && peer->ties++ == 0)
        av_timer_cancel(manager->timers, &peer->probe);
    return peer;
}

void av_cm_untie(struct av_cm_peer *peer, av_time now)
{
    if (--peer->ties == 0 && peer->outlives_ties) {
        plan_probe(peer, now);
    } else if (peer->ties == 0) {
        orphan_all(peer, now);
        if (peer->users > 0 && peer->manager->doubts_ties)
            av_cm_peer_probe(peer, 0);
    }
    review(peer);
}

void av_cm_peer_reprieve(struct av_cm_peer *peer, av_time now)
{
    AV_LIST_EACH (node, &peer->connections)
        connection_of(node)->is_orphaned = false;
    av_timer_cancel(peer->manager->timers, &peer->burial);
    if (peer->users > 0)
        plan_probe(peer, now);
}

int av_cm_peer_join(struct av_cm_connection *connection, const struct av_cm_place *place,
                    av_time now)
{
    struct av_cm_peer *peer = find_or_add(connection->manager, place);
    if (!peer)
        return -ENOMEM;
    connection->peer = peer;
    av_list_append(&peer->connections, &connection->in_peer);
    peer->users++;
    plan_probe(peer, now);
    return 0;
}

void av_cm_peer_lose_user(struct av_cm_peer *peer)
{
    peer->users--;
    review(peer);
}

void av_cm_peer_leave(struct av_cm_connection *connection)
{
    struct av_cm_peer *peer = connection->peer;
    if (!peer)
        return;
    connection->peer = NULL;
    connection->is_orphaned = false;
    av_list_remove(&connection->in_peer);
    peer->users -= !av_list_is_linked(&connection->in_remnants);
    review(peer);
}
