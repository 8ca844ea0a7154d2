/* CLOCK_MONOTONIC for one thread that reads it millions of times a second: on x86-64 it follows the
 * processor's counter between two real readings. It may step back by a few nanoseconds. */
#ifndef AV_MONITOR_FINE_CLOCK_H
#define AV_MONITOR_FINE_CLOCK_H

#include "core/system.h"

enum {
    AV_RATE_SHIFT = 24
};

struct av_clock_reading {
    av_time time;
    uint64_t cycles;
};

/* Zeroed, it is ready. */
struct av_fine_clock {
    struct av_clock_reading last;
    uint64_t trusted_cycles; /* after `last`; 0 until the rate is known */
    uint64_t rate;           /* nanoseconds for each cycle, shifted */
    struct av_clock_reading origin;
};

av_time av_fine_clock_set(struct av_fine_clock *clock);

static inline av_time av_fine_clock(struct av_fine_clock *clock)
{
#if defined(__x86_64__)
    const uint64_t cycles = __builtin_ia32_rdtsc() - clock->last.cycles;
    if (cycles < clock->trusted_cycles)
        return clock->last.time + (cycles * clock->rate >> AV_RATE_SHIFT);
#endif
    return av_fine_clock_set(clock);
}

#endif
