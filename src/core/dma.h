/* Copies to and from the program's memory, which stand in for an adapter's DMA.
 *
 * Programs order these against their own accesses by means that ThreadSanitizer can't see, so
 * they don't go through memcpy, which it intercepts. */
#ifndef AV_CORE_DMA_H
#define AV_CORE_DMA_H

#include <stddef.h>
#include <stdint.h>

void av_dma_copy(uint8_t *to, const uint8_t *from, size_t length);

/* Stores the last word once, and after all that came before: programs spin on it. */
void av_dma_copy_in_order(uint8_t *to, const uint8_t *from, size_t length);

/* Asks for a cache line that we shall soon store to. */
static inline void av_prefetch_to_store(const void *place)
{
#if defined(__x86_64__)
    /* The builtin would ask only to read it, unless the whole build were for newer processors. */
    __asm__ volatile("prefetchw (%0)" : : "r"(place));
#else
    __builtin_prefetch(place, 1);
#endif
}

/* Atomic against the processors too. Both return the old value. */
uint64_t av_dma_fetch_add(uint64_t *target, uint64_t addend);
uint64_t av_dma_compare_swap(uint64_t *target, uint64_t expected, uint64_t replacement);

#endif
