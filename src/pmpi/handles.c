#include "pmpi/handles.h"

#include <stdlib.h>

enum {
    FIRST_BITS = 6
};

static struct av_handle_entry **bucket_of(const struct av_handles *table, av_handle handle)
{
    return &table->buckets[handle * UINT64_C(0x9e3779b97f4a7c15) >> (64 - table->bits)];
}

static void link_entry(struct av_handles *table, struct av_handle_entry *entry)
{
    struct av_handle_entry **bucket = bucket_of(table, entry->handle);
    entry->next = *bucket;
    *bucket = entry;
}

static size_t room_of(const struct av_handles *table)
{
    return table->buckets ? (size_t)1 << table->bits : 0;
}

static bool grow(struct av_handles *table)
{
    struct av_handles larger = {.count = table->count,
                                .bits = table->buckets ? table->bits + 1 : FIRST_BITS};
    larger.buckets = av_mpi_allocate(sizeof *larger.buckets << larger.bits);
    if (!larger.buckets)
        return false;
    for (size_t i = 0; i < room_of(table); i++)
        while (table->buckets[i]) {
            struct av_handle_entry *entry = table->buckets[i];
            table->buckets[i] = entry->next;
            link_entry(&larger, entry);
        }
    free(table->buckets);
    *table = larger;
    return true;
}

bool av_handles_add(struct av_handles *table, struct av_handle_entry *entry)
{
    if (table->count >= room_of(table) && !grow(table))
        return false;
    link_entry(table, entry);
    table->count++;
    return true;
}

void av_handles_remove(struct av_handles *table, struct av_handle_entry *entry)
{
    struct av_handle_entry **link = bucket_of(table, entry->handle);
    while (*link != entry)
        link = &(*link)->next;
    *link = entry->next;
    table->count--;
}

struct av_handle_entry *av_handles_find(const struct av_handles *table, av_handle handle)
{
    struct av_handle_entry *entry = table->count ? *bucket_of(table, handle) : NULL;
    while (entry && (entry->handle != handle || entry->is_claimed))
        entry = entry->next;
    return entry;
}

struct av_handle_entry *av_handles_take(struct av_handles *table, av_handle handle)
{
    struct av_handle_entry *entry = av_handles_find(table, handle);
    if (entry)
        av_handles_remove(table, entry);
    return entry;
}
