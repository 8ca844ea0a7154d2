#include "core/dma.h"

#include <stdbool.h>

#define AV_UNSEEN_BY_TSAN __attribute__((no_sanitize("thread")))

typedef uint8_t block __attribute__((vector_size(16), aligned(1), may_alias));
typedef uint64_t word __attribute__((aligned(1), may_alias));
typedef uint32_t half_word __attribute__((aligned(1), may_alias));

/* Keeps the compiler from turning a loop back into memcpy. */
#define AV_OPAQUE(pointer) __asm__("" : "+r"(pointer))

AV_UNSEEN_BY_TSAN void av_dma_copy(uint8_t *to, const uint8_t *from, size_t length)
{
    size_t at = 0;
    for (; length - at >= 4 * sizeof(block); at += 4 * sizeof(block)) {
        const block *source = (const block *)(from + at);
        block *target = (block *)(to + at);
        AV_OPAQUE(target);
        target[0] = source[0];
        target[1] = source[1];
        target[2] = source[2];
        target[3] = source[3];
    }
    for (; length - at >= sizeof(word); at += sizeof(word)) {
        AV_OPAQUE(to);
        *(word *)(to + at) = *(const word *)(from + at);
    }
    for (; at < length; at++) {
        AV_OPAQUE(to);
        to[at] = from[at];
    }
}

AV_UNSEEN_BY_TSAN void av_dma_copy_in_order(uint8_t *to, const uint8_t *from, size_t length)
{
    if (length == 0)
        return;
    const uintptr_t end = (uintptr_t)to + length;
    size_t last = 1;
    if (length >= sizeof(word) && end % sizeof(word) == 0)
        last = sizeof(word);
    else if (length >= sizeof(half_word) && end % sizeof(half_word) == 0)
        last = sizeof(half_word);

    const size_t rest = length - last;
    av_dma_copy(to, from, rest);
    void *target = to + rest;
    if (last == sizeof(word))
        __atomic_store_n((uint64_t *)target, *(const word *)(from + rest), __ATOMIC_RELEASE);
    else if (last == sizeof(half_word))
        __atomic_store_n((uint32_t *)target, *(const half_word *)(from + rest), __ATOMIC_RELEASE);
    else
        __atomic_store_n((uint8_t *)target, from[rest], __ATOMIC_RELEASE);
}

AV_UNSEEN_BY_TSAN uint64_t av_dma_fetch_add(uint64_t *target, uint64_t addend)
{
    return __atomic_fetch_add(target, addend, __ATOMIC_SEQ_CST);
}

AV_UNSEEN_BY_TSAN uint64_t av_dma_compare_swap(uint64_t *target, uint64_t expected,
                                               uint64_t replacement)
{
    __atomic_compare_exchange_n(target, &expected, replacement, false, __ATOMIC_SEQ_CST,
                                __ATOMIC_SEQ_CST);
    return expected;
}
