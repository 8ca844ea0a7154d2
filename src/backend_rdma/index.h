/* A hash table that threads read with no lock, while others change it under av_index_lock. */
#ifndef AV_BACKEND_RDMA_INDEX_H
#define AV_BACKEND_RDMA_INDEX_H

#include "core/lock.h"

#include <stddef.h>

struct av_index_slot {
    _Atomic uint64_t key;
    _Atomic(void *) value; /* NULL if the slot is free */
};

struct av_index_table {
    size_t mask;
    struct av_index_table *outgrown; /* never freed, since a reader may still be in it */
    struct av_index_slot slots[];
};

/* Zeroed, it is empty. */
struct av_index {
    _Atomic(struct av_index_table *) table;
    _Atomic uint32_t edition; /* odd while slots change */
    size_t count;
};

/* One for all indexes. No other lock is taken under it. */
extern __attribute__((visibility("hidden"))) struct av_lock av_index_lock;

/* These two need the lock. Putting replaces what the key had, and fails only for lack of memory.
 * Removing does nothing if the key has another value by now. */
bool av_index_put(struct av_index *index, uint64_t key, void *value);
void av_index_remove(struct av_index *index, uint64_t key, const void *value);

static inline size_t av_index_home(const struct av_index_table *table, uint64_t key)
{
    const uint64_t digest = key * UINT64_C(0x9e3779b97f4a7c15);
    return (size_t)(digest >> 40 ^ digest >> 24) & table->mask;
}

/* The slot that has this key, or else the one that it would get. */
static inline struct av_index_slot *av_index_slot(struct av_index_table *table, uint64_t key)
{
    size_t at = av_index_home(table, key);
    while (table->slots[at].key != key && table->slots[at].value)
        at = (at + 1) & table->mask;
    return &table->slots[at];
}

/* Right only under the lock. */
static inline void *av_index_peek(const struct av_index *index, uint64_t key)
{
    struct av_index_table *table = index->table;
    return table ? av_index_slot(table, key)->value : NULL;
}

__attribute__((cold)) void *av_index_find_slowly(const struct av_index *index, uint64_t key);

/* NULL if there is none. The caller must not hold the lock. */
static inline void *av_index_find(const struct av_index *index, uint64_t key)
{
    const uint32_t edition = index->edition;
    void *value = av_index_peek(index, key);
    return edition % 2 == 0 && edition == index->edition ? value : av_index_find_slowly(index, key);
}

#endif
