/* How a QP number points to an endpoint on its host.
 *
 * The high 10 bits name a block of 16,384 numbers. Blocks 1 to 959 are a slot each, for endpoints
 * that many QPs share. Blocks 960 to 1022 are cut into slots of 256 numbers, for endpoints that
 * serve one QP at a time. Blocks 0 and 1023 hold InfiniBand's special numbers. */
#ifndef AV_CORE_SLOT_H
#define AV_CORE_SLOT_H

#include "core/limits.h"

#include <stdbool.h>

enum {
    AV_SHARED_SLOT_QPS = 1 << 14,
    AV_PRIVATE_SLOT_QPS = 1 << 8,
    AV_FIRST_PRIVATE_QP = (1 + AV_SHARED_SLOTS) * AV_SHARED_SLOT_QPS,
};

static inline uint32_t av_slot_qp_count(uint32_t slot)
{
    return slot < AV_SHARED_SLOTS ? AV_SHARED_SLOT_QPS : AV_PRIVATE_SLOT_QPS;
}

static inline uint32_t av_slot_first_qp(uint32_t slot)
{
    if (slot < AV_SHARED_SLOTS)
        return (1 + slot) * AV_SHARED_SLOT_QPS;
    return AV_FIRST_PRIVATE_QP + (slot - AV_SHARED_SLOTS) * AV_PRIVATE_SLOT_QPS;
}

/* False if no endpoint gives out this number. */
static inline bool av_slot_of_qp(uint32_t number, uint32_t *slot)
{
    if (number < AV_FIRST_PRIVATE_QP)
        *slot = number / AV_SHARED_SLOT_QPS - 1;
    else
        *slot = AV_SHARED_SLOTS + (number - AV_FIRST_PRIVATE_QP) / AV_PRIVATE_SLOT_QPS;
    return *slot < AV_SLOTS;
}

#endif
