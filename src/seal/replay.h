/* Which of a sender's numbered messages have come. Zeroed, none has. */
#ifndef AV_SEAL_REPLAY_H
#define AV_SEAL_REPLAY_H

#include <stdbool.h>
#include <stdint.h>

enum {
    /* A message that so many have overtaken counts as seen. */
    AV_REPLAY_WINDOW = 2048
};

struct av_replay_window {
    uint64_t end; /* past the highest number */
    uint64_t seen[AV_REPLAY_WINDOW / 64];
};

bool av_replay_is_new(const struct av_replay_window *window, uint64_t number);
/* For a new message that has proved genuine. */
void av_replay_note(struct av_replay_window *window, uint64_t number);

#endif
