#include "core/holder.h"

#include "core/homes.h"
#include "core/qp.h"
#include "core/system.h"
#include "core/visitors.h"

#define FIRST_BACKOFF (2 * AV_MILLISECOND)
#define LONGEST_BACKOFF (200 * AV_MILLISECOND)
/* A peer that has not answered for this long may have moved too. */
#define SUSPICION (20 * AV_MILLISECOND)

static void set_home(struct av_peer *peer, const struct av_location *home)
{
    struct av_absence *absence = &peer->absence;
    av_list_remove(&absence->in_homes);
    absence->home = *home;
    if (absence->is_holder || !av_location_equal(home, &peer->path->location))
        av_list_append(av_endpoint_home_bucket(peer->endpoint, home), &absence->in_homes);
}

static struct av_peer *create(struct av_endpoint *endpoint, const struct av_location *home,
                              const struct av_location *last_place)
{
    struct av_peer *holder = av_peer_create(endpoint, last_place);
    if (!holder)
        return NULL;
    av_list_append(&endpoint->peers, &holder->in_endpoint);
    holder->absence.is_holder = true;
    set_home(holder, home);
    return holder;
}

static av_time end_of_rnr_wait(const struct av_qp *qp)
{
    return qp->requester.refusal == AV_NOT_REFUSED ? qp->requester.paused_until : 0;
}

void av_holder_start_over(struct av_peer *peer)
{
    AV_LIST_EACH (node, &peer->qps) {
        struct av_qp *qp = AV_CONTAINER(node, struct av_qp, in_peer);
        av_completer_peer_moved(qp, end_of_rnr_wait(qp));
    }
}

static void hand_on(struct av_peer *from, struct av_peer *to)
{
    AV_LIST_EACH (node, &from->qps) {
        struct av_qp *qp = AV_CONTAINER(node, struct av_qp, in_peer);
        const av_time not_ready_until = end_of_rnr_wait(qp);
        av_responder_take_leave(qp);
        av_qp_turn_to(qp, to);
        av_completer_peer_moved(qp, not_ready_until);
        av_direct_publish(qp);
    }
    AV_LIST_EACH (node, &from->deputies) {
        av_list_remove(node);
        av_list_append(&to->deputies, node);
    }
    av_mailbag_hand_on(from, to);
    av_peer_has_room(to);
}

static void hand_on_tokens(struct av_peer *from, struct av_peer *to)
{
    to->absence.own_token = from->absence.own_token;
    to->absence.their_token = from->absence.their_token;
    from->absence.own_token = from->absence.their_token = 0;
}

struct av_peer *av_holder_split_off(struct av_peer *peer)
{
    struct av_peer *holder = create(peer->endpoint, &peer->absence.home, &peer->path->location);
    if (!holder)
        return NULL;
    set_home(peer, &peer->path->location);
    peer->absence.awaits_farewell = false;
    av_timer_cancel(&peer->endpoint->timers, &peer->absence.timer);
    hand_on_tokens(peer, holder);
    hand_on(peer, holder);
    /* So that those with nothing to hold make way, and a flood of them takes bounded memory. */
    if (!av_holder_has_charges(holder))
        av_visitor_arrive(holder);
    return holder;
}

void av_holder_become(struct av_peer *peer)
{
    peer->absence.is_holder = true;
    peer->absence.awaits_farewell = false;
    AV_LIST_EACH (node, &peer->qps)
        av_direct_withdraw(AV_CONTAINER(node, struct av_qp, in_peer));
    av_list_remove(&peer->in_bucket);
    set_home(peer, &peer->absence.home);
    av_choice_sever(peer, AV_BREAK_TRANSIENT);
}

void av_holder_merge(struct av_peer *holder, struct av_peer *peer)
{
    set_home(peer, &holder->absence.home);
    peer->absence.has_said_farewell = false;
    hand_on_tokens(holder, peer);
    hand_on(holder, peer);
    /* Our last answers before we left may have come too late for it. */
    if (holder->absence.must_call)
        av_choice_doubt(peer);
    av_peer_destroy(holder);
}

void av_holder_succeed(struct av_peer *gone, struct av_peer *at_home)
{
    set_home(gone, &gone->path->location);
    gone->absence.own_token = gone->absence.their_token = 0;
    hand_on(gone, at_home);
}

struct av_peer *av_absence_introduce(struct av_endpoint *endpoint, const struct av_location *home)
{
    struct av_peer *holder = create(endpoint, home, home);
    if (holder) {
        holder->absence.must_call = true;
        av_holder_wait(holder, 0);
    }
    return holder;
}

void av_holder_wait(struct av_peer *holder, av_time duration)
{
    struct av_endpoint *endpoint = holder->endpoint;
    struct av_absence *absence = &holder->absence;
    if (endpoint->presence != AV_PRESENT)
        return;
    const av_time patience = endpoint->node->settings.patience_ms * AV_MILLISECOND;
    absence->held_until = AV_MAX(absence->held_until, endpoint->now + AV_MAX(duration, patience));
    absence->backoff = 0;
    av_timer_arm(&endpoint->timers, &absence->timer,
                 absence->must_call ? endpoint->now : absence->held_until);
}

void av_holder_send(struct av_peer *to, struct av_peer *relation, enum av_note_kind kind)
{
    const struct av_endpoint *endpoint = to->endpoint;
    while (relation->absence.own_token == 0)
        relation->absence.own_token = av_random();
    av_note_send(to, &(struct av_note){(uint8_t)kind, endpoint->absence_seconds,
                                       relation->absence.own_token, endpoint->home,
                                       kind == AV_NOTE_FAREWELL ? to->absence.their_pause
                                                                : endpoint->pauses});
}

void av_holder_back_off(struct av_peer *peer)
{
    struct av_absence *absence = &peer->absence;
    absence->backoff = AV_MIN(AV_MAX(2 * absence->backoff, FIRST_BACKOFF), LONGEST_BACKOFF);
    av_timer_arm(&peer->endpoint->timers, &absence->timer, peer->endpoint->now + absence->backoff);
}

static void call(struct av_peer *holder)
{
    const struct av_location *place = &holder->path->location;
    struct av_peer *courier = av_endpoint_peer_at(holder->endpoint, place);
    if (courier && av_list_is_empty(&courier->last_words))
        av_holder_send(courier, holder, AV_NOTE_RETURN);
    if (holder->absence.backoff > SUSPICION && !av_location_equal(place, &holder->absence.home))
        av_homes_ask(holder->endpoint, &holder->absence.home);
}

/* Its QPs go back to its home, and fail in the usual way if nobody is there. */
static bool give_up(struct av_peer *holder)
{
    const struct av_location *home = &holder->absence.home;
    struct av_peer *peer = av_endpoint_peer_at(holder->endpoint, home);
    if (!peer)
        return false;
    if (!av_list_is_empty(&holder->qps))
        av_log_limited(AV_LOG_CAUSE, 0, "the peer at port %u of %s %s", home->port,
                       av_address_format(&home->address).text,
                       holder->absence.away_for
                           ? "has paused, and has not come back in time"
                           : "does not know this process again since it has moved");
    hand_on(holder, peer);
    av_homes_distrust(peer, &holder->path->location);
    av_peer_destroy(holder);
    return true;
}

/* As with no move, a link that is cut for a while costs no QP that can wait. */
static bool can_call_on(const struct av_peer *holder)
{
    const struct av_endpoint *endpoint = holder->endpoint;
    if (!holder->absence.must_call || av_list_is_empty(&holder->qps) ||
        endpoint->now >= holder->absence.held_until + endpoint->absence_seconds * AV_SECOND)
        return false;
    AV_LIST_EACH (node, &holder->qps)
        if (av_completer_is_overdue(AV_CONTAINER(node, struct av_qp, in_peer)))
            return false;
    return true;
}

void av_holder_act(struct av_peer *holder)
{
    const bool is_over = holder->endpoint->now >= holder->absence.held_until;
    if (holder->endpoint->presence != AV_PRESENT ||
        (is_over && !can_call_on(holder) && give_up(holder)))
        return;
    if (holder->absence.must_call)
        call(holder);
    if (holder->absence.must_call || is_over)
        av_holder_back_off(holder);
    else
        av_timer_arm(&holder->endpoint->timers, &holder->absence.timer, holder->absence.held_until);
}
