#include "core/mailbag.h"

#include "core/peer.h"
#include "core/visitors.h"

#include <stdlib.h>

/* One peer that has stopped holds up a QP's datagrams to the others for this long, once. */
#define LONGEST_STALL (250 * AV_MILLISECOND)

#define FIRST_BACKOFF (200 * AV_MICROSECOND)

enum {
    MOST_WAITING_BYTES = 256 * 1024,
    MOST_UNCONFIRMED_BYTES = 32 * 1024,
    MOST_IN_USE = 16384,
};

struct letter {
    struct av_list in_bag;
    av_time posted_at;
    uint32_t length;
    uint8_t piece[];
};

static bool keep(struct av_letters *letters, const uint8_t *piece, uint32_t length, av_time now)
{
    struct letter *letter = malloc(sizeof *letter + length);
    if (!letter)
        return false;
    letter->posted_at = now;
    letter->length = length;
    memcpy(letter->piece, piece, length);
    av_list_init(&letter->in_bag);
    av_list_append(&letters->list, &letter->in_bag);
    letters->bytes += sizeof *letter + length;
    return true;
}

static void drop(struct av_letters *letters, struct letter *letter)
{
    letters->bytes -= sizeof *letter + letter->length;
    av_list_remove(&letter->in_bag);
    free(letter);
}

static void drop_all(struct av_letters *letters)
{
    AV_LIST_EACH (node, &letters->list)
        drop(letters, AV_CONTAINER(node, struct letter, in_bag));
}

static void move_all(struct av_letters *from, struct av_letters *to)
{
    AV_LIST_EACH (node, &from->list) {
        av_list_remove(node);
        av_list_append(&to->list, node);
    }
    to->bytes += from->bytes;
    from->bytes = 0;
}

static void try_again(struct av_timer *timer, av_time now)
{
    (void)now;
    av_peer_has_room(AV_CONTAINER(timer, struct av_peer, mailbag.timer));
}

void av_mailbag_open(struct av_mailbag *bag)
{
    av_timer_init(&bag->timer, try_again);
    av_list_init(&bag->waiting.list);
    av_list_init(&bag->unconfirmed.list);
}

void av_mailbag_close(struct av_peer *peer)
{
    drop_all(&peer->mailbag.waiting);
    drop_all(&peer->mailbag.unconfirmed);
    av_mailbag_set_in_use(peer, false);
    av_timer_cancel(&peer->endpoint->timers, &peer->mailbag.timer);
    free(peer->mailbag.arriving);
}

static bool queue(struct av_peer *peer, const uint8_t *piece, uint32_t length)
{
    const struct av_backend *backend = peer->backend;
    struct av_mailbag *bag = &peer->mailbag;
    const av_time now = peer->endpoint->now;
    if (peer->endpoint->presence != AV_PRESENT)
        return false; /* it might not arrive before we close */
    if (bag->timer.due != AV_NEVER && peer->path == &peer->choice.stand_in)
        return false; /* asking would dial again */
    if (backend->is_confirmed && backend->is_confirmed(peer->path))
        drop_all(&bag->unconfirmed);
    /* All as header, which backends copy. */
    if (!backend->queue(peer->path, piece, length, &(struct av_payload){0}))
        return false;
    if (backend->is_confirmed && bag->unconfirmed.bytes < MOST_UNCONFIRMED_BYTES)
        (void)keep(&bag->unconfirmed, piece, length, now);
    bag->moved_at = peer->asked_at = now;
    bag->backoff = 0;
    return true;
}

static void count_loss(const struct av_peer *peer, const char *why)
{
    if (av_logs(AV_LOG_INFO))
        av_log_limited(AV_LOG_INFO, 0, "dropped a datagram to port %u of %s: %s",
                       peer->path->location.port,
                       av_address_format(&peer->path->location.address).text, why);
    av_count(peer->endpoint->counters, AV_COUNT_SEND_DISCARDS, 1);
}

bool av_mailbag_add(struct av_peer *peer, const uint8_t *piece, uint32_t length)
{
    struct av_mailbag *bag = &peer->mailbag;
    const av_time now = peer->endpoint->now;
    av_mailbag_set_in_use(peer, true);
    av_peer_wants_flush(peer);
    if (av_mailbag_is_empty(bag)) {
        if (queue(peer, piece, length))
            return true;
        bag->moved_at = peer->asked_at = now;
    }
    const bool is_full = bag->waiting.bytes >= MOST_WAITING_BYTES;
    if (is_full && now < bag->moved_at + LONGEST_STALL)
        return false;
    if (is_full || !keep(&bag->waiting, piece, length, now))
        count_loss(peer, is_full ? "the peer has stopped taking them" : "out of memory");
    return true;
}

void av_mailbag_drain(struct av_peer *peer)
{
    const av_time patience = peer->endpoint->node->settings.patience_ms * AV_MILLISECOND;
    if (peer->absence.is_holder)
        return;
    AV_LIST_EACH (node, &peer->mailbag.waiting.list) {
        struct letter *letter = AV_CONTAINER(node, struct letter, in_bag);
        if (peer->endpoint->now > letter->posted_at + patience)
            count_loss(peer, "it has waited for all of --patience");
        else if (!queue(peer, letter->piece, letter->length))
            return;
        drop(&peer->mailbag.waiting, letter);
    }
}

/* A peer that is still the same may have got them, and must not get one twice. */
void av_mailbag_path_broke(struct av_peer *peer, enum av_break cause)
{
    struct av_mailbag *bag = &peer->mailbag;
    if (cause == AV_BREAK_PEER_REPLACED) {
        move_all(&bag->waiting, &bag->unconfirmed);
        move_all(&bag->unconfirmed, &bag->waiting);
    }
    drop_all(&bag->unconfirmed);
    av_mailbag_set_in_use(peer, !av_mailbag_is_empty(bag));
}

/* A call may also fail because the peer is calling us. */
void av_mailbag_found_no_path(struct av_peer *peer, enum av_break cause)
{
    struct av_mailbag *bag = &peer->mailbag;
    if (cause != AV_BREAK_PEER_GONE && !av_mailbag_is_empty(bag)) {
        bag->backoff = AV_MIN(2 * bag->backoff + FIRST_BACKOFF, LONGEST_STALL);
        av_timer_arm(&peer->endpoint->timers, &bag->timer, peer->endpoint->now + bag->backoff);
        return;
    }
    AV_LIST_EACH (node, &peer->mailbag.waiting.list)
        count_loss(peer, "nothing listens there");
    drop_all(&peer->mailbag.waiting);
}

void av_mailbag_hand_on(struct av_peer *from, struct av_peer *to)
{
    const av_time now = to->endpoint->now;
    const bool was_in_use = from->mailbag.is_in_use;
    AV_LIST_EACH (node, &from->mailbag.waiting.list)
        AV_CONTAINER(node, struct letter, in_bag)->posted_at = now;
    move_all(&from->mailbag.waiting, &to->mailbag.waiting);
    drop_all(&from->mailbag.unconfirmed);
    av_mailbag_set_in_use(from, false);
    av_mailbag_set_in_use(to, to->mailbag.is_in_use || was_in_use);
    to->mailbag.moved_at = to->asked_at = now;
}

void av_mailbag_set_in_use(struct av_peer *peer, bool is_in_use)
{
    uint32_t *count = &peer->endpoint->correspondents;
    if (peer->mailbag.is_in_use == is_in_use || (is_in_use && *count >= MOST_IN_USE))
        return;
    av_visitor_unlist(peer);
    peer->mailbag.is_in_use = is_in_use;
    *count = is_in_use ? *count + 1 : *count - 1;
}
