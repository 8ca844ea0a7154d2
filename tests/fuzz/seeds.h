/* The inputs of the quick tests, which are also libFuzzer's first corpus. */
#ifndef TESTS_FUZZ_SEEDS_H
#define TESTS_FUZZ_SEEDS_H

#include "input.h"
#include "unit/unit.h"

/* Returns the length. Some seeds never make a rare choice, and so stay valid for long. */
static inline size_t make_seed(uint64_t number, uint8_t bytes[INPUT_MOST_BYTES])
{
    const size_t length = (size_t)16 << draw_below(&number, 7);
    const uint32_t wildness = draw_below(&number, 4);
    for (size_t i = 0; i < length; i++)
        bytes[i] =
            (uint8_t)draw_below(&number, draw_below(&number, 3) < wildness ? 256 : INPUT_RARE_FROM);
    return length;
}

#endif
