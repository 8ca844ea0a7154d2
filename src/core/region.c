#include "core/region.h"

#include "core/because.h"
#include "core/mapping.h"
#include "core/names.h"
#include "core/system.h"

#include <stdlib.h>
#include <sys/mman.h>

_Static_assert(offsetof(struct av_region, entry) == 0, "payloads are revoked by either pointer");

static int check_memory(const void *address, size_t length, bool is_writable)
{
    if (av_mapping_check((uintptr_t)address, length, is_writable) == 0)
        return 0;
    return AV_BECAUSE(EFAULT, "the %zu bytes at %p are not all %s", length, address,
                      is_writable && av_mapping_check((uintptr_t)address, length, false) == 0
                          ? "writable, as IBV_ACCESS_LOCAL_WRITE needs"
                          : "mapped and readable");
}

static int check(const void *address, size_t length, uint64_t iova, unsigned access)
{
    if (access & ~(unsigned)AV_ACCESS_FLAGS)
        return AV_BECAUSE(EINVAL, "access has the unknown bits %#x",
                          access & ~(unsigned)AV_ACCESS_FLAGS);
    if ((access & AV_REMOTE_STORES) && !(access & IBV_ACCESS_LOCAL_WRITE))
        return AV_BECAUSE(EINVAL, "%s needs IBV_ACCESS_LOCAL_WRITE too",
                          av_access_names(access & AV_REMOTE_STORES).text);
    if (length > UINTPTR_MAX - (uintptr_t)address || length > UINT64_MAX - iova)
        return AV_BECAUSE(EINVAL,
                          "%zu bytes at %p, iova %#" PRIx64 ", pass the end of all addresses",
                          length, address, iova);
    if (access & IBV_ACCESS_ON_DEMAND)
        return 0;
    return check_memory(address, length, access & IBV_ACCESS_LOCAL_WRITE);
}

static void describe(struct av_region *region, struct av_pd *pd, void *address, size_t length,
                     uint64_t iova, unsigned access)
{
    struct av_key_entry *entry = &region->entry;
    entry->kind = access & IBV_ACCESS_ON_DEMAND ? AV_KEY_OF_REGION_ON_DEMAND : AV_KEY_OF_REGION;
    entry->owner = pd;
    entry->card = (struct av_region_card){
        .pd = entry->kind == AV_KEY_OF_REGION ? pd->domain : NULL,
        .bytes = address,
        .iova = access & IBV_ACCESS_ZERO_BASED ? 0 : iova,
        .length = length,
        .key = entry->card.key,
        .access = access,
    };
    region->verbs.context = pd->verbs.context;
    region->verbs.pd = &pd->verbs;
    region->verbs.addr = address;
    region->verbs.length = length;
}

static void free_region(struct av_region *region)
{
    if (region->entry.kind == AV_KEY_OF_NULL_REGION)
        munmap(region->entry.card.bytes, 2 * (size_t)AV_NULL_REGION_BYTES);
    free(region);
}

static int publish(struct av_region *region, struct av_region **created)
{
    av_process_lock();
    const int error = av_key_add(&region->entry, &av_context_of(region->verbs.context)->regions);
    av_process_unlock();
    if (error) {
        free_region(region);
        return error;
    }
    region->verbs.handle = region->verbs.lkey = region->verbs.rkey = region->entry.card.key;
    *created = region;
    return 0;
}

int av_region_create(struct av_pd *pd, void *address, size_t length, uint64_t iova, unsigned access,
                     struct av_region **created)
{
    const int error = check(address, length, iova, access);
    if (error)
        return error;
    struct av_region *region = calloc(1, sizeof *region);
    if (!region)
        return -ENOMEM;
    describe(region, pd, address, length, iova, access);
    return publish(region, created);
}

int av_region_create_null(struct av_pd *pd, struct av_region **created)
{
    struct av_region *region = calloc(1, sizeof *region);
    if (!region)
        return -ENOMEM;
    void *bytes = mmap(NULL, 2 * (size_t)AV_NULL_REGION_BYTES, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (bytes == MAP_FAILED) {
        free(region);
        return -ENOMEM;
    }
    describe(region, pd, NULL, SIZE_MAX, 0, IBV_ACCESS_LOCAL_WRITE);
    region->entry.kind = AV_KEY_OF_NULL_REGION;
    region->entry.card.pd = NULL;
    region->entry.card.bytes = bytes;
    return publish(region, created);
}

/* Returns -EBUSY if one is bound. */
static int shut_out_windows(struct av_region *region)
{
    int32_t bound = 0;
    if (atomic_compare_exchange_strong(&region->windows, &bound, -1))
        return 0;
    return AV_BECAUSE(EBUSY, "the region of key %#x still has %d windows bound to it",
                      region->entry.card.key, bound);
}

int av_region_change(struct av_region *region, unsigned changes, struct av_pd *pd, void *address,
                     size_t length, unsigned access)
{
    struct av_key_entry *entry = &region->entry;
    uint64_t iova = (uintptr_t)address;
    if (!(changes & IBV_REREG_MR_CHANGE_TRANSLATION)) {
        address = entry->card.bytes;
        length = entry->card.length;
        iova = entry->card.iova;
    }
    pd = changes & IBV_REREG_MR_CHANGE_PD ? pd : entry->owner;
    access = changes & IBV_REREG_MR_CHANGE_ACCESS ? access : entry->card.access;
    if (entry->kind == AV_KEY_OF_NULL_REGION || region->memory_users)
        return AV_BECAUSE(EINVAL, "a null region, or one in device memory, can't be changed");
    if (pd->verbs.context != entry->owner->verbs.context)
        return AV_BECAUSE(EINVAL, "pd is another context's");
    const int error = check(address, length, iova, access);
    if (error)
        return error;
    if (shut_out_windows(region) != 0)
        return -EBUSY;

    av_process_lock();
    av_key_suspend(entry);
    entry->owner->users--;
    describe(region, pd, address, length, iova, access);
    entry->owner->users++;
    region->windows = 0;
    av_key_resume(entry);
    av_process_unlock();
    return 0;
}

int av_region_destroy(struct av_region *region)
{
    if (shut_out_windows(region) != 0)
        return -EBUSY;
    av_process_lock();
    av_key_remove(&region->entry);
    if (region->memory_users)
        --*region->memory_users;
    av_process_unlock();
    free_region(region);
    return 0;
}

static int locate(const struct av_pd *pd, const struct ibv_sge *range, unsigned access,
                  uint8_t **place)
{
    const struct av_key_entry *entry = av_key_find(range->lkey);
    if (!entry || entry->card.key != range->lkey || entry->owner->domain != pd->domain)
        return AV_BECAUSE(ENOENT, "no region of this domain has lkey %#x", range->lkey);
    if (entry->kind != AV_KEY_OF_REGION_ON_DEMAND)
        return AV_BECAUSE(EINVAL, "the region of lkey %#x lacks IBV_ACCESS_ON_DEMAND", range->lkey);
    if (access & ~entry->card.access)
        return AV_BECAUSE(EPERM, "the region of lkey %#x lacks IBV_ACCESS_LOCAL_WRITE",
                          range->lkey);
    if (!av_region_card_opens(&entry->card, NULL, range->lkey, range->addr, range->length, 0))
        return AV_BECAUSE(EFAULT, "%u bytes at %#" PRIx64 " are not all in the region of lkey %#x",
                          range->length, (uint64_t)range->addr, range->lkey);
    *place = av_region_card_at(&entry->card, range->addr);
    return 0;
}

int av_region_prefetch(const struct av_pd *pd, const struct ibv_sge *range,
                       enum ibv_advise_mr_advice advice, bool reports_holes)
{
    const bool stores = advice == IBV_ADVISE_MR_ADVICE_PREFETCH_WRITE;
    uint8_t *place = NULL;
    av_process_lock();
    const int error = locate(pd, range, stores ? IBV_ACCESS_LOCAL_WRITE : 0, &place);
    av_process_unlock();
    if (error || advice == IBV_ADVISE_MR_ADVICE_PREFETCH_NO_FAULT)
        return error;
    const int fault = av_mapping_fault_in((uintptr_t)place, range->length, stores);
    return reports_holes && fault ? AV_BECAUSE(-fault, "the %u bytes at %p are not all mapped",
                                               range->length, (void *)place)
                                  : 0;
}
