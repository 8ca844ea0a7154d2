/* Seeded chance. A roll depends on its three arguments alone, and so is repeatable. */
#ifndef AV_INJECT_DICE_H
#define AV_INJECT_DICE_H

#include <stdbool.h>
#include <stdint.h>

typedef uint32_t av_chance; /* in millionths of a percent */

#define AV_PERCENT UINT32_C(1000000)
#define AV_CERTAIN (100 * AV_PERCENT)

/* SplitMix64's constants. */
static inline uint64_t av_scramble(uint64_t word)
{
    word += UINT64_C(0x9e3779b97f4a7c15);
    word = (word ^ word >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    word = (word ^ word >> 27) * UINT64_C(0x94d049bb133111eb);
    return word ^ word >> 31;
}

static inline uint64_t av_roll(uint64_t seed, uint64_t die, uint64_t turn)
{
    return av_scramble(av_scramble(av_scramble(seed) ^ die) ^ turn);
}

static inline bool av_roll_hits(uint64_t roll, av_chance chance)
{
    return roll % AV_CERTAIN < chance;
}

#endif
