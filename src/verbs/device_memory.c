/* Device memory. */
#include "core/device_memory.h"

#include "core/dma.h"
#include "verbs/operations.h"
#include "verbs/refusal.h"

/* Adapters copy only whole words, so a program that passes here will pass there. */
static uint8_t *place_of(struct ibv_dm *dm, uint64_t offset, size_t length)
{
    const struct av_device_memory *memory = av_device_memory_of(dm);
    const bool is_aligned = (offset | length) % sizeof(uint32_t) == 0;
    if (is_aligned && av_device_memory_holds(memory, offset, length))
        return memory->bytes + offset;
    av_note_reason(
        EINVAL, "%zu bytes at offset %" PRIu64 " must be whole words of 4 within the memory's %zu",
        length, offset, memory->length);
    return NULL;
}

static int memcpy_to_dm(struct ibv_dm *dm, uint64_t offset, const void *from, size_t length)
{
    uint8_t *place = place_of(dm, offset, length);
    if (!place)
        return av_refuse_with_errno(EINVAL);
    av_dma_copy(place, from, length);
    return 0;
}

static int memcpy_from_dm(void *to, struct ibv_dm *dm, uint64_t offset, size_t length)
{
    const uint8_t *place = place_of(dm, offset, length);
    if (!place)
        return av_refuse_with_errno(EINVAL);
    av_dma_copy(to, place, length);
    return 0;
}

/* No address of it ever shows, so any alignment is met. */
static struct ibv_dm *alloc_dm(struct ibv_context *context, struct ibv_alloc_dm_attr *attr)
{
    if (av_inject_refuses(AV_CALL_ALLOC_DM))
        return NULL;
    struct av_device_memory *memory;
    const int error = av_check_range("comp_mask", attr->comp_mask, 0, 0)
                          ? -EINVAL
                          : av_device_memory_create(av_context_of(context), attr->length, &memory);
    if (error)
        return av_refuse_with_null(-error);
    memory->verbs.memcpy_to_dm = memcpy_to_dm;
    memory->verbs.memcpy_from_dm = memcpy_from_dm;
    return &memory->verbs;
}

static int free_dm(struct ibv_dm *dm)
{
    return av_result_as_errno(av_device_memory_destroy(av_device_memory_of(dm)));
}

static struct ibv_mr *reg_dm_mr(struct ibv_pd *pd, struct ibv_dm *dm, uint64_t offset,
                                size_t length, unsigned access)
{
    if (av_inject_refuses(AV_CALL_REG_MR))
        return NULL;
    struct av_region *region;
    const int error = av_device_memory_register(av_device_memory_of(dm), av_pd_of(pd), offset,
                                                length, access, &region);
    return error ? av_refuse_with_null(-error) : &region->verbs;
}

void av_offer_device_memory(struct verbs_context *context)
{
    context->alloc_dm = alloc_dm;
    context->free_dm = free_dm;
    context->reg_dm_mr = reg_dm_mr;
}
