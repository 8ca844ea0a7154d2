/* The verbs of ordinary and shared regions. */
#include "mr.h"

#include <unistd.h>

enum {
    ALL_CHANGES = VAPI_MR_CHANGE_TRANS | VAPI_MR_CHANGE_PD | VAPI_MR_CHANGE_ACL
};

struct vapi_mr {
    struct vapi_object object;
    struct vapi_region *region;
};

static VAPI_ret_t check_type(VAPI_mrw_type_t type)
{
    if (type == VAPI_MR)
        return VAPI_OK;
    return AV_VAPI_BECAUSE(
        type == VAPI_MPR ? VAPI_ENOSYS : AV_VAPI_BECAUSE(VAPI_EINVAL_PARAM, "VAPI_MPR is NULL"),
        "the region's type is %d, which can't be registered this way", (int)type);
}

static VAPI_ret_t create_mr(struct vapi_hca *hca, const VAPI_mr_t *wanted, uintptr_t memory,
                            VAPI_mr_hndl_t *handle, VAPI_mr_t *reply)
{
    struct vapi_mr *mr = calloc(1, sizeof *mr);

    if (!mr)
        return VAPI_EAGAIN;

    VAPI_ret_t result = av_vapi_region_replace(&mr->region, hca, wanted, memory);
    if (result == VAPI_OK)
        result = av_vapi_add(&mr->object, VAPI_KIND_MR, hca);
    if (result != VAPI_OK) {
        av_vapi_region_drop(&mr->region);
        free(mr);
        return result;
    }
    *handle = mr->object.handle;
    *reply = mr->region->description;
    return VAPI_OK;
}

static VAPI_ret_t register_mr(struct vapi_hca *hca, const VAPI_mr_t *request,
                              VAPI_mr_hndl_t *handle, VAPI_mr_t *reply)
{
    VAPI_ret_t result =
        request && handle && reply
            ? check_type(request->type)
            : AV_VAPI_BECAUSE(VAPI_EINVAL_PARAM, "request, handle or reply is NULL");

    if (result != VAPI_OK)
        return result;
    return create_mr(hca, request, (uintptr_t)request->start, handle, reply);
}

/* Adapters translate whole pages, so the place within the first one is the original's. */
static VAPI_ret_t register_shared(const struct vapi_mr *original, const VAPI_mr_t *request,
                                  VAPI_mr_hndl_t *handle, VAPI_mr_t *reply)
{
    if (!request || !handle || !reply)
        return AV_VAPI_BECAUSE(VAPI_EINVAL_PARAM, "request, handle or reply is NULL");

    const struct vapi_region *region = original->region;
    uint64_t page = (uint64_t)sysconf(_SC_PAGESIZE);
    const VAPI_mr_t wanted = {
        .start = request->start - request->start % page + region->memory % page,
        .size = region->description.size,
        .pd_hndl = request->pd_hndl,
        .acl = request->acl,
    };
    return create_mr(original->object.hca, &wanted, region->memory, handle, reply);
}

static VAPI_ret_t reregister_mr(struct vapi_mr *mr, VAPI_mr_change_t changes,
                                const VAPI_mr_t *request, VAPI_mr_hndl_t *handle, VAPI_mr_t *reply)
{
    VAPI_mr_t wanted = mr->region->description;
    uintptr_t memory = mr->region->memory;
    VAPI_ret_t result = VAPI_OK;

    if (!request || !handle || !reply || changes & ~(uint32_t)ALL_CHANGES)
        return AV_VAPI_BECAUSE(VAPI_EINVAL_PARAM,
                               "a pointer is NULL, or the changes, %#x, have unknown bits",
                               changes);
    if (changes & VAPI_MR_CHANGE_TRANS) {
        result = check_type(request->type);
        wanted.start = request->start;
        wanted.size = request->size;
        memory = (uintptr_t)request->start;
    }
    if (changes & VAPI_MR_CHANGE_PD)
        wanted.pd_hndl = request->pd_hndl;
    if (changes & VAPI_MR_CHANGE_ACL)
        wanted.acl = request->acl;

    if (result == VAPI_OK)
        result = av_vapi_region_replace(&mr->region, mr->object.hca, &wanted, memory);
    if (result == VAPI_OK) {
        *handle = mr->object.handle;
        *reply = mr->region->description;
    }
    return result;
}

static VAPI_ret_t query_mr(const struct vapi_mr *mr, VAPI_mr_t *reply,
                           VAPI_virt_addr_t *remote_start, VAPI_virt_addr_t *remote_size)
{
    bool is_remote = mr->region->description.acl & VAPI_REMOTE_RIGHTS;

    if (!reply)
        return AV_VAPI_BECAUSE(VAPI_EINVAL_PARAM, "reply is NULL");
    *reply = mr->region->description;
    if (remote_start)
        *remote_start = is_remote ? reply->start : 0;
    if (remote_size)
        *remote_size = is_remote ? reply->size : 0;
    return VAPI_OK;
}

static VAPI_ret_t deregister_mr(struct vapi_mr *mr)
{
    VAPI_ret_t result = av_vapi_region_drop(&mr->region);

    if (result != VAPI_OK)
        return result;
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
    return AV_VAPI_ANSWER(result);
}

VAPI_ret_t VAPI_register_smr(VAPI_hca_hndl_t hca, VAPI_mr_hndl_t mr, VAPI_mr_t *request,
                             VAPI_mr_hndl_t *new_mr, VAPI_mr_t *reply)
{
    av_vapi_control_lock();
    const struct vapi_mr *region = av_vapi_find(hca, mr, VAPI_KIND_MR);
    VAPI_ret_t result = region ? register_shared(region, request, new_mr, reply)
                               : av_vapi_refuse(hca, VAPI_EINVAL_MR_HNDL);
    av_vapi_control_unlock();
    return AV_VAPI_ANSWER(result);
}

VAPI_ret_t VAPI_reregister_mr(VAPI_hca_hndl_t hca, VAPI_mr_hndl_t mr, VAPI_mr_change_t changes,
                              VAPI_mr_t *request, VAPI_mr_hndl_t *new_mr, VAPI_mr_t *reply)
{
    av_vapi_control_lock();
    struct vapi_mr *region = av_vapi_find(hca, mr, VAPI_KIND_MR);
    VAPI_ret_t result = region ? reregister_mr(region, changes, request, new_mr, reply)
                               : av_vapi_refuse(hca, VAPI_EINVAL_MR_HNDL);
    av_vapi_control_unlock();
    return AV_VAPI_ANSWER(result);
}

VAPI_ret_t VAPI_query_mr(VAPI_hca_hndl_t hca, VAPI_mr_hndl_t mr, VAPI_mr_t *reply,
                         VAPI_virt_addr_t *remote_start, VAPI_virt_addr_t *remote_size)
{
    av_vapi_control_lock();
    const struct vapi_mr *region = av_vapi_find(hca, mr, VAPI_KIND_MR);
    VAPI_ret_t result = region ? query_mr(region, reply, remote_start, remote_size)
                               : av_vapi_refuse(hca, VAPI_EINVAL_MR_HNDL);
    av_vapi_control_unlock();
    return AV_VAPI_ANSWER(result);
}

VAPI_ret_t VAPI_deregister_mr(VAPI_hca_hndl_t hca, VAPI_mr_hndl_t mr)
{
    av_vapi_control_lock();
    struct vapi_mr *region = av_vapi_find(hca, mr, VAPI_KIND_MR);
    VAPI_ret_t result = region ? deregister_mr(region) : av_vapi_refuse(hca, VAPI_EINVAL_MR_HNDL);
    av_vapi_control_unlock();
    return AV_VAPI_ANSWER(result);
}
