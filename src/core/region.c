#include "core/region.h"

#include "core/lanes.h"
#include "core/limits.h"
#include "core/mapping.h"
#include "core/numbers.h"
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
        return -ENOMEM;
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

static int publish(struct av_region_card *card)
{
    const int error = make_room();
    if (error)
        return error;
    do /* programs use 0 and all ones for "no key" */
        card->key = (uint32_t)av_random();
    while (card->key == 0 || card->key == UINT32_MAX || *slot_of(keys, card->key));
    *slot_of(keys, card->key) = card;
    key_count++;
    return 0;
}

static int check_access(unsigned access)
{
    const unsigned remote_stores = IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC;
    const unsigned served = remote_stores | IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_READ |
                            IBV_ACCESS_MW_BIND | IBV_ACCESS_HUGETLB | IBV_ACCESS_OPTIONAL_RANGE;
    const unsigned unserved = IBV_ACCESS_ZERO_BASED | IBV_ACCESS_ON_DEMAND;
    if (access & ~(served | unserved))
        return -EINVAL;
    if ((access & remote_stores) && !(access & IBV_ACCESS_LOCAL_WRITE))
        return -EINVAL;
    return access & unserved ? -EOPNOTSUPP : 0;
}

int av_region_create(struct av_pd *pd, void *address, size_t length, uint64_t iova, unsigned access,
                     struct av_region **created)
{
    int error = check_access(access);
    if (error)
        return error;
    if (length > UINTPTR_MAX - (uintptr_t)address || length > UINT64_MAX - iova)
        return -EINVAL;
    if (length > 0)
        error = av_mapping_check((uintptr_t)address, length, access & IBV_ACCESS_LOCAL_WRITE);
    if (error)
        return error;

    struct av_region *region = malloc(sizeof *region);
    if (!region)
        return -ENOMEM;
    *region = (struct av_region){
        .verbs = {.context = pd->verbs.context,
                  .pd = &pd->verbs,
                  .addr = address,
                  .length = length},
        .card = {.pd = pd, .bytes = address, .iova = iova, .length = length, .access = access},
    };
    av_list_init(&region->in_context);

    av_process_lock();
    error = publish(&region->card);
    if (!error) {
        pd->users++;
        av_list_append(&av_context_of(pd->verbs.context)->regions, &region->in_context);
    }
    av_process_unlock();
    if (error) {
        free(region);
        return error;
    }
    region->verbs.handle = region->verbs.lkey = region->verbs.rkey = region->card.key;
    *created = region;
    return 0;
}

void av_region_destroy(struct av_region *region)
{
    av_process_lock();
    *slot_of(keys, region->card.key) = NULL;
    av_lanes_revoke(region);
    /* A peer that reads a table as it is replaced may follow a stale pointer. */
    __atomic_store_n(&region->card.key, 0, __ATOMIC_RELAXED);
    if (--key_count == 0)
        replace_table(NULL);
    av_pd_of(region->verbs.pd)->users--;
    av_list_remove(&region->in_context);
    av_process_unlock();
    free(region);
}

const struct av_region *av_region_find(const struct av_pd *pd, uint32_t key, uint64_t address,
                                       uint64_t length, unsigned access)
{
    struct av_key_table *table = atomic_load_explicit(&keys, memory_order_acquire);
    if (!table)
        return NULL;
    struct av_region_card *card = atomic_load_explicit(slot_of(table, key), memory_order_acquire);
    if (!card || !av_region_card_opens(card, pd, key, address, length, access))
        return NULL;
    return AV_CONTAINER(card, struct av_region, card);
}

bool av_scatter_is_valid(const struct av_pd *pd, const struct ibv_sge *sges, uint32_t length,
                         unsigned access)
{
    for (const struct ibv_sge *sge = sges; length > 0; sge++) {
        const uint32_t used = AV_MIN(length, sge->length);
        if (used > 0 && !av_region_find(pd, sge->lkey, sge->addr, used, access))
            return false;
        length -= used;
    }
    return true;
}

const struct ibv_sge *av_scatter_seek(const struct ibv_sge *sges, uint32_t offset, uint32_t *skip)
{
    while (offset >= sges->length)
        offset -= sges++->length;
    *skip = offset;
    return sges;
}

bool av_scatter_span(const struct av_pd *pd, const struct ibv_sge *sges, uint32_t offset,
                     uint32_t length, unsigned access, struct av_span *span)
{
    uint32_t skip;
    const struct ibv_sge *sge = av_scatter_seek(sges, offset, &skip);
    span->length = AV_MIN(length, sge->length - skip);
    span->region = av_region_find(pd, sge->lkey, sge->addr + skip, span->length, access);
    if (span->region)
        span->bytes = av_region_at(span->region, sge->addr + skip);
    return span->region != NULL;
}
