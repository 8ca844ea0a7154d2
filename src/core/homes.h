/* Asking a home where its endpoint is, and what follows from the answer. */
#ifndef AV_CORE_HOMES_H
#define AV_CORE_HOMES_H

#include "core/note.h"
#include "core/peer.h"

/* Asks whoever has that home now. */
void av_homes_ask(struct av_endpoint *endpoint, const struct av_location *home);
/* The peer says that it has that home, and shows no token. */
void av_homes_check_claim(const struct av_peer *peer, const struct av_location *home);
/* The peer's MOVED. It speaks for the port that it came from alone. */
void av_homes_take_answer(struct av_peer *peer, const struct av_location *place);
/* Nobody answered at the place that this peer may name. Its QPs get the time to fail. */
void av_homes_distrust(struct av_peer *peer, const struct av_location *place);

#endif
