/* Registered memory, and the keys that open it. */
#ifndef AV_CORE_REGION_H
#define AV_CORE_REGION_H

#include "core/context.h"
#include "core/reach.h"

struct av_region {
    struct av_region_card card; /* our own copy: the program can write to `verbs` */
    struct ibv_mr verbs;
    struct av_list in_context;
};

static inline struct av_region *av_region_of(struct ibv_mr *mr)
{
    return AV_CONTAINER(mr, struct av_region, verbs);
}

int av_region_create(struct av_pd *pd, void *address, size_t length, uint64_t iova, unsigned access,
                     struct av_region **created);
/* When this returns, the memory is not touched again. */
void av_region_destroy(struct av_region *region);

/* For a directory. */
uint64_t av_key_table_place(void);

/* The region that `key` names, if it is in `pd`, grants `access` and holds the range; else NULL.
 * It stays valid while the caller holds its lane's lock. */
const struct av_region *av_region_find(const struct av_pd *pd, uint32_t key, uint64_t address,
                                       uint64_t length, unsigned access);

static inline uint8_t *av_region_at(const struct av_region *region, uint64_t address)
{
    return region->card.bytes + (address - region->card.iova);
}

/* Whether the first `length` bytes of a scatter list are all open to `access`. */
bool av_scatter_is_valid(const struct av_pd *pd, const struct ibv_sge *sges, uint32_t length,
                         unsigned access);

struct av_span {
    uint8_t *bytes;
    uint32_t length;
    const struct av_region *region;
};

/* The entry of a scatter list that holds byte `offset`; `*skip` is its place in that entry. The
 * list must be longer than `offset`. */
const struct ibv_sge *av_scatter_seek(const struct ibv_sge *sges, uint32_t offset, uint32_t *skip);

/* The unbroken memory from byte `offset` on, at most `length` bytes. False if the key fails. */
bool av_scatter_span(const struct av_pd *pd, const struct ibv_sge *sges, uint32_t offset,
                     uint32_t length, unsigned access, struct av_span *span);

#endif
