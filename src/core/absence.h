/* Peers that move, and an endpoint's own moves. docs/moving.md has the protocol.
 *
 * A peer is known by its home, the location that its QP numbers point to. While either end is away,
 * its QPs and datagrams wait with a *holder*: a peer with no path, which never gives up. When the
 * two have recognised each other again, they go over to the peer at the place where that happened.
 */
#ifndef AV_CORE_ABSENCE_H
#define AV_CORE_ABSENCE_H

#include "core/backend.h"
#include "core/list.h"

enum {
    AV_LONGEST_ABSENCE_SECONDS = 7 * 24 * 3600
};

struct av_absence {
    struct av_location home;
    struct av_list in_homes; /* unless it is at home, and no holder */
    uint64_t own_token, their_token;
    struct av_timer timer;
    av_time backoff;

    bool is_holder;
    bool must_call;     /* of a holder: it doesn't know where we are */
    av_time away_for;   /* what it has asked for, if it has left */
    av_time held_until; /* 0 until that is known */

    av_time gone_at; /* when nothing listened where it had moved to */
    /* Of a forwarder: a place that it names, where nobody has answered. */
    struct av_location silent_place;
    av_time distrusted_until;

    uint16_t their_pause; /* as in its last LEAVE */
    bool owes_answer;     /* while it has last words: one of them answers a note */
    bool awaits_farewell;
    bool has_said_farewell;
    bool is_courier; /* the farewell is for the holder with that home */
    struct av_location errand;
};

void av_absence_open(struct av_peer *peer, const struct av_location *home);
void av_absence_close(struct av_peer *peer);

/* The peer with that home, if it is a holder or is elsewhere. */
struct av_peer *av_absence_find(struct av_endpoint *endpoint, const struct av_location *home);
/* For an endpoint that is paused, or not at home, and meets a new peer. NULL if there is no memory.
 */
struct av_peer *av_absence_introduce(struct av_endpoint *endpoint, const struct av_location *home);

void av_absence_take_note(struct av_peer *peer, const struct av_piece *piece);
/* Says where the endpoint with this home is now. */
void av_absence_forward(struct av_peer *peer);
/* Whether the peer is at the home of `known`, which has moved and may have ended since. If so, it
 * begins to find that out. */
bool av_absence_may_succeed(const struct av_peer *peer, struct av_peer *known);
/* An open path has broken, or none was found. */
void av_absence_note_break(struct av_peer *peer, enum av_break cause);

/* An endpoint's own move, in this order. */
void av_absence_leave(struct av_endpoint *endpoint, uint32_t seconds);
/* NULL once all have answered. */
const struct av_peer *av_absence_awaited(struct av_endpoint *endpoint);
/* Only holders remain, and time stands still for them. */
void av_absence_part(struct av_endpoint *endpoint);
/* With its transports open again; or in place of parting. */
void av_absence_return(struct av_endpoint *endpoint, av_time least_wait);
/* One that had said farewell, and has neither welcomed it nor left itself; or NULL. */
const struct av_peer *av_absence_unwelcoming(struct av_endpoint *endpoint);

/* The one with that home is said to be there. */
void av_absence_expect(struct av_endpoint *endpoint, const struct av_location *home,
                       const struct av_location *place);

#endif
