#include "core/keys.h"

#include "core/because.h"
#include "core/lanes.h"
#include "core/limits.h"
#include "core/system.h"

#include <stdlib.h>

/* Keys are wholly random, and drawn until one falls on a free slot. Keys with distinct slots keep
 * distinct slots when the table doubles. Readers hold a lane's lock and no other. */
static _Atomic(struct av_key_table *) keys;
static uint32_t key_count;

enum {
    FIRST_TABLE_SIZE = 64
};

static _Atomic(struct av_region_card *) *slot_of(struct av_key_table *table, uint32_t key)
{
    return &table->slots[av_key_slot(key, table->size)];
}

uint64_t av_key_table_place(void)
{
    return (uintptr_t)&keys;
}

static void replace_table(struct av_key_table *table)
{
    struct av_key_table *old = atomic_exchange(&keys, table);
    av_lanes_revoke(NULL);
    free(old);
}

static int make_room(void)
{
    struct av_key_table *old = keys;
    if (key_count >= AV_MAX_MR)
        return AV_BECAUSE(ENOMEM, "the process has %d regions and windows, the most that it can",
                          AV_MAX_MR);
    if (old && key_count < old->size / 2)
        return 0;
    const uint32_t size = old ? 2 * old->size : FIRST_TABLE_SIZE;
    struct av_key_table *table = calloc(1, sizeof *table + size * sizeof table->slots[0]);
    if (!table)
        return -ENOMEM;
    table->size = size;
    for (uint32_t i = 0; old && i < old->size; i++) {
        struct av_region_card *card = old->slots[i];
        if (card)
            *slot_of(table, card->key) = card;
    }
    replace_table(table);
    return 0;
}

int av_key_add(struct av_key_entry *entry, struct av_list *list)
{
    const int error = make_room();
    if (error)
        return error;
    uint32_t key;
    do /* programs use 0 and all ones for "no key", and a window's low byte takes every value */
        key = (uint32_t)av_random();
    while (key <= UINT8_MAX || key >= UINT32_MAX - UINT8_MAX || *slot_of(keys, key));
    entry->card.key = key;
    av_key_resume(entry);
    key_count++;
    entry->owner->users++;
    av_list_init(&entry->in_context);
    av_list_append(list, &entry->in_context);
    return 0;
}

void av_key_suspend(struct av_key_entry *entry)
{
    *slot_of(keys, entry->card.key) = NULL;
    av_lanes_revoke(entry);
}

void av_key_resume(struct av_key_entry *entry)
{
    *slot_of(keys, entry->card.key) = &entry->card;
}

void av_key_remove(struct av_key_entry *entry)
{
    av_key_suspend(entry);
    /* A peer that reads a table as it is replaced may follow a stale pointer. */
    __atomic_store_n(&entry->card.key, 0, __ATOMIC_RELAXED);
    if (--key_count == 0)
        replace_table(NULL);
    entry->owner->users--;
    av_list_remove(&entry->in_context);
}

struct av_key_entry *av_key_find(uint32_t key)
{
    struct av_key_table *table = atomic_load_explicit(&keys, memory_order_acquire);
    if (!table)
        return NULL;
    struct av_region_card *card = atomic_load_explicit(slot_of(table, key), memory_order_acquire);
    return card ? AV_CONTAINER(card, struct av_key_entry, card) : NULL;
}
