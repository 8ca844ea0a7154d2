/* A replay's long messages between hosts. Those of one pair of ranks go in turn, and pairs share a
 * link or an interface equally, so when one arrives is known only once it has. */
#ifndef AV_PLACE_RANKS_STREAMS_H
#define AV_PLACE_RANKS_STREAMS_H

#include "place/index.h"
#include "place/ranks/agenda.h"
#include "place/ranks/problem.h"

#define NO_MESSAGE UINT32_MAX

struct streams {
    const struct problem *problem;
    const uint32_t *placement;
    struct index pairs, narrows_index;
    struct stream *streams;   /* for each pair */
    struct narrows *narrows;  /* the links and interfaces that have been used */
    struct agenda agenda;     /* of those */
    uint32_t *passage_places; /* for their own agendas */
    uint32_t *next_messages;  /* for each message, the next of its pair */
};

struct streams streams_make(const struct problem *problem, const uint32_t *placement);
void streams_free(struct streams *streams);

void streams_add(struct streams *streams, uint32_t message, double now);

/* At the time that its agenda is due. Returns the message whose last byte has then left, or
 * NO_MESSAGE. */
uint32_t streams_advance(struct streams *streams);

#endif
