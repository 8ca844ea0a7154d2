/* Records that one writer changes while others, who may not hold it up, copy them. */
#ifndef AV_MONITOR_EDITION_H
#define AV_MONITOR_EDITION_H

#include <sched.h>
#include <stdatomic.h>
#include <stdint.h>
#include <string.h>

typedef uint32_t __attribute__((may_alias)) av_edition_word;

/* Records are aligned to four bytes, and their size is a multiple of that. */
static inline void av_edition_write(_Atomic uint32_t *edition, void *record, const void *news,
                                    size_t bytes)
{
    const uint32_t before = atomic_load_explicit(edition, memory_order_relaxed);
    atomic_store_explicit(edition, before + 1, memory_order_relaxed);
    for (size_t i = 0; i < bytes / sizeof(av_edition_word); i++)
        __atomic_store_n((av_edition_word *)record + i, ((const av_edition_word *)news)[i],
                         __ATOMIC_RELEASE);
    atomic_store_explicit(edition, before + 2, memory_order_release);
}

/* A writer that was stopped halfway is not waited for, and then the copy may be a mixture. */
static inline void av_edition_read(const _Atomic uint32_t *edition, const void *record, void *copy,
                                   size_t bytes)
{
    enum {
        TRIES = 100
    };
    for (unsigned try = 0; try < TRIES; try++) {
        const uint32_t before = atomic_load_explicit(edition, memory_order_acquire);
        for (size_t i = 0; i < bytes / sizeof(av_edition_word); i++)
            ((av_edition_word *)copy)[i] =
                __atomic_load_n((const av_edition_word *)record + i, __ATOMIC_ACQUIRE);
        if (before % 2 == 0 && atomic_load_explicit(edition, memory_order_relaxed) == before)
            return;
        sched_yield();
    }
}

#endif
