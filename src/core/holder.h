/* Holders, for absence.c: making them, their calls, and handing their QPs on. */
#ifndef AV_CORE_HOLDER_H
#define AV_CORE_HOLDER_H

#include "core/note.h"
#include "core/peer.h"

/* Leaves the peer as a stranger, with its path. NULL if there is no memory. */
struct av_peer *av_holder_split_off(struct av_peer *peer);
/* Closes its paths, so no backend may be in a call about it. Needs no memory. */
void av_holder_become(struct av_peer *peer);
/* Destroys the holder. The peer takes over its home too. */
void av_holder_merge(struct av_peer *holder, struct av_peer *peer);
/* One that had moved has ended, and its name and QPs pass to the process that has its home. */
void av_holder_succeed(struct av_peer *gone, struct av_peer *at_home);

static inline bool av_holder_has_charges(const struct av_peer *peer)
{
    return !av_list_is_empty(&peer->qps) || peer->mailbag.is_in_use;
}

/* The peer's QPs send all that is open again, as no retry. */
void av_holder_start_over(struct av_peer *peer);

/* It waits that long at least, and calls at once if it must. */
void av_holder_wait(struct av_peer *holder, av_time duration);
/* When its timer expires. May destroy it. */
void av_holder_act(struct av_peer *holder);

/* A note with this endpoint's home, and the token of `relation`. */
void av_holder_send(struct av_peer *to, struct av_peer *relation, enum av_note_kind kind);
/* The next time for something that is repeated until it is answered. */
void av_holder_back_off(struct av_peer *peer);

#endif
