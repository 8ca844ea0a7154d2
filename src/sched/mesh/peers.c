#include "core/system.h"
#include "sched/mesh/parts.h"
#include "tool/arrays.h"
#include "tool/words.h"

#include <stdlib.h>
#include <string.h>

struct peer *peer_find(const struct mesh *mesh, const char *node)
{
    struct peer *peer = mesh->peers;
    while (peer && strcmp(peer->node, node) != 0)
        peer = peer->next;
    return peer;
}

struct peer *peer_find_or_add(struct mesh *mesh, const char *node)
{
    struct peer *peer = peer_find(mesh, node);
    if (peer)
        return peer;
    peer = allocate(1, sizeof *peer);
    *peer = (struct peer){.mesh = mesh, .number = ++mesh->sessions, .last = &peer->first};
    memcpy(peer->node, node, strlen(node));
    /* At the end, so that a walk which is under way reaches it. */
    struct peer **place = &mesh->peers;
    while (*place)
        place = &(*place)->next;
    return *place = peer;
}

void peer_add_parcel(struct peer *peer, struct parcel *parcel)
{
    parcel->next = NULL;
    *peer->last = parcel;
    peer->last = &parcel->next;
    peer->backlog += sizeof *parcel + parcel->length;
    peer->was_full |= peer->backlog >= MESH_FULL_BACKLOG;
}

struct parcel *peer_take_parcel(struct peer *peer)
{
    struct parcel *const parcel = peer->first;
    peer->first = parcel->next;
    if (!peer->first)
        peer->last = &peer->first;
    peer->offset = 0;
    peer->backlog -= sizeof *parcel + parcel->length;
    return parcel;
}

/* Empties the queue first, since the handler may send. */
static void hand_over_queue(struct peer *peer,
                            void (*handler)(void *owner, const struct mesh_message *message))
{
    struct parcel *parcel = peer->first;
    peer->first = NULL;
    peer->last = &peer->first;
    peer->offset = peer->backlog = 0;
    while (parcel) {
        struct parcel *const next = parcel->next;
        if (handler)
            handler(
                peer->mesh->handlers.owner,
                &(struct mesh_message){peer->node, parcel->type, parcel->bytes, parcel->length});
        free(parcel);
        parcel = next;
    }
}

static void report_loss(struct peer *peer, const char *why)
{
    const struct mesh_handlers *const handlers = &peer->mesh->handlers;
    peer->was_full = false;
    peer->sender = NULL;
    hand_over_queue(peer, handlers->give_back);
    if (handlers->lose)
        handlers->lose(handlers->owner, peer->node, why);
}

static bool is_settled(const struct link *link)
{
    return link->said_goodbye && link->heard_goodbye;
}

static struct link *link_of_other_session(const struct link *link)
{
    struct link *other = link->peer->links;
    while (other && (other->state != LINK_OPEN ||
                     memcmp(&other->theirs, &link->theirs, sizeof link->theirs) == 0))
        other = other->next;
    return other;
}

void peer_open_link(struct link *link)
{
    struct peer *const peer = link->peer;
    const char *loss = NULL;
    for (struct link *other; (other = link_of_other_session(link));) {
        const bool is_restart = other->theirs.incarnation != link->theirs.incarnation;
        if (!is_restart && other->theirs.number > link->theirs.number) {
            link_fail(link, "its agent has given up the connection");
            return;
        }
        link_receive(other);
        if (!is_settled(other))
            loss = is_restart ? "its agent has restarted" : "its agent has given up the connection";
        link_end(other);
    }
    if (loss)
        report_loss(peer, loss);
    link->state = LINK_OPEN;
    link->asked = AV_NEVER;
    link->heard = link->used = av_clock();
    if (!peer->sender)
        peer->sender = link;
    const struct mesh_handlers *const handlers = &peer->mesh->handlers;
    if (handlers->meet)
        handlers->meet(handlers->owner, peer->node, link->theirs.incarnation);
    link_send(link);
}

/* The caller pings first, so that one exchange serves both. */
av_time link_deadline(const struct link *link)
{
    const av_time patience = link->peer->mesh->options.patience;
    if (link->asked != AV_NEVER)
        return link->asked + patience;
    return link->heard + (link->is_dialed ? patience / 2 : patience * 3 / 4);
}

static void watch_link(struct link *link, av_time now)
{
    const av_time patience = link->peer->mesh->options.patience;
    if (now < link_deadline(link))
        return;
    if (link->asked != AV_NEVER) {
        link_fail(link, "it has been silent for %s", say_time((double)patience).text);
    } else {
        link->wants_ping = true;
        link->asked = now;
    }
}

static void redirect(struct peer *peer, const char *node)
{
    struct peer *const true_peer = peer_find_or_add(peer->mesh, node);
    while (peer->first)
        peer_add_parcel(true_peer, peer_take_parcel(peer));
    peer->mesh->is_due = true;
}

static bool has_lasting_link(const struct peer *peer)
{
    for (const struct link *link = peer->links; link; link = link->next)
        if (link->state == LINK_OPEN && !link->wants_goodbye)
            return true;
    return false;
}

/* One that never opened has carried nothing, and anybody may have made it fail. So it counts only
 * if our messages have no other to take. */
static bool is_missed(const struct link *link)
{
    if (link->state == LINK_DIALING)
        return !*link->true_node && !has_lasting_link(link->peer);
    return link->state == LINK_OPEN && !is_settled(link);
}

/* Returns false if the peer has been lost, with all its links. */
static bool tend_link(struct link *link, av_time now)
{
    struct peer *const peer = link->peer;
    watch_link(link, now);
    link_send(link);
    if (!*link->failure && !(is_settled(link) && link->open_sends == 0))
        return true;
    const bool is_loss = is_missed(link);
    peer->mesh->is_due |= peer->sender == link;
    if (*link->true_node)
        redirect(peer, link->true_node);
    link_end(link);
    if (!is_loss)
        return true;
    while (peer->links)
        link_end(peer->links);
    peer->number = ++peer->mesh->sessions;
    report_loss(peer, link->failure);
    return false;
}

static struct link *choose_sender(struct peer *peer)
{
    for (struct link *link = peer->links; link; link = link->next)
        if (link->state != LINK_ACCEPTING && !link->wants_goodbye)
            return link;
    return link_dial(peer);
}

void peer_tend(struct peer *peer, av_time now)
{
    const struct mesh_handlers *const handlers = &peer->mesh->handlers;
    if (strcmp(peer->node, peer->mesh->self) == 0)
        hand_over_queue(peer, handlers->receive);
    else if (peer->first && !peer->sender)
        peer->sender = choose_sender(peer);
    for (struct link *link = peer->links, *next; link; link = next) {
        next = link->next;
        if (!tend_link(link, now))
            break;
    }
    if (peer->was_full && peer->backlog < MESH_FULL_BACKLOG / 2) {
        peer->was_full = false;
        if (handlers->drained)
            handlers->drained(handlers->owner, peer->node);
    }
}

void peer_free(struct peer *peer)
{
    while (peer->links)
        link_end(peer->links);
    hand_over_queue(peer, NULL);
    free(peer);
}
