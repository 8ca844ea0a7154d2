/* Structures that begin with a key, which is text, in the order of their keys. */
#ifndef AV_SCHED_AGENT_CATALOG_H
#define AV_SCHED_AGENT_CATALOG_H

#include <stddef.h>
#include <stdint.h>

/* Begins as zeroes. */
struct catalog {
    void **items;
    size_t count;
};

/* The index of the first item whose key is not before this one. */
size_t catalog_place(const struct catalog *catalog, const char *key);
void *catalog_find(const struct catalog *catalog, const char *key);
/* Its key must be new. */
void catalog_add(struct catalog *catalog, void *item);
/* These two free the items too. */
void catalog_drop(struct catalog *catalog, void *item);
void catalog_free(struct catalog *catalog);

/* FNV-1a. Ids and files depend on it. */
uint64_t digest_of(const void *bytes, size_t length);

#endif
