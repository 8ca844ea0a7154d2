#include "seal/replay.h"

static unsigned word_of(uint64_t number)
{
    return (unsigned)(number % AV_REPLAY_WINDOW / 64);
}

static uint64_t bit_of(uint64_t number)
{
    return UINT64_C(1) << number % 64;
}

bool av_replay_is_new(const struct av_replay_window *window, uint64_t number)
{
    if (number >= window->end)
        return number != UINT64_MAX;
    return window->end - number <= AV_REPLAY_WINDOW &&
           !(window->seen[word_of(number)] & bit_of(number));
}

void av_replay_note(struct av_replay_window *window, uint64_t number)
{
    if (number >= window->end) {
        for (uint64_t back = 1; back <= number - window->end && back < AV_REPLAY_WINDOW; back++)
            window->seen[word_of(number - back)] &= ~bit_of(number - back);
        window->end = number + 1;
    }
    window->seen[word_of(number)] |= bit_of(number);
}
