#include "core/device_memory.h"

#include "core/because.h"
#include "core/limits.h"

#include <stdlib.h>

static void free_memory(struct av_device_memory *memory)
{
    free(memory->bytes);
    free(memory);
}

int av_device_memory_create(struct av_context *context, size_t length,
                            struct av_device_memory **created)
{
    if (length == 0 || length > AV_MAX_DEVICE_MEMORY_BYTES)
        return AV_BECAUSE(EINVAL, "length is %zu, and must be from 1 to %d", length,
                          AV_MAX_DEVICE_MEMORY_BYTES);
    struct av_device_memory *memory = malloc(sizeof *memory);
    if (!memory)
        return -ENOMEM;
    *memory = (struct av_device_memory){
        .verbs.context = &context->verbs.context,
        .bytes = calloc(1, length),
        .length = length,
    };
    av_list_init(&memory->in_context);

    av_process_lock();
    const bool fits = memory->bytes && context->memory_bytes + length <= AV_MAX_DEVICE_MEMORY_BYTES;
    if (fits) {
        context->memory_bytes += length;
        av_list_append(&context->memories, &memory->in_context);
    }
    av_process_unlock();
    if (!fits) {
        free_memory(memory);
        return AV_BECAUSE(ENOMEM, "%zu more bytes don't fit in the context's %d, or in memory",
                          length, AV_MAX_DEVICE_MEMORY_BYTES);
    }
    *created = memory;
    return 0;
}

int av_device_memory_destroy(struct av_device_memory *memory)
{
    av_process_lock();
    const bool busy = memory->users > 0;
    if (!busy) {
        av_context_of(memory->verbs.context)->memory_bytes -= memory->length;
        av_list_remove(&memory->in_context);
    }
    av_process_unlock();
    if (busy)
        return AV_BECAUSE(EBUSY, "a region still lies in the device memory");
    free_memory(memory);
    return 0;
}

int av_device_memory_register(struct av_device_memory *memory, struct av_pd *pd, uint64_t offset,
                              size_t length, unsigned access, struct av_region **created)
{
    if (!(access & IBV_ACCESS_ZERO_BASED) || (access & IBV_ACCESS_ON_DEMAND))
        return AV_BECAUSE(EINVAL,
                          "access must have IBV_ACCESS_ZERO_BASED, and not IBV_ACCESS_ON_DEMAND");
    if (!av_device_memory_holds(memory, offset, length))
        return AV_BECAUSE(EINVAL,
                          "%zu bytes at offset %" PRIu64 " are not all in the device memory's %zu",
                          length, offset, memory->length);
    if (pd->verbs.context != memory->verbs.context)
        return AV_BECAUSE(EINVAL, "pd is another context's");
    const int error = av_region_create(pd, memory->bytes + offset, length, 0, access, created);
    if (error)
        return error;
    (*created)->verbs.addr = NULL;
    (*created)->memory_users = &memory->users;
    av_process_lock();
    memory->users++;
    av_process_unlock();
    return 0;
}
