/* Regions, windows and device memory. */
#include "check/next.h"
#include "check/objects.h"
#include "check/regions.h"
#include "check/report.h"
#include "check/tables.h"

#undef ibv_reg_mr
#undef ibv_reg_mr_iova

/* Older headers lack these. */
struct ibv_buf;
struct ibv_mr_init_attr;
/* NOLINTBEGIN(readability-redundant-declaration) */
struct ibv_mr *ibv_reg_mr_ex(struct ibv_pd *pd, struct ibv_mr_init_attr *attr);
struct ibv_mr *ibv_reg_buf_mr(struct ibv_pd *pd, struct ibv_buf *buf, void *addr, size_t length,
                              int access);
/* NOLINTEND(readability-redundant-declaration) */

struct memory {
    const void *address;
    size_t length;
    uint64_t iova;
    unsigned access;
};

static const struct memory not_the_hosts;

static void place(struct av_region_record *region, struct memory memory)
{
    region->address = (uintptr_t)memory.address;
    region->length = memory.length;
    region->iova = memory.access & IBV_ACCESS_ZERO_BASED ? 0 : memory.iova;
    region->is_on_demand = memory.access & IBV_ACCESS_ON_DEMAND;
}

static struct ibv_mr *registered(const char *call, struct ibv_mr *mr, struct memory memory)
{
    struct av_region_record *region = av_creation_end(call, AV_MR, mr);
    if (region) {
        place(region, memory);
        av_region_begin(region, mr);
        av_leave();
    }
    return mr;
}

static bool may_register(const char *call, const struct ibv_pd *pd)
{
    if (AV_ANY_IS_STALE(call, pd))
        return false;
    av_creation_begin();
    return true;
}

struct ibv_mr *ibv_reg_mr(struct ibv_pd *pd, void *addr, size_t length, int access)
{
    if (!may_register(__func__, pd))
        return NULL;
    return registered(__func__, AV_NEXT(ibv_reg_mr)(pd, addr, length, access),
                      (struct memory){addr, length, (uintptr_t)addr, (unsigned)access});
}

struct ibv_mr *ibv_reg_mr_iova(struct ibv_pd *pd, void *addr, size_t length, uint64_t iova,
                               int access)
{
    if (!may_register(__func__, pd))
        return NULL;
    return registered(__func__, AV_NEXT(ibv_reg_mr_iova)(pd, addr, length, iova, access),
                      (struct memory){addr, length, iova, (unsigned)access});
}

struct ibv_mr *ibv_reg_mr_iova2(struct ibv_pd *pd, void *addr, size_t length, uint64_t iova,
                                unsigned int access)
{
    if (!may_register(__func__, pd))
        return NULL;
    return registered(__func__, AV_NEXT(ibv_reg_mr_iova2)(pd, addr, length, iova, access),
                      (struct memory){addr, length, iova, access});
}

struct ibv_mr *ibv_reg_buf_mr(struct ibv_pd *pd, struct ibv_buf *buf, void *addr, size_t length,
                              int access)
{
    if (!may_register(__func__, pd))
        return NULL;
    return registered(__func__, AV_NEXT(ibv_reg_buf_mr)(pd, buf, addr, length, access),
                      (struct memory){addr, length, (uintptr_t)addr, (unsigned)access});
}

struct ibv_mr *ibv_reg_mr_ex(struct ibv_pd *pd, struct ibv_mr_init_attr *attr)
{
    if (!may_register(__func__, pd))
        return NULL;
    return registered(__func__, AV_NEXT(ibv_reg_mr_ex)(pd, attr), not_the_hosts);
}

struct ibv_mr *ibv_reg_dmabuf_mr(struct ibv_pd *pd, uint64_t offset, size_t length, uint64_t iova,
                                 int fd, int access)
{
    if (!may_register(__func__, pd))
        return NULL;
    return registered(__func__, AV_NEXT(ibv_reg_dmabuf_mr)(pd, offset, length, iova, fd, access),
                      not_the_hosts);
}

int ibv_rereg_mr(struct ibv_mr *mr, int flags, struct ibv_pd *pd, void *addr, size_t length,
                 int access)
{
    if (AV_ANY_IS_STALE(__func__, mr, flags & IBV_REREG_MR_CHANGE_PD ? pd : NULL))
        return IBV_REREG_MR_ERR_INPUT;
    const int result = AV_NEXT(ibv_rereg_mr)(mr, flags, pd, addr, length, access);
    av_enter(__func__);
    struct av_region_record *region = result == 0 ? av_object_find(mr, AV_MR) : NULL;
    if (region) {
        av_region_end(region);
        if (flags & IBV_REREG_MR_CHANGE_TRANSLATION) {
            region->address = region->iova = (uintptr_t)addr;
            region->length = length;
        }
        if (flags & IBV_REREG_MR_CHANGE_ACCESS)
            region->is_on_demand = access & IBV_ACCESS_ON_DEMAND;
        av_region_begin(region, mr);
    }
    av_leave();
    return result;
}

int ibv_dereg_mr(struct ibv_mr *mr)
{
    return AV_DESTROY(__func__, mr, AV_NEXT(ibv_dereg_mr));
}

static struct ibv_mr *alloc_null_mr(struct ibv_pd *pd)
{
    const struct verbs_context *next = av_calls_for("ibv_alloc_null_mr", pd->context, pd, NULL);
    if (!next)
        return NULL;
    av_creation_begin();
    return registered("ibv_alloc_null_mr", next->alloc_null_mr(pd), not_the_hosts);
}

static struct ibv_mr *reg_dm_mr(struct ibv_pd *pd, struct ibv_dm *dm, uint64_t offset,
                                size_t length, unsigned int access)
{
    const struct verbs_context *next = av_calls_for("ibv_reg_dm_mr", pd->context, pd, dm);
    if (!next)
        return NULL;
    av_creation_begin();
    return registered("ibv_reg_dm_mr", next->reg_dm_mr(pd, dm, offset, length, access),
                      not_the_hosts);
}

static int advise_mr(struct ibv_pd *pd, enum ibv_advise_mr_advice advice, uint32_t flags,
                     struct ibv_sge *sges, uint32_t count)
{
    const struct verbs_context *next = av_calls_for("ibv_advise_mr", pd->context, pd, NULL);
    return next ? next->advise_mr(pd, advice, flags, sges, count) : EINVAL;
}

static struct ibv_mw *alloc_mw(struct ibv_pd *pd, enum ibv_mw_type type)
{
    const struct verbs_context *next = av_calls_for("ibv_alloc_mw", pd->context, pd, NULL);
    if (!next)
        return NULL;
    av_creation_begin();
    return av_created("ibv_alloc_mw", AV_MW, next->context.ops.alloc_mw(pd, type));
}

static int dealloc_mw(struct ibv_mw *mw)
{
    const struct verbs_context *next = av_calls_for("ibv_dealloc_mw", mw->context, mw, NULL);
    return next ? AV_DESTROY("ibv_dealloc_mw", mw, next->context.ops.dealloc_mw) : EINVAL;
}

static const struct ibv_dm *calls_of(const char *call, const struct ibv_dm *dm)
{
    av_enter(call);
    const struct av_dm_record *record = av_is_stale(dm) ? NULL : av_object_find(dm, AV_DM);
    av_leave();
    return record ? &record->next : NULL;
}

static int memcpy_to_dm(struct ibv_dm *dm, uint64_t offset, const void *from, size_t length)
{
    const struct ibv_dm *next = calls_of("ibv_memcpy_to_dm", dm);
    return next ? next->memcpy_to_dm(dm, offset, from, length) : EINVAL;
}

static int memcpy_from_dm(void *to, struct ibv_dm *dm, uint64_t offset, size_t length)
{
    const struct ibv_dm *next = calls_of("ibv_memcpy_from_dm", dm);
    return next ? next->memcpy_from_dm(to, dm, offset, length) : EINVAL;
}

static struct ibv_dm *alloc_dm(struct ibv_context *context, struct ibv_alloc_dm_attr *attr)
{
    const struct verbs_context *next = av_calls_for("ibv_alloc_dm", context, NULL, NULL);
    if (!next)
        return NULL;
    av_creation_begin();
    struct ibv_dm *dm = next->alloc_dm(context, attr);
    struct av_dm_record *record = av_creation_end("ibv_alloc_dm", AV_DM, dm);
    if (record) {
        record->next.memcpy_to_dm = dm->memcpy_to_dm;
        record->next.memcpy_from_dm = dm->memcpy_from_dm;
        dm->memcpy_to_dm = memcpy_to_dm;
        dm->memcpy_from_dm = memcpy_from_dm;
        av_leave();
    }
    return dm;
}

static int free_dm(struct ibv_dm *dm)
{
    const struct verbs_context *next = av_calls_for("ibv_free_dm", dm->context, dm, NULL);
    return next ? AV_DESTROY("ibv_free_dm", dm, next->free_dm) : EINVAL;
}

void av_wrap_memory_calls(struct ibv_context *context, struct verbs_context *next)
{
    AV_WRAP_OP(alloc_mw);
    AV_WRAP_OP(dealloc_mw);
    AV_WRAP_EXTENDED_OP(alloc_null_mr);
    AV_WRAP_EXTENDED_OP(reg_dm_mr);
    AV_WRAP_EXTENDED_OP(advise_mr);
    AV_WRAP_EXTENDED_OP(alloc_dm);
    AV_WRAP_EXTENDED_OP(free_dm);
}
