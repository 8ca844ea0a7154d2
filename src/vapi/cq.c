/* Making, sizing and destroying CQs. */
#include "cq.h"

/* The size takes no room on the device: the QPs' depths do. */
static uint32_t largest_size(const struct vapi_hca *hca)
{
    return av_vapi_max((uint32_t)hca->limits.max_cqe, VAPI_CUSTOMARY_CQ_SIZE);
}

static VAPI_ret_t create_cq(struct vapi_hca *hca, VAPI_cqe_num_t least, VAPI_cq_hndl_t *handle,
                            VAPI_cqe_num_t *size)
{
    if (!handle)
        return AV_VAPI_BECAUSE(VAPI_EINVAL_PARAM, "handle is NULL");
    if (least > largest_size(hca))
        return AV_VAPI_BECAUSE(VAPI_E2BIG_CQ_NUM,
                               "%u entries are asked for, and a CQ has at most %u", least,
                               largest_size(hca));

    struct vapi_cq *cq = calloc(1, sizeof *cq);
    if (!cq)
        return VAPI_EAGAIN;
    cq->size = av_vapi_max(least, 1);
    sem_init(&cq->wake_up, 0, 0);

    VAPI_ret_t result = av_vapi_add(&cq->object, VAPI_KIND_CQ, hca);
    if (result != VAPI_OK) {
        free(cq);
        return result;
    }
    hca->users++;
    *handle = cq->object.handle;
    if (size)
        *size = av_vapi_max(least, 1);
    return VAPI_OK;
}

/* Takes the handler away, unless the CQ is in use. */
static bool silence_if_idle(struct vapi_cq *cq)
{
    av_vapi_hold(&cq->object);
    bool idle = !cq->stores && !cq->sleepers;
    if (idle)
        av_vapi_notify_set_handler(cq, NULL, NULL);
    av_vapi_leave(&cq->object);
    return idle;
}

static VAPI_ret_t destroy_cq(VAPI_hca_hndl_t hca, VAPI_cq_hndl_t handle)
{
    struct vapi_cq *cq;

    /* A handler that is running may go on using the CQ, so it ends first. */
    do {
        cq = av_vapi_find(hca, handle, VAPI_KIND_CQ);
        if (!cq)
            return av_vapi_refuse(hca, VAPI_EINVAL_CQ_HNDL);
        if (!silence_if_idle(cq))
            return AV_VAPI_BECAUSE(VAPI_EBUSY, "a QP still uses the CQ");
    } while (av_vapi_dispatcher_await(cq->object.hca, cq->object.handle));

    cq->object.hca->users--;
    av_vapi_remove(&cq->object);
    sem_destroy(&cq->wake_up);
    free(cq->backlog.ring);
    free(cq);
    return VAPI_OK;
}

static VAPI_ret_t resize_cq(struct vapi_cq *cq, VAPI_cqe_num_t least, VAPI_cqe_num_t *size)
{
    VAPI_ret_t result = av_vapi_collect(cq);

    if (result != VAPI_OK)
        return result;
    if (least > largest_size(cq->object.hca) || least < cq->backlog.count)
        return AV_VAPI_BECAUSE(VAPI_E2BIG_CQ_NUM,
                               "%u entries are asked for; the CQ holds %zu, and has at most %u",
                               least, (size_t)cq->backlog.count, largest_size(cq->object.hca));
    cq->size = av_vapi_max(least, 1);
    if (size)
        *size = cq->size;
    return VAPI_OK;
}

VAPI_ret_t VAPI_create_cq(VAPI_hca_hndl_t hca, VAPI_cqe_num_t least, VAPI_cq_hndl_t *cq,
                          VAPI_cqe_num_t *size)
{
    av_vapi_control_lock();
    struct vapi_hca *adapter = av_vapi_find_hca(hca);
    VAPI_ret_t result = adapter ? create_cq(adapter, least, cq, size) : VAPI_EINVAL_HCA_HNDL;
    av_vapi_control_unlock();
    return AV_VAPI_ANSWER(result);
}

VAPI_ret_t VAPI_destroy_cq(VAPI_hca_hndl_t hca, VAPI_cq_hndl_t cq)
{
    av_vapi_control_lock();
    VAPI_ret_t result = destroy_cq(hca, cq);
    av_vapi_control_unlock();
    return AV_VAPI_ANSWER(result);
}

VAPI_ret_t VAPI_resize_cq(VAPI_hca_hndl_t hca, VAPI_cq_hndl_t cq, VAPI_cqe_num_t least,
                          VAPI_cqe_num_t *size)
{
    struct vapi_cq *found = av_vapi_enter(hca, cq, VAPI_KIND_CQ);

    if (!found)
        return AV_VAPI_ANSWER(av_vapi_refuse(hca, VAPI_EINVAL_CQ_HNDL));
    VAPI_ret_t result = resize_cq(found, least, size);
    av_vapi_leave(&found->object);
    return AV_VAPI_ANSWER(result);
}

VAPI_ret_t VAPI_query_cq(VAPI_hca_hndl_t hca, VAPI_cq_hndl_t cq, VAPI_cqe_num_t *size)
{
    const struct vapi_cq *found = av_vapi_enter(hca, cq, VAPI_KIND_CQ);

    if (!found)
        return AV_VAPI_ANSWER(av_vapi_refuse(hca, VAPI_EINVAL_CQ_HNDL));
    if (size)
        *size = found->size;
    av_vapi_leave(&found->object);
    return AV_VAPI_ANSWER(size ? VAPI_OK : AV_VAPI_BECAUSE(VAPI_EINVAL_PARAM, "size is NULL"));
}

VAPI_ret_t EVAPI_set_priv_context4cq(VAPI_hca_hndl_t hca, VAPI_cq_hndl_t cq, void *user)
{
    struct vapi_cq *found = av_vapi_enter(hca, cq, VAPI_KIND_CQ);

    if (!found)
        return AV_VAPI_ANSWER(av_vapi_refuse(hca, VAPI_EINVAL_CQ_HNDL));
    found->user = user;
    av_vapi_leave(&found->object);
    return VAPI_OK;
}

VAPI_ret_t EVAPI_get_priv_context4cq(VAPI_hca_hndl_t hca, VAPI_cq_hndl_t cq, void **user)
{
    const struct vapi_cq *found = av_vapi_enter(hca, cq, VAPI_KIND_CQ);

    if (!found)
        return AV_VAPI_ANSWER(av_vapi_refuse(hca, VAPI_EINVAL_CQ_HNDL));
    if (user)
        *user = found->user;
    av_vapi_leave(&found->object);
    return AV_VAPI_ANSWER(user ? VAPI_OK : AV_VAPI_BECAUSE(VAPI_EINVAL_PARAM, "user is NULL"));
}
