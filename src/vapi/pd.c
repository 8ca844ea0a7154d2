#include "pd.h"

#include "result.h"

static VAPI_ret_t alloc_pd(struct vapi_hca *hca, VAPI_pd_hndl_t *handle)
{
    if (!handle)
        return AV_VAPI_BECAUSE(VAPI_EINVAL_PARAM, "handle is NULL");

    struct vapi_pd *pd = calloc(1, sizeof *pd);
    if (!pd)
        return VAPI_EAGAIN;
    pd->addresses_lock = (pthread_rwlock_t)PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
    pd->regions_lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    pd->verbs = ibv_alloc_pd(hca->context);

    VAPI_ret_t result = pd->verbs ? av_vapi_add(&pd->object, VAPI_KIND_PD, hca) : av_vapi_failure();
    if (result != VAPI_OK) {
        if (pd->verbs)
            ibv_dealloc_pd(pd->verbs);
        free(pd);
        return result;
    }
    hca->users++;
    *handle = pd->object.handle;
    return VAPI_OK;
}

static VAPI_ret_t dealloc_pd(struct vapi_pd *pd)
{
    if (pd->users)
        return AV_VAPI_BECAUSE(VAPI_EBUSY,
                               "the domain still has %u address handles, windows, FMRs or SRQs",
                               pd->users);

    int error = ibv_dealloc_pd(pd->verbs);
    if (error)
        return av_vapi_result(error);
    pd->object.hca->users--;
    av_vapi_remove(&pd->object);
    pthread_rwlock_destroy(&pd->addresses_lock);
    pthread_mutex_destroy(&pd->regions_lock);
    free(pd);
    return VAPI_OK;
}

VAPI_ret_t VAPI_alloc_pd(VAPI_hca_hndl_t hca, VAPI_pd_hndl_t *pd)
{
    av_vapi_control_lock();
    struct vapi_hca *adapter = av_vapi_find_hca(hca);
    VAPI_ret_t result = adapter ? alloc_pd(adapter, pd) : VAPI_EINVAL_HCA_HNDL;
    av_vapi_control_unlock();
    return AV_VAPI_ANSWER(result);
}

VAPI_ret_t EVAPI_alloc_pd(VAPI_hca_hndl_t hca, u_int32_t max_avs, VAPI_pd_hndl_t *pd)
{
    if (max_avs)
        return VAPI_alloc_pd(hca, pd);
    return AV_VAPI_ANSWER(av_vapi_refuse(hca, AV_VAPI_BECAUSE(VAPI_EINVAL_PARAM, "max_avs is 0")));
}

VAPI_ret_t EVAPI_alloc_pd_sqp(VAPI_hca_hndl_t hca, u_int32_t max_avs, VAPI_pd_hndl_t *pd)
{
    return EVAPI_alloc_pd(hca, max_avs, pd);
}

VAPI_ret_t VAPI_dealloc_pd(VAPI_hca_hndl_t hca, VAPI_pd_hndl_t pd)
{
    av_vapi_control_lock();
    struct vapi_pd *domain = av_vapi_find(hca, pd, VAPI_KIND_PD);
    VAPI_ret_t result = domain ? dealloc_pd(domain) : av_vapi_refuse(hca, VAPI_EINVAL_PD_HNDL);
    av_vapi_control_unlock();
    return AV_VAPI_ANSWER(result);
}
