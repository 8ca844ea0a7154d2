#include "core/absence.h"

#include "core/holder.h"
#include "core/homes.h"
#include "core/limits.h"

static struct av_peer *peer_of(struct av_list *node)
{
    return AV_CONTAINER(node, struct av_peer, in_endpoint);
}

static void ask_for_farewell(struct av_peer *peer)
{
    struct av_peer *relation =
        peer->absence.is_courier ? av_absence_find(peer->endpoint, &peer->absence.errand) : peer;
    if (av_list_is_empty(&peer->last_words) || peer->absence.backoff == 0)
        av_holder_send(peer, relation ? relation : peer, AV_NOTE_LEAVE);
    av_holder_back_off(peer);
}

static void expire(struct av_timer *timer, av_time now)
{
    (void)now;
    struct av_peer *peer = AV_CONTAINER(timer, struct av_peer, absence.timer);
    if (peer->absence.is_holder)
        av_holder_act(peer);
    else if (peer->absence.awaits_farewell)
        ask_for_farewell(peer);
}

void av_absence_open(struct av_peer *peer, const struct av_location *home)
{
    peer->absence.home = *home;
    av_list_init(&peer->absence.in_homes);
    av_timer_init(&peer->absence.timer, expire);
}

void av_absence_close(struct av_peer *peer)
{
    av_list_remove(&peer->absence.in_homes);
    av_timer_cancel(&peer->endpoint->timers, &peer->absence.timer);
}

struct av_peer *av_absence_find(struct av_endpoint *endpoint, const struct av_location *home)
{
    struct av_list *bucket = av_endpoint_home_bucket(endpoint, home);
    AV_LIST_EACH (node, bucket) {
        struct av_peer *peer = AV_CONTAINER(node, struct av_peer, absence.in_homes);
        if (av_location_equal(&peer->absence.home, home))
            return peer;
    }
    return NULL;
}

/* With no token yet, it is known by being where we were told that it is. */
static bool shows_itself(const struct av_peer *holder, const struct av_peer *sender,
                         const struct av_note *note)
{
    return holder->absence.their_token
               ? note->token == holder->absence.their_token
               : av_location_equal(&holder->path->location, &sender->path->location);
}

/* The holder of the note's sender, made now if need be. NULL if it isn't who it says. */
static struct av_peer *holder_for(struct av_peer *peer, const struct av_note *note)
{
    struct av_peer *known = av_absence_find(peer->endpoint, &note->location);
    if (known && known->absence.is_holder)
        return shows_itself(known, peer, note) ? known : NULL;
    /* A newcomer at the home of one that is elsewhere must not stand in its way. */
    const bool is_own =
        known ? known == peer : av_location_equal(&peer->absence.home, &note->location);
    return is_own ? av_holder_split_off(peer) : NULL;
}

static void take_leave(struct av_peer *peer, const struct av_note *note)
{
    struct av_peer *holder = holder_for(peer, note);
    peer->absence.their_pause = note->pause;
    if (holder) {
        holder->absence.their_token = note->token;
        holder->absence.away_for =
            AV_MIN(AV_MAX(note->seconds, 1), AV_LONGEST_ABSENCE_SECONDS) * AV_SECOND;
        av_holder_wait(holder, holder->absence.away_for);
    }
    /* One that we don't know needs no waiting for, but mustn't be kept either. */
    if (holder || av_list_is_empty(&peer->qps))
        av_holder_send(peer, holder ? holder : peer, AV_NOTE_FAREWELL);
    peer->absence.has_said_farewell = true;
}

static void take_farewell(struct av_peer *peer, const struct av_note *note)
{
    /* One to a pause that was called off: it has heard since that we are back. */
    if (note->pause != peer->endpoint->pauses)
        return;
    if (peer->absence.is_courier)
        peer->absence.awaits_farewell = false;
    struct av_peer *holder = peer->absence.awaits_farewell ? av_holder_split_off(peer) : NULL;
    if (holder)
        holder->absence.their_token = note->token;
}

static void take_return(struct av_peer *peer, const struct av_note *note)
{
    struct av_endpoint *endpoint = peer->endpoint;
    struct av_peer *known = av_absence_find(endpoint, &note->location);
    if (endpoint->presence != AV_PRESENT)
        return;
    if (known && known->absence.is_holder) {
        if (!shows_itself(known, peer, note)) {
            if (!known->absence.their_token)
                av_homes_ask(endpoint, &note->location);
            return;
        }
        av_holder_merge(known, peer);
    } else if (!av_location_equal(&peer->absence.home, &note->location)) {
        if (note->kind == AV_NOTE_RETURN)
            av_homes_check_claim(peer, &note->location);
        return;
    } else if (note->kind == AV_NOTE_RETURN) {
        /* Our welcome may have been lost, and then it has ignored what followed. */
        av_holder_start_over(peer);
    }
    peer->absence.their_token = note->token;
    if (note->kind == AV_NOTE_RETURN)
        av_holder_send(peer, peer, AV_NOTE_WELCOME);
}

void av_absence_take_note(struct av_peer *peer, const struct av_piece *piece)
{
    const struct av_note note = av_note_of(piece);
    /* Questions are repeated, so one that reads no answers is owed only one. */
    const bool may_ask = !peer->absence.owes_answer || av_list_is_empty(&peer->last_words);
    if (note.kind == AV_NOTE_LEAVE && may_ask)
        take_leave(peer, &note);
    else if (note.kind == AV_NOTE_FAREWELL)
        take_farewell(peer, &note);
    else if ((note.kind == AV_NOTE_RETURN && may_ask) || note.kind == AV_NOTE_WELCOME)
        take_return(peer, &note);
    else if (note.kind == AV_NOTE_WHERE && av_endpoint_is_at_home(peer->endpoint))
        av_absence_forward(peer);
    else if (note.kind == AV_NOTE_MOVED)
        av_homes_take_answer(peer, &note.location);
}

void av_absence_note_break(struct av_peer *peer, enum av_break cause)
{
    struct av_absence *absence = &peer->absence;
    absence->has_said_farewell = false;
    absence->awaits_farewell &= cause != AV_BREAK_PEER_GONE;
    /* A new process may have its home by now. */
    if (cause == AV_BREAK_PEER_GONE && !absence->is_holder &&
        !av_location_equal(&absence->home, &peer->path->location)) {
        absence->gone_at = peer->endpoint->now;
        av_homes_ask(peer->endpoint, &absence->home);
    }
}

static bool is_worth_telling(const struct av_peer *peer)
{
    return !peer->absence.is_holder && av_holder_has_charges(peer);
}

static void tell_of_leaving(struct av_peer *peer)
{
    av_peer_release_acks(peer);
    av_peer_transmit(peer);
    peer->absence.awaits_farewell = true;
    peer->absence.backoff = 0;
    ask_for_farewell(peer);
}

/* It may have heard that we are back, though its welcome has not come yet. */
static void tell_by_courier(const struct av_peer *holder)
{
    struct av_peer *courier = av_endpoint_peer_at(holder->endpoint, &holder->path->location);
    if (courier && !is_worth_telling(courier)) {
        courier->absence.is_courier = true;
        courier->absence.errand = holder->absence.home;
        tell_of_leaving(courier);
    }
}

void av_absence_leave(struct av_endpoint *endpoint, uint32_t seconds)
{
    endpoint->presence = AV_LEAVING;
    endpoint->absence_seconds = seconds;
    endpoint->pauses++;
    AV_LIST_EACH (node, &endpoint->peers) {
        struct av_peer *peer = peer_of(node);
        if (is_worth_telling(peer))
            tell_of_leaving(peer);
        else if (peer->absence.must_call)
            tell_by_courier(peer);
    }
}

const struct av_peer *av_absence_awaited(struct av_endpoint *endpoint)
{
    AV_LIST_EACH (node, &endpoint->peers) {
        struct av_peer *peer = peer_of(node);
        if (peer->absence.awaits_farewell ||
            (peer->absence.has_said_farewell && !av_peer_settle(peer)))
            return peer;
    }
    return NULL;
}

void av_absence_part(struct av_endpoint *endpoint)
{
    endpoint->presence = AV_PAUSED;
    AV_LIST_EACH (node, &endpoint->peers) {
        struct av_peer *peer = peer_of(node);
        if (is_worth_telling(peer))
            av_holder_become(peer);
        else if (!peer->absence.is_holder)
            av_peer_destroy(peer);
    }
}

void av_absence_return(struct av_endpoint *endpoint, av_time least_wait)
{
    /* Those that have not answered yet may still do so, and must then hear that we are back. */
    AV_LIST_EACH (node, &endpoint->peers) {
        struct av_peer *peer = peer_of(node);
        if (peer->absence.is_courier)
            peer->absence.is_courier = peer->absence.awaits_farewell = false;
        if (peer->absence.awaits_farewell && !av_holder_split_off(peer))
            av_holder_become(peer);
    }
    endpoint->presence = AV_PRESENT;
    AV_LIST_EACH (node, &endpoint->peers) {
        struct av_peer *peer = peer_of(node);
        if (peer->absence.is_holder) {
            peer->absence.must_call = true;
            peer->absence.held_until = 0;
            av_holder_wait(peer, AV_MAX(peer->absence.away_for, least_wait));
        }
        av_peer_has_room(peer);
    }
}

const struct av_peer *av_absence_unwelcoming(struct av_endpoint *endpoint)
{
    AV_LIST_EACH (node, &endpoint->peers) {
        const struct av_absence *absence = &peer_of(node)->absence;
        if (absence->must_call && absence->their_token && !absence->away_for)
            return peer_of(node);
    }
    return NULL;
}

void av_absence_expect(struct av_endpoint *endpoint, const struct av_location *home,
                       const struct av_location *place)
{
    struct av_peer *holder = av_absence_find(endpoint, home);
    if (holder && holder->absence.is_holder) {
        holder->choice.stand_in.location = *place;
        holder->absence.must_call = true;
        av_holder_wait(holder, 0);
    }
}
