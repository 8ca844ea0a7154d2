#include "async.h"

#include "qp.h"

struct vapi_async_handler {
    struct vapi_object object;
    struct vapi_async_handler *next;
    uint64_t serial;
    VAPI_async_event_handler_t function;
    void *user;
};

enum subject {
    UNKNOWN_TO_VAPI,
    ABOUT_QP,
    ABOUT_SRQ,
    ABOUT_CQ,
    ABOUT_PORT,
    ABOUT_ADAPTER
};

static const struct meaning {
    enum subject subject;
    VAPI_event_record_type_t type;
    VAPI_event_syndrome_t syndrome;
} meanings[] = {
    [IBV_EVENT_CQ_ERR] = {ABOUT_CQ, VAPI_CQ_ERROR, VAPI_CQ_ERR_ACCESS_VIOL},
    [IBV_EVENT_QP_FATAL] = {.subject = ABOUT_QP, .type = VAPI_LOCAL_WQ_CATASTROPHIC_ERROR},
    [IBV_EVENT_QP_REQ_ERR] = {.subject = ABOUT_QP, .type = VAPI_LOCAL_WQ_INV_REQUEST_ERROR},
    [IBV_EVENT_QP_ACCESS_ERR] = {.subject = ABOUT_QP, .type = VAPI_LOCAL_WQ_ACCESS_VIOL_ERROR},
    [IBV_EVENT_COMM_EST] = {.subject = ABOUT_QP, .type = VAPI_QP_COMM_ESTABLISHED},
    [IBV_EVENT_SQ_DRAINED] = {.subject = ABOUT_QP, .type = VAPI_SEND_QUEUE_DRAINED},
    [IBV_EVENT_QP_LAST_WQE_REACHED] = {.subject = ABOUT_QP, .type = VAPI_RECEIVE_QUEUE_DRAINED},
    [IBV_EVENT_SRQ_LIMIT_REACHED] = {.subject = ABOUT_SRQ, .type = VAPI_SRQ_LIMIT_REACHED},
    [IBV_EVENT_SRQ_ERR] = {.subject = ABOUT_SRQ, .type = VAPI_SRQ_CATASTROPHIC_ERROR},
    [IBV_EVENT_DEVICE_FATAL] = {ABOUT_ADAPTER, VAPI_LOCAL_CATASTROPHIC_ERROR,
                                VAPI_CATAS_ERR_GENERAL},
    [IBV_EVENT_PORT_ACTIVE] = {.subject = ABOUT_PORT, .type = VAPI_PORT_ACTIVE},
    [IBV_EVENT_PORT_ERR] = {.subject = ABOUT_PORT, .type = VAPI_PORT_ERROR},
};

/* The context of a QP, SRQ or CQ of the device is its handle. */
static enum subject translate(const struct ibv_async_event *event, VAPI_event_record_t *record)
{
    if ((size_t)event->event_type >= sizeof meanings / sizeof meanings[0])
        return UNKNOWN_TO_VAPI;

    const struct meaning *meaning = &meanings[event->event_type];
    *record = (VAPI_event_record_t){.type = meaning->type, .syndrome = meaning->syndrome};
    if (meaning->subject == ABOUT_QP)
        record->modifier.qp_hndl = (uintptr_t)event->element.qp->qp_context;
    else if (meaning->subject == ABOUT_SRQ)
        record->modifier.srq_hndl = (uintptr_t)event->element.srq->srq_context;
    else if (meaning->subject == ABOUT_CQ)
        record->modifier.cq_hndl = (uintptr_t)event->element.cq->cq_context;
    else if (meaning->subject == ABOUT_PORT)
        record->modifier.port_num = (IB_port_t)event->element.port_num;
    return meaning->subject;
}

static struct vapi_async_handler *handler_after(const struct vapi_async *async, uint64_t serial)
{
    struct vapi_async_handler *handler = async->handlers;

    while (handler && handler->serial <= serial)
        handler = handler->next;
    return handler;
}

/* Resetting or destroying a QP on an SRQ fails it first, which is not the program's concern. */
static bool is_own_doing(const struct vapi_hca *hca, const VAPI_event_record_t *record)
{
    if (record->type != VAPI_RECEIVE_QUEUE_DRAINED)
        return false;

    struct vapi_qp *qp = av_vapi_enter(hca->object.handle, record->modifier.qp_hndl, VAPI_KIND_QP);
    if (!qp)
        return true;
    bool has_failed = av_vapi_qp_refresh(qp) != VAPI_OK || qp->state == VAPI_ERR;
    av_vapi_leave(&qp->object);
    return !has_failed;
}

/* Handlers may set and clear handlers, so the list is searched anew after each call. */
static void call_handlers(struct vapi_hca *hca, const VAPI_event_record_t *record)
{
    struct vapi_async *async = &hca->async;

    av_vapi_control_lock();
    uint64_t newest = async->handlers_ever_set;
    const struct vapi_async_handler *next = is_own_doing(hca, record) ? NULL : async->handlers;
    while (next && next->serial <= newest) {
        const struct vapi_async_handler handler = *next;
        VAPI_event_record_t own_copy = *record;

        async->serving = handler.object.handle;
        av_vapi_control_unlock();
        handler.function(hca->object.handle, &own_copy, handler.user);
        av_vapi_control_lock();
        async->serving = 0;
        av_vapi_control_wake();
        next = handler_after(async, handler.serial);
    }
    av_vapi_control_unlock();
}

static void serve_events(void *argument)
{
    struct vapi_hca *hca = argument;
    struct ibv_async_event event;

    while (ibv_get_async_event(hca->context, &event) == 0) {
        VAPI_event_record_t record;
        enum subject subject = translate(&event, &record);
        /* First, so that a handler can destroy the event's QP. */
        ibv_ack_async_event(&event);
        if (subject != UNKNOWN_TO_VAPI)
            call_handlers(hca, &record);
    }
}

static VAPI_ret_t start_watching(struct vapi_hca *hca)
{
    const struct vapi_watch watch = {
        .thread_name = "vapi-async",
        .thread_count = 1,
        .fd = hca->context->async_fd,
        .on_wake = serve_events,
        .argument = hca,
    };
    struct ibv_async_event event;

    if (hca->async.watcher.threads_running)
        return VAPI_OK;
    /* What happened while there was no handler is not news. */
    while (ibv_get_async_event(hca->context, &event) == 0)
        ibv_ack_async_event(&event);
    return av_vapi_watcher_start(&hca->async.watcher, &watch);
}

static VAPI_ret_t set_handler(struct vapi_hca *hca, VAPI_async_event_handler_t function, void *user,
                              EVAPI_async_handler_hndl_t *handle)
{
    if (!function || !handle)
        return AV_VAPI_BECAUSE(VAPI_EINVAL_PARAM, "function or handle is NULL");

    struct vapi_async_handler *handler = calloc(1, sizeof *handler);
    VAPI_ret_t result = handler ? start_watching(hca) : VAPI_EAGAIN;
    if (result == VAPI_OK)
        result = av_vapi_add(&handler->object, VAPI_KIND_ASYNC_HANDLER, hca);
    if (result != VAPI_OK) {
        free(handler);
        return result;
    }
    handler->serial = ++hca->async.handlers_ever_set;
    handler->function = function;
    handler->user = user;

    struct vapi_async_handler **end = &hca->async.handlers;
    while (*end)
        end = &(*end)->next;
    *end = handler;
    *handle = handler->object.handle;
    return VAPI_OK;
}

static void drop_handler(struct vapi_async_handler **link)
{
    struct vapi_async_handler *handler = *link;

    *link = handler->next;
    av_vapi_remove(&handler->object);
    free(handler);
}

static VAPI_ret_t clear_handler(struct vapi_async_handler *handler)
{
    struct vapi_hca *hca = handler->object.hca;
    uint32_t handle = handler->object.handle;
    struct vapi_async_handler **link = &hca->async.handlers;

    while (*link != handler)
        link = &(*link)->next;
    drop_handler(link);

    hca->users++;
    while (hca->async.serving == handle && !av_vapi_watcher_is_caller(&hca->async.watcher))
        av_vapi_control_wait();
    hca->users--;
    return VAPI_OK;
}

void av_vapi_async_clear_all(struct vapi_hca *hca)
{
    while (hca->async.handlers)
        drop_handler(&hca->async.handlers);
}

VAPI_ret_t EVAPI_set_async_event_handler(VAPI_hca_hndl_t hca, VAPI_async_event_handler_t handler,
                                         void *user, EVAPI_async_handler_hndl_t *handle)
{
    av_vapi_control_lock();
    struct vapi_hca *adapter = av_vapi_find_hca(hca);
    VAPI_ret_t result =
        adapter ? set_handler(adapter, handler, user, handle) : VAPI_EINVAL_HCA_HNDL;
    av_vapi_control_unlock();
    return AV_VAPI_ANSWER(result);
}

VAPI_ret_t EVAPI_clear_async_event_handler(VAPI_hca_hndl_t hca, EVAPI_async_handler_hndl_t handle)
{
    av_vapi_control_lock();
    struct vapi_async_handler *handler = av_vapi_find(hca, handle, VAPI_KIND_ASYNC_HANDLER);
    VAPI_ret_t result = handler ? clear_handler(handler) : av_vapi_refuse(hca, VAPI_EINVAL_PARAM);
    av_vapi_control_unlock();
    return AV_VAPI_ANSWER(result);
}
