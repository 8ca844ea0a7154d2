/* Memory windows, which are libibverbs' of type 1. */
#include "mr.h"
#include "qp.h"
#include "result.h"

struct vapi_mw {
    struct vapi_object object;
    struct vapi_pd *pd;
    struct ibv_mw *verbs;
};

static VAPI_ret_t alloc_mw(struct vapi_pd *pd, VAPI_mw_hndl_t *handle, VAPI_rkey_t *rkey)
{
    if (!handle || !rkey)
        return AV_VAPI_BECAUSE(VAPI_EINVAL_PARAM, "handle or rkey is NULL");

    struct vapi_mw *mw = calloc(1, sizeof *mw);
    if (!mw)
        return VAPI_EAGAIN;
    mw->pd = pd;
    mw->verbs = ibv_alloc_mw(pd->verbs, IBV_MW_TYPE_1);

    VAPI_ret_t result =
        mw->verbs ? av_vapi_add(&mw->object, VAPI_KIND_MW, pd->object.hca) : av_vapi_failure();
    if (result != VAPI_OK) {
        if (mw->verbs)
            ibv_dealloc_mw(mw->verbs);
        free(mw);
        return result;
    }
    pd->users++;
    *handle = mw->object.handle;
    *rkey = mw->verbs->rkey;
    return VAPI_OK;
}

static VAPI_ret_t query_mw(const struct vapi_mw *mw, VAPI_rkey_t *rkey, VAPI_pd_hndl_t *pd)
{
    if (rkey)
        *rkey = mw->verbs->rkey;
    if (pd)
        *pd = mw->pd->object.handle;
    return VAPI_OK;
}

static VAPI_ret_t dealloc_mw(struct vapi_mw *mw)
{
    int error = ibv_dealloc_mw(mw->verbs);

    if (error)
        return av_vapi_result(error);
    mw->pd->users--;
    av_vapi_remove(&mw->object);
    free(mw);
    return VAPI_OK;
}

/* The device would find these faults too, but by failing the QP. */
static VAPI_ret_t check_binding(const VAPI_mw_bind_t *binding, const VAPI_mr_t *region)
{
    if (!(region->acl & VAPI_EN_MEMREG_BIND) || binding->acl & ~(uint32_t)VAPI_ALL_RIGHTS ||
        (binding->acl & VAPI_RIGHTS_THAT_WRITE && !(region->acl & VAPI_EN_LOCAL_WRITE)))
        return AV_VAPI_BECAUSE(VAPI_EINVAL_ACL,
                               "the window's acl is %#x and the region's %#x, which needs "
                               "VAPI_EN_MEMREG_BIND, and VAPI_EN_LOCAL_WRITE for a write",
                               binding->acl, region->acl);
    if (binding->start < region->start || binding->start - region->start >= region->size)
        return AV_VAPI_BECAUSE(
            VAPI_EINVAL_VA, "%#" PRIx64 " is not in the region (%" PRIu64 " bytes at %#" PRIx64 ")",
            (uint64_t)binding->start, (uint64_t)region->size, (uint64_t)region->start);
    return binding->size > region->size - (binding->start - region->start)
               ? AV_VAPI_BECAUSE(
                     VAPI_EINVAL_LEN, "the window ends %" PRIu64 " bytes past the region",
                     (uint64_t)(binding->size - (region->size - (binding->start - region->start))))
               : VAPI_OK;
}

static VAPI_ret_t translate(const struct vapi_mw *mw, const VAPI_mw_bind_t *binding,
                            struct ibv_mw_bind_info *info)
{
    const struct vapi_region *region = av_vapi_region_find(mw->pd, binding->mr_lkey);

    /* Unbinding needs no region, but some providers read one all the same. */
    *info = (struct ibv_mw_bind_info){.mr = region ? region->verbs : NULL};
    if (!binding->size)
        return VAPI_OK;
    info->addr = binding->start;
    info->length = binding->size;
    info->mw_access_flags = binding->acl & VAPI_REMOTE_RIGHTS;
    return region ? check_binding(binding, &region->description) : VAPI_EINVAL_MR_HNDL;
}

static VAPI_ret_t bind_mw(const struct vapi_mw *mw, const VAPI_mw_bind_t *binding,
                          struct vapi_qp *qp, VAPI_wr_id_t id, VAPI_comp_type_t signalling,
                          VAPI_rkey_t *rkey)
{
    struct ibv_mw_bind_info info;

    if (!binding || !rkey)
        return AV_VAPI_BECAUSE(VAPI_EINVAL_PARAM, "binding or rkey is NULL");
    if (qp->init.ts_type == VAPI_TS_UD)
        return AV_VAPI_BECAUSE(VAPI_EINVAL_SERVICE_TYPE,
                               "QP %#x is of type VAPI_TS_UD, which binds no window", qp->number);
    if (qp->pd != mw->pd)
        return AV_VAPI_BECAUSE(VAPI_EINVAL_PD_HNDL,
                               "the QP and the window are in different domains");

    VAPI_ret_t result = translate(mw, binding, &info);
    if (result == VAPI_OK)
        result = av_vapi_post_bind(qp, mw->verbs, &info, id, signalling);
    if (result == VAPI_OK)
        *rkey = mw->verbs->rkey;
    return result;
}

VAPI_ret_t VAPI_alloc_mw(VAPI_hca_hndl_t hca, VAPI_pd_hndl_t pd, VAPI_mw_hndl_t *mw,
                         VAPI_rkey_t *rkey)
{
    av_vapi_control_lock();
    struct vapi_pd *domain = av_vapi_find(hca, pd, VAPI_KIND_PD);
    VAPI_ret_t result =
        domain ? alloc_mw(domain, mw, rkey) : av_vapi_refuse(hca, VAPI_EINVAL_PD_HNDL);
    av_vapi_control_unlock();
    return AV_VAPI_ANSWER(result);
}

VAPI_ret_t VAPI_query_mw(VAPI_hca_hndl_t hca, VAPI_mw_hndl_t mw, VAPI_rkey_t *rkey,
                         VAPI_pd_hndl_t *pd)
{
    av_vapi_control_lock();
    const struct vapi_mw *found = av_vapi_find(hca, mw, VAPI_KIND_MW);
    VAPI_ret_t result =
        found ? query_mw(found, rkey, pd) : av_vapi_refuse(hca, VAPI_EINVAL_MW_HNDL);
    av_vapi_control_unlock();
    return AV_VAPI_ANSWER(result);
}

VAPI_ret_t VAPI_bind_mw(VAPI_hca_hndl_t hca, VAPI_mw_hndl_t mw, const VAPI_mw_bind_t *binding,
                        VAPI_qp_hndl_t qp, VAPI_wr_id_t id, VAPI_comp_type_t signalling,
                        VAPI_rkey_t *rkey)
{
    VAPI_ret_t result;

    av_vapi_control_lock();
    const struct vapi_mw *window = av_vapi_find(hca, mw, VAPI_KIND_MW);
    struct vapi_qp *found = window ? av_vapi_enter(hca, qp, VAPI_KIND_QP) : NULL;
    if (found) {
        result = bind_mw(window, binding, found, id, signalling, rkey);
        av_vapi_leave(&found->object);
    } else {
        result = av_vapi_refuse(hca, window ? VAPI_EINVAL_QP_HNDL : VAPI_EINVAL_MW_HNDL);
    }
    av_vapi_control_unlock();
    return AV_VAPI_ANSWER(result);
}

VAPI_ret_t VAPI_dealloc_mw(VAPI_hca_hndl_t hca, VAPI_mw_hndl_t mw)
{
    av_vapi_control_lock();
    struct vapi_mw *found = av_vapi_find(hca, mw, VAPI_KIND_MW);
    VAPI_ret_t result = found ? dealloc_mw(found) : av_vapi_refuse(hca, VAPI_EINVAL_MW_HNDL);
    av_vapi_control_unlock();
    return AV_VAPI_ANSWER(result);
}
