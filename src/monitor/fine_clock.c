#include "monitor/fine_clock.h"

#if defined(__x86_64__)

#define SHORTEST_BASE AV_MILLISECOND
/* The counter and the clock part ways when the machine is suspended. */
#define LONGEST_BASE AV_SECOND

enum {
    TRUSTED_CYCLES = 1 << 18,
    /* A reading that took longer was interrupted. */
    SLOWEST_READING = 1000,
    /* Two measures of the rate agree to within one part in this. */
    STEADINESS = 128,
};

AV_ASIDE av_time av_fine_clock_set(struct av_fine_clock *clock)
{
    const uint64_t before = __builtin_ia32_rdtsc();
    const av_time now = av_clock();
    const uint64_t spent = __builtin_ia32_rdtsc() - before;
    if (spent > SLOWEST_READING)
        return now;
    clock->last = (struct av_clock_reading){now, before + spent / 2};
    const av_time base = now - clock->origin.time;
    const uint64_t cycles = clock->last.cycles - clock->origin.cycles;
    if (base > LONGEST_BASE || clock->origin.time == 0) {
        clock->origin = clock->last;
    } else if (base > SHORTEST_BASE) {
        const bool is_sane = cycles > base / 4 && cycles < base * 16;
        const uint64_t rate = is_sane ? (base << AV_RATE_SHIFT) / cycles : 0;
        const uint64_t change = rate > clock->rate ? rate - clock->rate : clock->rate - rate;
        /* The counter jumps when the process is restored, and may then have another speed. */
        const bool has_jumped = !is_sane || (clock->rate && change > clock->rate / STEADINESS);
        clock->rate = has_jumped ? 0 : rate;
        clock->trusted_cycles = has_jumped ? 0 : TRUSTED_CYCLES;
        if (has_jumped)
            clock->origin = clock->last;
    }
    return now;
}

#else

av_time av_fine_clock_set(struct av_fine_clock *clock)
{
    (void)clock;
    return av_clock();
}

#endif
