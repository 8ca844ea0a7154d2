/* Memory regions and windows. */
#include "core/window.h"
#include "verbs/operations.h"
#include "verbs/owner.h"
#include "verbs/refusal.h"

/* The header wraps these two in macros of the same names. */
#undef ibv_reg_mr
#undef ibv_reg_mr_iova

struct ibv_mr *ibv_reg_mr_iova2(struct ibv_pd *pd, void *addr, size_t length, uint64_t iova,
                                unsigned int access)
{
    if (av_is_real(pd->context))
        return AV_SYSTEM(ibv_reg_mr_iova2, pd, addr, length, iova, access);
    if (av_inject_refuses(AV_CALL_REG_MR))
        return NULL;
    struct av_region *region;
    const int error = av_region_create(av_pd_of(pd), addr, length, iova, access, &region);
    return error ? av_refuse_call_with_null("ibv_reg_mr", -error) : &region->verbs;
}

struct ibv_mr *ibv_reg_mr_iova(struct ibv_pd *pd, void *addr, size_t length, uint64_t iova,
                               int access)
{
    if (av_is_real(pd->context))
        return AV_SYSTEM(ibv_reg_mr_iova, pd, addr, length, iova, access);
    return ibv_reg_mr_iova2(pd, addr, length, iova, (unsigned)access);
}

struct ibv_mr *ibv_reg_mr(struct ibv_pd *pd, void *addr, size_t length, int access)
{
    if (av_is_real(pd->context))
        return AV_SYSTEM(ibv_reg_mr, pd, addr, length, access);
    return ibv_reg_mr_iova2(pd, addr, length, (uintptr_t)addr, (unsigned)access);
}

int ibv_dereg_mr(struct ibv_mr *mr)
{
    if (av_is_real(mr->context))
        return AV_SYSTEM(ibv_dereg_mr, mr);
    if (av_inject_refuses(AV_CALL_DEREG_MR))
        return errno;
    return av_result_as_errno(av_region_destroy(av_region_of(mr)));
}

static int check_changes(int flags, const struct ibv_pd *pd, const void *addr, size_t length,
                         int access)
{
    if (!flags || (flags & ~IBV_REREG_MR_FLAGS_SUPPORTED))
        return AV_BECAUSE(EINVAL, "flags is %#x, and must be a set of IBV_REREG_MR_CHANGE_*",
                          (unsigned)flags);
    if (!pd && (flags & IBV_REREG_MR_CHANGE_PD))
        return AV_BECAUSE(EINVAL, "flags has IBV_REREG_MR_CHANGE_PD, and pd is NULL");
    if (!(addr && length) && (flags & IBV_REREG_MR_CHANGE_TRANSLATION))
        return AV_BECAUSE(EINVAL, "addr is %p and length %zu, and neither may be 0", addr, length);
    if (access && !(flags & IBV_REREG_MR_CHANGE_ACCESS))
        return AV_BECAUSE(EINVAL, "access is given, and flags lacks IBV_REREG_MR_CHANGE_ACCESS");
    return 0;
}

/* Every failure has the code that leaves the old region valid. */
int ibv_rereg_mr(struct ibv_mr *mr, int flags, struct ibv_pd *pd, void *addr, size_t length,
                 int access)
{
    if (av_is_real(mr->context))
        return AV_SYSTEM(ibv_rereg_mr, mr, flags, pd, addr, length, access);
    if (av_inject_refuses(AV_CALL_REREG_MR))
        return IBV_REREG_MR_ERR_INPUT;
    int error = check_changes(flags, pd, addr, length, access);
    if (!error)
        error = av_region_change(av_region_of(mr), (unsigned)flags, pd ? av_pd_of(pd) : NULL, addr,
                                 length, (unsigned)access);
    return av_result_as_errno(error) ? IBV_REREG_MR_ERR_INPUT : 0;
}

static struct ibv_mr *alloc_null_mr(struct ibv_pd *pd)
{
    if (av_inject_refuses(AV_CALL_REG_MR))
        return NULL;
    struct av_region *region;
    const int error = av_region_create_null(av_pd_of(pd), &region);
    return error ? av_refuse_with_null(-error) : &region->verbs;
}

/* The pages come in before it returns. Without the flag that asks for that, holes are no error. */
static int advise_mr(struct ibv_pd *pd, enum ibv_advise_mr_advice advice, uint32_t flags,
                     struct ibv_sge *sg_list, uint32_t num_sges)
{
    if (advice > IBV_ADVISE_MR_ADVICE_PREFETCH_NO_FAULT)
        return av_refuse_with_errno(EOPNOTSUPP);
    if ((flags & ~(uint32_t)IBV_ADVISE_MR_FLAG_FLUSH) || num_sges == 0 || !sg_list)
        return av_refuse_with_errno(AV_WHY(EINVAL,
                                           "flags is %#x and num_sges %u: it takes only "
                                           "IBV_ADVISE_MR_FLAG_FLUSH, and needs a list",
                                           flags, num_sges));
    for (uint32_t i = 0; i < num_sges; i++) {
        const int error = av_region_prefetch(av_pd_of(pd), &sg_list[i], advice, flags != 0);
        if (error)
            return av_refuse_with_errno(-error);
    }
    return 0;
}

static struct ibv_mw *alloc_mw(struct ibv_pd *pd, enum ibv_mw_type type)
{
    if (av_inject_refuses(AV_CALL_ALLOC_MW))
        return NULL;
    struct av_window *window;
    const int error = av_window_create(av_pd_of(pd), type, &window);
    return error ? av_refuse_with_null(-error) : &window->verbs;
}

static int dealloc_mw(struct ibv_mw *mw)
{
    av_window_destroy(av_window_of(mw));
    return 0;
}

void av_offer_memory(struct verbs_context *context)
{
    context->alloc_null_mr = alloc_null_mr;
    context->advise_mr = advise_mr;
    context->context.ops.alloc_mw = alloc_mw;
    context->context.ops.dealloc_mw = dealloc_mw;
}
