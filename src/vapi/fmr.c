/* Fast memory regions, mapped by virtual address. Each mapping is an ordinary registration. */
#include "mr.h"

enum {
    MIN_LOG2_PAGE = 9,
    MAX_LOG2_PAGE = 31,
};

struct vapi_fmr {
    struct vapi_object object;
    struct vapi_pd *pd;
    EVAPI_fmr_t properties;
    struct vapi_region *region; /* NULL while unmapped */
    uint32_t maps;              /* since it was last unmapped */
};

static VAPI_ret_t check_properties(const EVAPI_fmr_t *properties)
{
    if (!av_vapi_rights_are_valid(properties->acl) || properties->acl & VAPI_EN_MEMREG_BIND)
        return AV_VAPI_BECAUSE(VAPI_EINVAL_ACL,
                               "acl is %#x: it has an unknown right, or a remote write without "
                               "VAPI_EN_LOCAL_WRITE, or VAPI_EN_MEMREG_BIND",
                               properties->acl);
    if (!properties->max_pages || properties->log2_page_sz < MIN_LOG2_PAGE ||
        properties->log2_page_sz > MAX_LOG2_PAGE)
        return AV_VAPI_BECAUSE(VAPI_EINVAL_LEN,
                               "max_pages is %zu and log2_page_sz %u, and one is out of range",
                               (size_t)properties->max_pages, properties->log2_page_sz);
    return properties->max_outstanding_maps
               ? VAPI_OK
               : AV_VAPI_BECAUSE(VAPI_EINVAL_PARAM, "max_outstanding_maps is 0");
}

static VAPI_ret_t alloc_fmr(struct vapi_hca *hca, const EVAPI_fmr_t *properties,
                            EVAPI_fmr_hndl_t *handle)
{
    if (!properties || !handle)
        return AV_VAPI_BECAUSE(VAPI_EINVAL_PARAM, "properties or handle is NULL");

    struct vapi_pd *pd = av_vapi_find(hca->object.handle, properties->pd_hndl, VAPI_KIND_PD);
    VAPI_ret_t result = pd ? check_properties(properties) : VAPI_EINVAL_PD_HNDL;
    if (result != VAPI_OK)
        return result;

    struct vapi_fmr *fmr = calloc(1, sizeof *fmr);
    result = fmr ? av_vapi_add(&fmr->object, VAPI_KIND_FMR, hca) : VAPI_EAGAIN;
    if (result != VAPI_OK) {
        free(fmr);
        return result;
    }
    fmr->pd = pd;
    fmr->properties = *properties;
    pd->users++;
    *handle = fmr->object.handle;
    return VAPI_OK;
}

static bool fits(const EVAPI_fmr_t *properties, const EVAPI_fmr_map_t *map)
{
    uint64_t page = UINT64_C(1) << properties->log2_page_sz;

    return map->size <= properties->max_pages * page - map->start % page;
}

static VAPI_ret_t map_fmr(struct vapi_fmr *fmr, const EVAPI_fmr_map_t *map, VAPI_lkey_t *lkey,
                          VAPI_rkey_t *rkey)
{
    if (!map || !lkey || !rkey)
        return AV_VAPI_BECAUSE(VAPI_EINVAL_PARAM, "map, lkey or rkey is NULL");
    if (map->page_array_len)
        return AV_VAPI_BECAUSE(VAPI_ENOSYS,
                               "physical pages can't be mapped; page_array_len must be 0");
    if (!fits(&fmr->properties, map))
        return AV_VAPI_BECAUSE(VAPI_EINVAL_LEN,
                               "%" PRIu64 " bytes at %#" PRIx64 " don't fit in max_pages",
                               (uint64_t)map->size, (uint64_t)map->start);
    if (fmr->maps == fmr->properties.max_outstanding_maps)
        return AV_VAPI_BECAUSE(VAPI_EAGAIN,
                               "all %u of max_outstanding_maps are used; unmap it first",
                               fmr->properties.max_outstanding_maps);

    const VAPI_mr_t wanted = {.start = map->start,
                              .size = map->size,
                              .pd_hndl = fmr->properties.pd_hndl,
                              .acl = fmr->properties.acl};
    VAPI_ret_t result =
        av_vapi_region_replace(&fmr->region, fmr->object.hca, &wanted, (uintptr_t)map->start);
    if (result != VAPI_OK)
        return result;
    fmr->maps++;
    *lkey = fmr->region->description.l_key;
    *rkey = fmr->region->description.r_key;
    return VAPI_OK;
}

static VAPI_ret_t unmap_fmr(struct vapi_fmr *fmr)
{
    fmr->maps = 0;
    return av_vapi_region_drop(&fmr->region);
}

static VAPI_ret_t unmap_fmrs(VAPI_hca_hndl_t hca, MT_size_t count, const EVAPI_fmr_hndl_t *handles)
{
    VAPI_ret_t result = av_vapi_refuse(hca, count && !handles ? VAPI_EINVAL_PARAM : VAPI_OK);

    for (MT_size_t i = 0; handles && result == VAPI_OK && i < count; i++)
        if (!av_vapi_find(hca, handles[i], VAPI_KIND_FMR))
            result = VAPI_EINVAL_MR_HNDL;
    for (MT_size_t i = 0; handles && result == VAPI_OK && i < count; i++)
        result = unmap_fmr(av_vapi_find(hca, handles[i], VAPI_KIND_FMR));
    return result;
}

static VAPI_ret_t free_fmr(struct vapi_fmr *fmr)
{
    VAPI_ret_t result = unmap_fmr(fmr);

    if (result != VAPI_OK)
        return result;
    fmr->pd->users--;
    av_vapi_remove(&fmr->object);
    free(fmr);
    return VAPI_OK;
}

VAPI_ret_t EVAPI_alloc_fmr(VAPI_hca_hndl_t hca, EVAPI_fmr_t *properties, EVAPI_fmr_hndl_t *fmr)
{
    av_vapi_control_lock();
    struct vapi_hca *adapter = av_vapi_find_hca(hca);
    VAPI_ret_t result = adapter ? alloc_fmr(adapter, properties, fmr) : VAPI_EINVAL_HCA_HNDL;
    av_vapi_control_unlock();
    return AV_VAPI_ANSWER(result);
}

VAPI_ret_t EVAPI_map_fmr(VAPI_hca_hndl_t hca, EVAPI_fmr_hndl_t fmr, EVAPI_fmr_map_t *map,
                         VAPI_lkey_t *lkey, VAPI_rkey_t *rkey)
{
    av_vapi_control_lock();
    struct vapi_fmr *found = av_vapi_find(hca, fmr, VAPI_KIND_FMR);
    VAPI_ret_t result =
        found ? map_fmr(found, map, lkey, rkey) : av_vapi_refuse(hca, VAPI_EINVAL_MR_HNDL);
    av_vapi_control_unlock();
    return AV_VAPI_ANSWER(result);
}

VAPI_ret_t EVAPI_unmap_fmr(VAPI_hca_hndl_t hca, MT_size_t count, EVAPI_fmr_hndl_t *fmrs)
{
    av_vapi_control_lock();
    VAPI_ret_t result = unmap_fmrs(hca, count, fmrs);
    av_vapi_control_unlock();
    return AV_VAPI_ANSWER(result);
}

VAPI_ret_t EVAPI_free_fmr(VAPI_hca_hndl_t hca, EVAPI_fmr_hndl_t fmr)
{
    av_vapi_control_lock();
    struct vapi_fmr *found = av_vapi_find(hca, fmr, VAPI_KIND_FMR);
    VAPI_ret_t result = found ? free_fmr(found) : av_vapi_refuse(hca, VAPI_EINVAL_MR_HNDL);
    av_vapi_control_unlock();
    return AV_VAPI_ANSWER(result);
}
