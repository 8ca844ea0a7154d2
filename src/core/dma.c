#include "core/dma.h"

#include <stdbool.h>

#define UNSEEN_BY_TSAN __attribute__((no_sanitize("thread")))

typedef uint8_t block __attribute__((vector_size(16), aligned(1), may_alias));
typedef uint64_t word __attribute__((aligned(1), may_alias));
typedef uint32_t half_word __attribute__((aligned(1), may_alias));

/* Keeps the compiler from turning a loop back into memcpy. */
#define OPAQUE(pointer) __asm__("" : "+r"(pointer))

/* Two moves that may overlap cover any length from one to two of their size. */
#define COPY_ENDS(type, to, from, length)                      \
    do {                                                       \
        *(type *)(to) = *(const type *)(from);                 \
        *(type *)((to) + (length) - sizeof(type)) =            \
            *(const type *)((from) + (length) - sizeof(type)); \
    } while (0)

UNSEEN_BY_TSAN static void copy_blocks(uint8_t *to, const uint8_t *from, size_t length)
{
    const size_t step = 2 * sizeof(block);
    for (size_t at = 0; at < length - step; at += step) {
        OPAQUE(to);
        COPY_ENDS(block, to + at, from + at, step);
    }
    COPY_ENDS(block, to + length - step, from + length - step, step);
}

UNSEEN_BY_TSAN void av_dma_copy(uint8_t *to, const uint8_t *from, size_t length)
{
    if (length > 2 * sizeof(block)) {
        copy_blocks(to, from, length);
    } else if (length >= sizeof(block)) {
        COPY_ENDS(block, to, from, length);
    } else if (length >= sizeof(word)) {
        COPY_ENDS(word, to, from, length);
    } else if (length >= sizeof(half_word)) {
        COPY_ENDS(half_word, to, from, length);
    } else if (length > 0) {
        COPY_ENDS(uint8_t, to, from, length);
        to[length / 2] = from[length / 2];
    }
}

UNSEEN_BY_TSAN void av_dma_copy_in_order(uint8_t *to, const uint8_t *from, size_t length)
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

UNSEEN_BY_TSAN uint64_t av_dma_fetch_add(uint64_t *target, uint64_t addend)
{
    return __atomic_fetch_add(target, addend, __ATOMIC_SEQ_CST);
}

UNSEEN_BY_TSAN uint64_t av_dma_compare_swap(uint64_t *target, uint64_t expected,
                                            uint64_t replacement)
{
    __atomic_compare_exchange_n(target, &expected, replacement, false, __ATOMIC_SEQ_CST,
                                __ATOMIC_SEQ_CST);
    return expected;
}
