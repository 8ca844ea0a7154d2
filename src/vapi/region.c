/* Registrations with the device, which a domain keeps by key because windows name them so. */
#include "mr.h"
#include "result.h"

#include <search.h>

bool av_vapi_rights_are_valid(VAPI_mrw_acl_t acl)
{
    return !(acl & ~(uint32_t)VAPI_ALL_RIGHTS) &&
           (acl & VAPI_EN_LOCAL_WRITE || !(acl & VAPI_RIGHTS_THAT_WRITE));
}

static VAPI_ret_t check_range_and_rights(const struct vapi_hca *hca, const VAPI_mr_t *wanted,
                                         uintptr_t memory)
{
    if (!av_vapi_rights_are_valid(wanted->acl))
        return AV_VAPI_BECAUSE(
            VAPI_EINVAL_ACL,
            "acl is %#x: it has an unknown right, or a remote write without VAPI_EN_LOCAL_WRITE",
            wanted->acl);
    if (!memory || wanted->start != (uintptr_t)wanted->start)
        return AV_VAPI_BECAUSE(VAPI_EINVAL_VA, "start is %#" PRIx64, (uint64_t)wanted->start);
    if (!wanted->size || wanted->size > hca->limits.max_mr_size ||
        wanted->size > UINTPTR_MAX - wanted->start)
        return AV_VAPI_BECAUSE(VAPI_EINVAL_LEN, "size is %" PRIu64 " at %#" PRIx64,
                               (uint64_t)wanted->size, (uint64_t)wanted->start);
    return VAPI_OK;
}

static int compare_keys(const void *a, const void *b)
{
    VAPI_lkey_t first = ((const struct vapi_region *)a)->description.l_key;
    VAPI_lkey_t second = ((const struct vapi_region *)b)->description.l_key;

    return (first > second) - (first < second);
}

const struct vapi_region *av_vapi_region_find(const struct vapi_pd *pd, VAPI_lkey_t key)
{
    const struct vapi_region sought = {.description.l_key = key};
    struct vapi_region *const *node = tfind(&sought, &pd->regions, compare_keys);

    return node ? *node : NULL;
}

VAPI_ret_t av_vapi_region_drop(struct vapi_region **region)
{
    struct vapi_region *old = *region;
    int error = old ? ibv_dereg_mr(old->verbs) : 0;

    if (old && !error) {
        pthread_mutex_lock(&old->pd->regions_lock);
        tdelete(old, &old->pd->regions, compare_keys);
        pthread_mutex_unlock(&old->pd->regions_lock);
        free(old);
        *region = NULL;
    }
    return av_vapi_result(error);
}

static VAPI_ret_t create_region(struct vapi_pd *pd, const VAPI_mr_t *wanted, uintptr_t memory,
                                struct vapi_region **made)
{
    struct ibv_mr *verbs = ibv_reg_mr_iova2(pd->verbs, (void *)memory, (size_t)wanted->size,
                                            wanted->start, wanted->acl);
    if (!verbs)
        return errno == EFAULT ? VAPI_EINVAL_VA : av_vapi_failure();

    struct vapi_region *region = malloc(sizeof *region);
    if (region)
        *region = (struct vapi_region){
            .description = {.type = VAPI_MR,
                            .l_key = verbs->lkey,
                            .r_key = verbs->rkey,
                            .start = wanted->start,
                            .size = wanted->size,
                            .pd_hndl = wanted->pd_hndl,
                            .acl = wanted->acl},
            .memory = memory,
            .pd = pd,
            .verbs = verbs,
        };
    pthread_mutex_lock(&pd->regions_lock);
    bool is_listed = region && tsearch(region, &pd->regions, compare_keys);
    pthread_mutex_unlock(&pd->regions_lock);
    if (!is_listed) {
        ibv_dereg_mr(verbs);
        free(region);
        return VAPI_EAGAIN;
    }
    *made = region;
    return VAPI_OK;
}

/* Not ibv_rereg_mr, whose failure may leave the region useless. */
VAPI_ret_t av_vapi_region_replace(struct vapi_region **region, const struct vapi_hca *hca,
                                  const VAPI_mr_t *wanted, uintptr_t memory)
{
    struct vapi_pd *pd = av_vapi_find(hca->object.handle, wanted->pd_hndl, VAPI_KIND_PD);
    VAPI_ret_t result = pd ? check_range_and_rights(hca, wanted, memory) : VAPI_EINVAL_PD_HNDL;
    struct vapi_region *made = NULL;

    if (result == VAPI_OK)
        result = create_region(pd, wanted, memory, &made);
    if (result == VAPI_OK)
        result = av_vapi_region_drop(region);
    if (result == VAPI_OK)
        *region = made;
    else
        av_vapi_region_drop(&made);
    return result;
}
