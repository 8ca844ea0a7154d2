/* Work that stands for a program's own. All in the header, since the MPI program needs it too. */
#ifndef BENCH_MEASURE_LOAD_H
#define BENCH_MEASURE_LOAD_H

#include "base/basics.h"

/* Each turn waits for the one before, so its time depends on little but the core's clock. */
static inline void compute_turns(uint64_t turns)
{
    uint64_t value = turns;
    for (uint64_t i = 0; i < turns; i++) {
        value = value * value + i;
        __asm__ volatile("" : "+r"(value));
    }
}

/* With `turns_per_ms` it is a fixed amount of work, and with 0 a fixed time. */
static inline void bear_load(uint32_t microseconds, uint32_t turns_per_ms)
{
    if (turns_per_ms || microseconds == 0) {
        compute_turns((uint64_t)microseconds * turns_per_ms / 1000);
        return;
    }
    for (const uint64_t end = now() + microseconds * MICROSECOND; now() < end;)
        continue;
}

static inline uint32_t count_turns_per_ms(void)
{
    enum {
        TURNS = 200000,
        TRIES = 20
    };
    uint64_t best = UINT64_MAX;
    for (int i = 0; i < TRIES; i++) {
        const uint64_t start = now();
        compute_turns(TURNS);
        const uint64_t spent = now() - start;
        best = LESSER(best, spent);
    }
    return (uint32_t)(TURNS * MILLISECOND / GREATER(best, 1));
}

static inline double load_balance_of(uint64_t useful, uint64_t others)
{
    return in_units(useful + others, 2 * GREATER(useful, others));
}

#endif
