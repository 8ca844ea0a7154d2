/* Protection domains and memory regions. */
#include "core/region.h"
#include "verbs/refusal.h"

/* The header wraps these two in macros of the same names. */
#undef ibv_reg_mr
#undef ibv_reg_mr_iova

struct ibv_pd *ibv_alloc_pd(struct ibv_context *context)
{
    struct av_pd *pd;
    const int error = av_pd_create(av_context_of(context), &pd);
    return error ? av_refuse_with_null(-error) : &pd->verbs;
}

int ibv_dealloc_pd(struct ibv_pd *pd)
{
    return av_result_as_errno(av_pd_destroy(av_pd_of(pd)));
}

struct ibv_mr *ibv_reg_mr_iova2(struct ibv_pd *pd, void *addr, size_t length, uint64_t iova,
                                unsigned int access)
{
    struct av_region *region;
    const int error = av_region_create(av_pd_of(pd), addr, length, iova, access, &region);
    return error ? av_refuse_with_null(-error) : &region->verbs;
}

struct ibv_mr *ibv_reg_mr_iova(struct ibv_pd *pd, void *addr, size_t length, uint64_t iova,
                               int access)
{
    return ibv_reg_mr_iova2(pd, addr, length, iova, (unsigned)access);
}

struct ibv_mr *ibv_reg_mr(struct ibv_pd *pd, void *addr, size_t length, int access)
{
    return ibv_reg_mr_iova2(pd, addr, length, (uintptr_t)addr, (unsigned)access);
}

int ibv_dereg_mr(struct ibv_mr *mr)
{
    av_region_destroy(av_region_of(mr));
    return 0;
}
