/* Small arithmetic, and big-endian fields at any alignment. */
#ifndef AV_CORE_NUMBERS_H
#define AV_CORE_NUMBERS_H

#include <endian.h>
#include <linux/types.h>
#include <stdint.h>
#include <string.h>

enum {
    AV_CACHE_LINE = 64
};

#define AV_MIN(a, b) ((a) < (b) ? (a) : (b))
#define AV_MAX(a, b) ((a) > (b) ? (a) : (b))

static inline uint32_t av_power_of_two_from(uint32_t least)
{
    return least <= 1 ? 1 : UINT32_C(1) << (32 - __builtin_clz(least - 1));
}

static inline uint8_t *av_put32(uint8_t *at, uint32_t value)
{
    const __be32 field = htobe32(value);
    memcpy(at, &field, sizeof field);
    return at + sizeof field;
}

static inline uint8_t *av_put64(uint8_t *at, uint64_t value)
{
    const __be64 field = htobe64(value);
    memcpy(at, &field, sizeof field);
    return at + sizeof field;
}

static inline uint32_t av_take32(const uint8_t **at)
{
    __be32 field;
    memcpy(&field, *at, sizeof field);
    *at += sizeof field;
    return be32toh(field);
}

static inline uint64_t av_take64(const uint8_t **at)
{
    __be64 field;
    memcpy(&field, *at, sizeof field);
    *at += sizeof field;
    return be64toh(field);
}

#endif
