#include "backend_rdma/index.h"

#include <errno.h>
#include <stdlib.h>

enum {
    FIRST_SLOTS = 16
};

struct av_lock av_index_lock;

static void fill(struct av_index_slot *slot, uint64_t key, void *value)
{
    atomic_store_explicit(&slot->key, key, memory_order_release);
    atomic_store_explicit(&slot->value, value, memory_order_release);
}

static bool grow(struct av_index *index)
{
    struct av_index_table *old = index->table;
    const size_t slots = old ? 2 * (old->mask + 1) : FIRST_SLOTS;
    struct av_index_table *table = calloc(1, sizeof *table + slots * sizeof table->slots[0]);
    if (!table)
        return false;
    table->mask = slots - 1;
    table->outgrown = old;
    for (size_t at = 0; old && at <= old->mask; at++) {
        const struct av_index_slot *slot = &old->slots[at];
        if (slot->value)
            fill(av_index_slot(table, slot->key), slot->key, slot->value);
    }
    index->table = table;
    return true;
}

bool av_index_put(struct av_index *index, uint64_t key, void *value)
{
    if ((!index->table || 2 * index->count > index->table->mask) && !grow(index))
        return false;
    struct av_index_slot *slot = av_index_slot(index->table, key);
    index->count += !slot->value;
    index->edition++;
    fill(slot, key, value);
    index->edition++;
    return true;
}

void av_index_remove(struct av_index *index, uint64_t key, const void *value)
{
    if (av_index_peek(index, key) != value)
        return;
    struct av_index_table *table = index->table;
    const size_t mask = table->mask;
    size_t hole = (size_t)(av_index_slot(table, key) - table->slots);
    index->count--;
    index->edition++;
    /* Those that had to pass the hole move up into it. */
    for (size_t at = (hole + 1) & mask; table->slots[at].value; at = (at + 1) & mask) {
        const struct av_index_slot *slot = &table->slots[at];
        if (((at - av_index_home(table, slot->key)) & mask) >= ((at - hole) & mask)) {
            fill(&table->slots[hole], slot->key, slot->value);
            hole = at;
        }
    }
    fill(&table->slots[hole], 0, NULL);
    index->edition++;
}

void *av_index_find_slowly(const struct av_index *index, uint64_t key)
{
    const int saved_errno = errno;
    av_lock(&av_index_lock);
    void *value = av_index_peek(index, key);
    av_unlock(&av_index_lock);
    errno = saved_errno;
    return value;
}
