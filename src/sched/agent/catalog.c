#include "sched/agent/catalog.h"

#include "tool/arrays.h"

#include <stdlib.h>
#include <string.h>

size_t catalog_place(const struct catalog *catalog, const char *key)
{
    size_t low = 0;
    for (size_t high = catalog->count; low < high;) {
        const size_t middle = low + (high - low) / 2;
        if (strcmp(catalog->items[middle], key) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

void *catalog_find(const struct catalog *catalog, const char *key)
{
    const size_t place = catalog_place(catalog, key);
    return place < catalog->count && strcmp(catalog->items[place], key) == 0 ? catalog->items[place]
                                                                             : NULL;
}

void catalog_add(struct catalog *catalog, void *item)
{
    const size_t place = catalog_place(catalog, item);
    catalog->items = grow(catalog->items, catalog->count, sizeof *catalog->items);
    memmove(catalog->items + place + 1, catalog->items + place,
            (catalog->count++ - place) * sizeof *catalog->items);
    catalog->items[place] = item;
}

void catalog_drop(struct catalog *catalog, void *item)
{
    const size_t place = catalog_place(catalog, item);
    memmove(catalog->items + place, catalog->items + place + 1,
            (--catalog->count - place) * sizeof *catalog->items);
    free(item);
}

void catalog_free(struct catalog *catalog)
{
    for (size_t i = 0; i < catalog->count; i++)
        free(catalog->items[i]);
    free(catalog->items);
    *catalog = (struct catalog){0};
}

uint64_t digest_of(const void *bytes, size_t length)
{
    uint64_t digest = UINT64_C(0xcbf29ce484222325);
    for (size_t i = 0; i < length; i++)
        digest = (digest ^ ((const uint8_t *)bytes)[i]) * UINT64_C(0x100000001b3);
    return digest;
}
