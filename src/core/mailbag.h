/* A peer's datagrams. Their sends have completed, so those that find the path closed or full wait
 * here as copies, for a bounded time. */
#ifndef AV_CORE_MAILBAG_H
#define AV_CORE_MAILBAG_H

#include "core/backend.h"
#include "core/list.h"

struct av_letters {
    struct av_list list;
    size_t bytes;
};

struct av_mailbag {
    struct av_letters waiting;
    /* The first of those on their way, in case the peer turns out to have been restarted. */
    struct av_letters unconfirmed;
    av_time moved_at; /* when one last left, or it began to fill */
    struct av_timer timer;
    av_time backoff;   /* since the path last took one */
    uint8_t *arriving; /* room for one that comes in parts */
    bool is_in_use;    /* the peer is kept though no QP is connected to it */
};

void av_mailbag_open(struct av_mailbag *bag);
void av_mailbag_close(struct av_peer *peer);

static inline bool av_mailbag_is_empty(const struct av_mailbag *bag)
{
    return bag->waiting.bytes == 0;
}

/* Takes a whole piece. False if the sender should wait; what a stalled peer has no room for is
 * lost. */
bool av_mailbag_add(struct av_peer *peer, const uint8_t *piece, uint32_t length);
/* Queues on the path what that has room for. */
void av_mailbag_drain(struct av_peer *peer);
void av_mailbag_path_broke(struct av_peer *peer, enum av_break cause);
void av_mailbag_found_no_path(struct av_peer *peer, enum av_break cause);
/* The peer has moved. Those that wait begin their time again. */
void av_mailbag_hand_on(struct av_peer *from, struct av_peer *to);
void av_mailbag_set_in_use(struct av_peer *peer, bool is_in_use);

#endif
