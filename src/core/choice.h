/* Finding the backend that reaches a peer. */
#ifndef AV_CORE_CHOICE_H
#define AV_CORE_CHOICE_H

#include "core/node.h"

struct av_choice {
    /* The peer's path while none is open. It takes nothing, and starts the search when asked to. */
    struct av_path stand_in;
    struct av_path *paths[AV_MOST_TRANSPORTS]; /* by rank; made when first needed */
    struct av_timer timer;
    uint8_t tried; /* how many this search has started */
    bool is_wanted;
    /* Our last answers may have gone with a path that broke, and the peer may ask again. */
    av_time in_doubt_until;
    bool has_inquired;
};

void av_choice_open(struct av_peer *peer, const struct av_location *location);
void av_choice_close(struct av_peer *peer);
/* A QP has named the peer. */
void av_choice_anticipate(struct av_peer *peer);
/* Closes every path without a word, as an injected fault. The next piece opens another. */
void av_choice_sever(struct av_peer *peer, enum av_break cause);
/* As after a break, our last answers may not have reached it. */
void av_choice_doubt(struct av_peer *peer);
/* Whether the peer may still ask for what a break has lost. If so, it is called once, since a peer
 * that has ended breaks the path in the same way, and need not be waited for. */
bool av_choice_is_in_doubt(struct av_peer *peer);
/* The injected faults have changed. */
void av_choice_follow_faults(struct av_peer *peer);
/* As av_transport_admit. */
struct av_path *av_choice_admit(struct av_peer *peer, struct av_transport *transport);

#endif
