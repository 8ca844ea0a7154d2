#include "core/domain.h"

#include "core/explain.h"
#include "core/limits.h"

#include <stdlib.h>

enum {
    RING_ALIGNMENT = 64
};

static int create(struct av_context *context, const struct ibv_parent_domain_init_attr *parent,
                  struct av_pd **created)
{
    struct av_pd *pd = malloc(sizeof *pd);
    if (!pd)
        return -ENOMEM;
    *pd = (struct av_pd){
        .verbs.context = &context->verbs.context,
        .domain = parent->pd ? av_pd_of(parent->pd)->domain : pd,
        .parent = *parent,
    };
    av_list_init(&pd->in_context);

    av_process_lock();
    const bool fits = context->pd_count < AV_MAX_PD;
    if (fits) {
        pd->verbs.handle = context->pd_count++;
        av_list_append(&context->pds, &pd->in_context);
        if (parent->pd)
            av_pd_of(parent->pd)->users++;
        if (parent->td)
            av_td_of(parent->td)->users++;
    }
    av_process_unlock();
    if (!fits) {
        free(pd);
        return AV_BECAUSE(ENOMEM, "the context has %d domains, the most that it can", AV_MAX_PD);
    }
    *created = pd;
    return 0;
}

int av_pd_create(struct av_context *context, struct av_pd **created)
{
    return create(context, &(struct ibv_parent_domain_init_attr){0}, created);
}

int av_pd_create_parent(struct av_context *context, const struct ibv_parent_domain_init_attr *init,
                        struct av_pd **created)
{
    const uint32_t known =
        IBV_PARENT_DOMAIN_INIT_ATTR_ALLOCATORS | IBV_PARENT_DOMAIN_INIT_ATTR_PD_CONTEXT;
    const struct ibv_context *own = &context->verbs.context;
    if (init->comp_mask & ~known)
        return AV_BECAUSE(EINVAL, "comp_mask has the unknown bits %#x", init->comp_mask & ~known);
    if (!init->pd || init->pd->context != own || (init->td && init->td->context != own))
        return AV_BECAUSE(EINVAL, "pd is NULL, or pd or td is another context's");
    struct ibv_parent_domain_init_attr given = {.pd = init->pd, .td = init->td};
    if (init->comp_mask & IBV_PARENT_DOMAIN_INIT_ATTR_ALLOCATORS) {
        if (!init->alloc || !init->free)
            return AV_BECAUSE(EINVAL, "comp_mask names allocators, and alloc or free is NULL");
        given.alloc = init->alloc;
        given.free = init->free;
    }
    if (init->comp_mask & IBV_PARENT_DOMAIN_INIT_ATTR_PD_CONTEXT)
        given.pd_context = init->pd_context;
    return create(context, &given, created);
}

int av_pd_destroy(struct av_pd *pd)
{
    av_process_lock();
    const bool busy = pd->users > 0;
    if (!busy) {
        av_context_of(pd->verbs.context)->pd_count--;
        av_list_remove(&pd->in_context);
        if (pd->parent.pd)
            av_pd_of(pd->parent.pd)->users--;
        if (pd->parent.td)
            av_td_of(pd->parent.td)->users--;
    }
    av_process_unlock();
    if (busy) {
        av_explain_busy_pd(pd);
        return -EBUSY;
    }
    free(pd);
    return 0;
}

int av_td_create(struct av_context *context, struct av_td **created)
{
    struct av_td *td = calloc(1, sizeof *td);
    if (!td)
        return -ENOMEM;
    td->verbs.context = &context->verbs.context;
    av_list_init(&td->in_context);
    av_process_lock();
    av_list_append(&context->tds, &td->in_context);
    av_process_unlock();
    *created = td;
    return 0;
}

int av_td_destroy(struct av_td *td)
{
    av_process_lock();
    const bool busy = td->users > 0;
    if (!busy)
        av_list_remove(&td->in_context);
    av_process_unlock();
    if (busy)
        return AV_BECAUSE(EBUSY, "the thread domain is still used by a parent domain");
    free(td);
    return 0;
}

struct av_ring_memory av_ring_allocate(struct av_pd *pd, size_t size, enum av_ring_use use)
{
    if (pd && pd->parent.alloc) {
        void *bytes =
            pd->parent.alloc(&pd->verbs, pd->parent.pd_context, size, RING_ALIGNMENT, use);
        if (bytes != IBV_ALLOCATOR_USE_DEFAULT)
            return (struct av_ring_memory){bytes ? memset(bytes, 0, size) : NULL, pd, use};
    }
    return (struct av_ring_memory){calloc(1, size), NULL, use};
}

void av_ring_free(const struct av_ring_memory *memory)
{
    struct av_pd *pd = memory->lender;
    if (!pd)
        free(memory->bytes);
    else if (memory->bytes)
        pd->parent.free(&pd->verbs, pd->parent.pd_context, memory->bytes, memory->use);
}
