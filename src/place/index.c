#include "place/index.h"

#include "tool/arrays.h"

#include <stdlib.h>
#include <string.h>

/* A slot holds a key's number plus one. Returns the key's, or the empty one that it would get. */
static uint32_t *slot_of(const struct index *index, struct key key)
{
    uint64_t hash = ((uint64_t)key.a << 32 | key.b) * UINT64_C(0x9e3779b97f4a7c15);
    hash = (hash ^ hash >> 32 ^ (uint64_t)key.c << 16) * UINT64_C(0xd6e8feb86659fd93);
    for (size_t place = (size_t)(hash >> 32);; place++) {
        uint32_t *slot = &index->slots[place & (index->slot_count - 1)];
        if (*slot == 0 || memcmp(&index->keys[*slot - 1], &key, sizeof key) == 0)
            return slot;
    }
}

uint32_t index_find(const struct index *index, struct key key)
{
    return index->count > 0 ? *slot_of(index, key) - 1 : NOT_INDEXED;
}

static void widen(struct index *index)
{
    free(index->slots);
    index->slot_count = index->slot_count > 0 ? 2 * index->slot_count : 16;
    index->slots = allocate(index->slot_count, sizeof *index->slots);
    for (uint32_t i = 0; i < index->count; i++)
        *slot_of(index, index->keys[i]) = i + 1;
}

uint32_t index_add(struct index *index, struct key key)
{
    if (index->count >= index->slot_count / 4 * 3)
        widen(index);
    uint32_t *slot = slot_of(index, key);
    if (*slot == 0) {
        index->keys = grow(index->keys, index->count, sizeof key);
        index->keys[index->count] = key;
        *slot = ++index->count;
    }
    return *slot - 1;
}

void index_free(struct index *index)
{
    free(index->keys);
    free(index->slots);
    *index = (struct index){0};
}
