/* Arming a CQ, and deciding when its handler is due.
 *
 * The backlog decides, not the device's event: that also comes for unsignalled receives, and never
 * for entries that were already there. */
#include "cq.h"

enum {
    MAX_WANTED_COUNT = 0x7FFF
};

static void fire(struct vapi_cq *cq)
{
    cq->wanted_count = 0;
    cq->wants_solicited = false;
    if (cq->handler == EVAPI_POLL_CQ_UNBLOCK_HANDLER)
        av_vapi_wake_sleepers(cq);
    else if (cq->handler)
        av_vapi_dispatcher_schedule(cq);
}

static void fire_if_enough_wait(struct vapi_cq *cq)
{
    if (cq->wanted_count && cq->backlog.count >= cq->wanted_count)
        fire(cq);
}

void av_vapi_notify_backlog_grew(struct vapi_cq *cq)
{
    cq->grew_since_arming = true;
    fire_if_enough_wait(cq);
}

void av_vapi_notify_arm_store(const struct vapi_cq *cq, const struct vapi_store *store)
{
    if (cq->wanted_count || cq->wants_solicited)
        ibv_req_notify_cq(store->verbs, !cq->wanted_count);
}

/* Collects afterwards, for what arrived too early to raise an event. */
static VAPI_ret_t arm_stores(struct vapi_cq *cq)
{
    if (!cq->wanted_count && !cq->wants_solicited)
        return VAPI_OK;
    for (const struct vapi_store *store = cq->stores; store; store = store->next)
        av_vapi_notify_arm_store(cq, store);
    return av_vapi_collect(cq);
}

VAPI_ret_t av_vapi_notify_at_count(struct vapi_cq *cq, uint32_t count)
{
    cq->wanted_count = count;
    fire_if_enough_wait(cq);
    return arm_stores(cq);
}

static VAPI_ret_t notify_when_solicited(struct vapi_cq *cq)
{
    av_vapi_collect(cq);
    if (!cq->wants_solicited)
        cq->grew_since_arming = false;
    cq->wants_solicited = true;
    return arm_stores(cq);
}

/* No completion says whether it was solicited: the event itself is the evidence. */
static void fire_if_solicited(struct vapi_cq *cq)
{
    if (cq->wants_solicited && cq->grew_since_arming)
        fire(cq);
}

void av_vapi_notify_device_event(struct vapi_cq *cq)
{
    if (!cq->wanted_count && !cq->wants_solicited)
        return;
    av_vapi_collect(cq);
    fire_if_solicited(cq);
    arm_stores(cq);
    fire_if_solicited(cq);
}

void av_vapi_notify_set_handler(struct vapi_cq *cq, VAPI_completion_event_handler_t handler,
                                void *user)
{
    av_vapi_dispatcher_set_handler(cq, handler, user);
    av_vapi_wake_sleepers(cq);
    cq->unblock_pending = false;
}

VAPI_ret_t VAPI_req_comp_notif(VAPI_hca_hndl_t hca, VAPI_cq_hndl_t cq, VAPI_cq_notif_type_t kind)
{
    struct vapi_cq *found = av_vapi_enter(hca, cq, VAPI_KIND_CQ);
    VAPI_ret_t result = VAPI_EINVAL_NOTIF_TYPE;

    if (!found)
        return AV_VAPI_ANSWER(av_vapi_refuse(hca, VAPI_EINVAL_CQ_HNDL));
    if (kind == VAPI_NEXT_COMP)
        result = av_vapi_notify_at_count(found, 1);
    else if (kind == VAPI_SOLIC_COMP)
        result = notify_when_solicited(found);
    av_vapi_leave(&found->object);
    return AV_VAPI_ANSWER(result);
}

VAPI_ret_t EVAPI_req_ncomp_notif(VAPI_hca_hndl_t hca, VAPI_cq_hndl_t cq, VAPI_cqe_num_t count)
{
    struct vapi_cq *found = av_vapi_enter(hca, cq, VAPI_KIND_CQ);
    VAPI_ret_t result = VAPI_E2BIG_CQ_NUM;

    if (!found)
        return AV_VAPI_ANSWER(av_vapi_refuse(hca, VAPI_EINVAL_CQ_HNDL));
    if (count && count <= av_vapi_min(found->size, MAX_WANTED_COUNT))
        result = av_vapi_notify_at_count(found, count);
    av_vapi_leave(&found->object);
    return AV_VAPI_ANSWER(result);
}

static VAPI_ret_t set_handler(struct vapi_cq *cq, VAPI_completion_event_handler_t handler,
                              void *user, EVAPI_compl_handler_hndl_t *handle)
{
    if (!handler || !handle)
        return AV_VAPI_BECAUSE(VAPI_EINVAL_PARAM, "handler or handle is NULL");

    VAPI_ret_t result = av_vapi_dispatcher_start(cq->object.hca);
    if (result != VAPI_OK)
        return result;
    *handle = cq->object.handle;
    av_vapi_hold(&cq->object);
    av_vapi_notify_set_handler(cq, handler, user);
    av_vapi_leave(&cq->object);
    return VAPI_OK;
}

static VAPI_ret_t clear_handler(struct vapi_cq *cq)
{
    av_vapi_hold(&cq->object);
    av_vapi_notify_set_handler(cq, NULL, NULL);
    av_vapi_leave(&cq->object);
    av_vapi_dispatcher_await(cq->object.hca, cq->object.handle);
    return VAPI_OK;
}

VAPI_ret_t EVAPI_set_comp_eventh(VAPI_hca_hndl_t hca, VAPI_cq_hndl_t cq,
                                 VAPI_completion_event_handler_t handler, void *user,
                                 EVAPI_compl_handler_hndl_t *handle)
{
    av_vapi_control_lock();
    struct vapi_cq *found = av_vapi_find(hca, cq, VAPI_KIND_CQ);
    VAPI_ret_t result = found ? set_handler(found, handler, user, handle)
                              : av_vapi_refuse(hca, VAPI_EINVAL_CQ_HNDL);
    av_vapi_control_unlock();
    return AV_VAPI_ANSWER(result);
}

VAPI_ret_t EVAPI_clear_comp_eventh(VAPI_hca_hndl_t hca, EVAPI_compl_handler_hndl_t handle)
{
    if (handle == VAPI_INVAL_HNDL) /* none was ever set */
        return AV_VAPI_ANSWER(av_vapi_refuse(hca, VAPI_OK));

    av_vapi_control_lock();
    struct vapi_cq *found = av_vapi_find(hca, handle, VAPI_KIND_CQ);
    VAPI_ret_t result = found ? clear_handler(found) : av_vapi_refuse(hca, VAPI_EINVAL_CQ_HNDL);
    av_vapi_control_unlock();
    return AV_VAPI_ANSWER(result);
}
