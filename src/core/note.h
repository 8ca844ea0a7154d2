/* What endpoints tell each other about moving, in a piece with no payload. See docs/wire.md. */
#ifndef AV_CORE_NOTE_H
#define AV_CORE_NOTE_H

#include "core/backend.h"

enum av_note_kind {
    AV_NOTE_LEAVE = 1, /* "I am going, for at most that long" */
    AV_NOTE_FAREWELL,  /* "I have sent all, and will wait" */
    AV_NOTE_RETURN,    /* "I am the one with that home" */
    AV_NOTE_WELCOME,   /* "and I am the one with this" */
    AV_NOTE_WHERE,     /* asks for MOVED */
    AV_NOTE_MOVED,     /* "the endpoint whose home this is listens there" */
};

struct av_note {
    uint8_t kind;
    uint32_t seconds;
    uint64_t token; /* the sender's, for this one peer */
    struct av_location location;
    uint16_t pause; /* LEAVE counts the sender's pauses, and FAREWELL answers one of them */
};

/* Behind all that the peer is owed. It is lost if the path breaks. */
void av_note_send(struct av_peer *peer, const struct av_note *note);
struct av_piece av_note_piece(const struct av_note *note);
struct av_note av_note_of(const struct av_piece *piece);

#endif
