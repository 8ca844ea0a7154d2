/* Numbers keys from 0, in the order in which they are first seen. */
#ifndef AV_PLACE_INDEX_H
#define AV_PLACE_INDEX_H

#include <stddef.h>
#include <stdint.h>

#define NOT_INDEXED UINT32_MAX

struct key {
    uint32_t a, b, c;
};

/* Begins as zeroes. */
struct index {
    struct key *keys; /* by their numbers */
    uint32_t count;
    uint32_t *slots;
    size_t slot_count;
};

uint32_t index_find(const struct index *index, struct key key);
/* A key that is new gets the number that `count` had. */
uint32_t index_add(struct index *index, struct key key);
void index_free(struct index *index);

#endif
