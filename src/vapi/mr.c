/* Memory regions. */
#include "pd.h"
#include "result.h"

enum {
    /* These have the same bits in libibverbs. With no windows, the right to bind them is idle. */
    DEVICE_RIGHTS =
        VAPI_EN_LOCAL_WRITE | VAPI_EN_REMOTE_WRITE | VAPI_EN_REMOTE_READ | VAPI_EN_REMOTE_ATOM,
    ALL_RIGHTS = DEVICE_RIGHTS | VAPI_EN_MEMREG_BIND,
    NEED_LOCAL_WRITE = VAPI_EN_REMOTE_WRITE | VAPI_EN_REMOTE_ATOM,
    REMOTE_RIGHTS = NEED_LOCAL_WRITE | VAPI_EN_REMOTE_READ,
    ALL_CHANGES = VAPI_MR_CHANGE_TRANS | VAPI_MR_CHANGE_PD | VAPI_MR_CHANGE_ACL,
};

struct vapi_mr {
    struct vapi_object object;
    struct ibv_mr *verbs;
    VAPI_mr_t description;
};

static VAPI_ret_t check_type(VAPI_mrw_type_t type)
{
    if (type == VAPI_MR)
        return VAPI_OK;
    return type == VAPI_MPR || type == VAPI_MSHAR ? VAPI_ENOSYS : VAPI_EINVAL_PARAM;
}

static VAPI_ret_t check_range_and_rights(const struct vapi_hca *hca, const VAPI_mr_t *wanted)
{
    if (wanted->acl & ~(uint32_t)ALL_RIGHTS)
        return VAPI_EINVAL_ACL;
    if (wanted->acl & NEED_LOCAL_WRITE && !(wanted->acl & VAPI_EN_LOCAL_WRITE))
        return VAPI_EINVAL_ACL;
    if (!wanted->start || wanted->start != (uintptr_t)wanted->start)
        return VAPI_EINVAL_VA;
    if (!wanted->size || wanted->size > hca->limits.max_mr_size ||
        wanted->size > UINTPTR_MAX - wanted->start)
        return VAPI_EINVAL_LEN;
    return VAPI_OK;
}

/* Registers `wanted` with the device, and only then gives up what the region was before. */
static VAPI_ret_t point_at(struct vapi_mr *mr, const struct vapi_hca *hca, const VAPI_mr_t *wanted)
{
    const struct vapi_pd *pd = av_vapi_find(hca->object.handle, wanted->pd_hndl, VAPI_KIND_PD);
    VAPI_ret_t result = pd ? check_range_and_rights(hca, wanted) : VAPI_EINVAL_PD_HNDL;

    if (result != VAPI_OK)
        return result;

    struct ibv_mr *verbs = ibv_reg_mr(pd->verbs, (void *)(uintptr_t)wanted->start,
                                      (size_t)wanted->size, wanted->acl & DEVICE_RIGHTS);
    if (!verbs)
        return errno == EFAULT ? VAPI_EINVAL_VA : av_vapi_failure();
    if (mr->verbs)
        ibv_dereg_mr(mr->verbs);
    mr->verbs = verbs;
    mr->description = (VAPI_mr_t){
        .type = VAPI_MR,
        .l_key = verbs->lkey,
        .r_key = verbs->rkey,
        .start = wanted->start,
        .size = wanted->size,
        .pd_hndl = wanted->pd_hndl,
        .acl = wanted->acl,
    };
    return VAPI_OK;
}

static VAPI_ret_t register_mr(struct vapi_hca *hca, const VAPI_mr_t *request,
                              VAPI_mr_hndl_t *handle, VAPI_mr_t *reply)
{
    VAPI_ret_t result = request && handle && reply ? check_type(request->type) : VAPI_EINVAL_PARAM;

    if (result != VAPI_OK)
        return result;

    struct vapi_mr *mr = calloc(1, sizeof *mr);
    if (!mr)
        return VAPI_EAGAIN;
    result = point_at(mr, hca, request);
    if (result == VAPI_OK)
        result = av_vapi_add(&mr->object, VAPI_KIND_MR, hca);
    if (result != VAPI_OK) {
        if (mr->verbs)
            ibv_dereg_mr(mr->verbs);
        free(mr);
        return result;
    }
    *handle = mr->object.handle;
    *reply = mr->description;
    return VAPI_OK;
}

static VAPI_ret_t reregister_mr(struct vapi_mr *mr, VAPI_mr_change_t changes,
                                const VAPI_mr_t *request, VAPI_mr_hndl_t *handle, VAPI_mr_t *reply)
{
    VAPI_mr_t wanted = mr->description;
    VAPI_ret_t result = VAPI_OK;

    if (!request || !handle || !reply || changes & ~(uint32_t)ALL_CHANGES)
        return VAPI_EINVAL_PARAM;
    if (changes & VAPI_MR_CHANGE_TRANS) {
        result = check_type(request->type);
        wanted.start = request->start;
        wanted.size = request->size;
    }
    if (changes & VAPI_MR_CHANGE_PD)
        wanted.pd_hndl = request->pd_hndl;
    if (changes & VAPI_MR_CHANGE_ACL)
        wanted.acl = request->acl;

    if (result == VAPI_OK)
        result = point_at(mr, mr->object.hca, &wanted);
    if (result == VAPI_OK) {
        *handle = mr->object.handle;
        *reply = mr->description;
    }
    return result;
}

static VAPI_ret_t query_mr(const struct vapi_mr *mr, VAPI_mr_t *reply,
                           VAPI_virt_addr_t *remote_start, VAPI_virt_addr_t *remote_size)
{
    bool is_remote = mr->description.acl & REMOTE_RIGHTS;

    if (!reply)
        return VAPI_EINVAL_PARAM;
    *reply = mr->description;
    if (remote_start)
        *remote_start = is_remote ? reply->start : 0;
    if (remote_size)
        *remote_size = is_remote ? reply->size : 0;
    return VAPI_OK;
}

static VAPI_ret_t deregister_mr(struct vapi_mr *mr)
{
    int error = ibv_dereg_mr(mr->verbs);

    if (error)
        return av_vapi_result(error);
    av_vapi_remove(&mr->object);
    free(mr);
    return VAPI_OK;
}

VAPI_ret_t VAPI_register_mr(VAPI_hca_hndl_t hca, VAPI_mr_t *request, VAPI_mr_hndl_t *mr,
                            VAPI_mr_t *reply)
{
    av_vapi_control_lock();
    struct vapi_hca *adapter = av_vapi_find_hca(hca);
    VAPI_ret_t result = adapter ? register_mr(adapter, request, mr, reply) : VAPI_EINVAL_HCA_HNDL;
    av_vapi_control_unlock();
    return result;
}

VAPI_ret_t VAPI_reregister_mr(VAPI_hca_hndl_t hca, VAPI_mr_hndl_t mr, VAPI_mr_change_t changes,
                              VAPI_mr_t *request, VAPI_mr_hndl_t *new_mr, VAPI_mr_t *reply)
{
    av_vapi_control_lock();
    struct vapi_mr *region = av_vapi_find(hca, mr, VAPI_KIND_MR);
    VAPI_ret_t result = region ? reregister_mr(region, changes, request, new_mr, reply)
                               : av_vapi_refuse(hca, VAPI_EINVAL_MR_HNDL);
    av_vapi_control_unlock();
    return result;
}

VAPI_ret_t VAPI_query_mr(VAPI_hca_hndl_t hca, VAPI_mr_hndl_t mr, VAPI_mr_t *reply,
                         VAPI_virt_addr_t *remote_start, VAPI_virt_addr_t *remote_size)
{
    av_vapi_control_lock();
    const struct vapi_mr *region = av_vapi_find(hca, mr, VAPI_KIND_MR);
    VAPI_ret_t result = region ? query_mr(region, reply, remote_start, remote_size)
                               : av_vapi_refuse(hca, VAPI_EINVAL_MR_HNDL);
    av_vapi_control_unlock();
    return result;
}

VAPI_ret_t VAPI_deregister_mr(VAPI_hca_hndl_t hca, VAPI_mr_hndl_t mr)
{
    av_vapi_control_lock();
    struct vapi_mr *region = av_vapi_find(hca, mr, VAPI_KIND_MR);
    VAPI_ret_t result = region ? deregister_mr(region) : av_vapi_refuse(hca, VAPI_EINVAL_MR_HNDL);
    av_vapi_control_unlock();
    return result;
}
