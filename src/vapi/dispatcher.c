#include "dispatcher.h"

#include "cq.h"
#include "hca.h"

void av_vapi_dispatcher_init(struct vapi_dispatcher *dispatcher)
{
    pthread_mutex_init(&dispatcher->lock, NULL);
    pthread_cond_init(&dispatcher->returned, NULL);
}

void av_vapi_dispatcher_destroy(struct vapi_dispatcher *dispatcher)
{
    av_vapi_watcher_stop(&dispatcher->watcher);
    pthread_cond_destroy(&dispatcher->returned);
    pthread_mutex_destroy(&dispatcher->lock);
}

static void unlink_due(struct vapi_dispatcher *dispatcher, struct vapi_cq *cq)
{
    struct vapi_cq *previous = NULL;
    struct vapi_cq **link = &dispatcher->first_due;

    while (*link != cq) {
        previous = *link;
        link = &previous->next_due;
    }
    *link = cq->next_due;
    if (dispatcher->last_due == cq)
        dispatcher->last_due = previous;
    cq->due = false;
}

/* A thread that finds a handler running leaves the rest to the thread that runs it. */
static void call_due_handlers(struct vapi_hca *hca)
{
    struct vapi_dispatcher *dispatcher = &hca->dispatcher;

    pthread_mutex_lock(&dispatcher->lock);
    while (!dispatcher->serving && dispatcher->first_due) {
        struct vapi_cq *cq = dispatcher->first_due;
        VAPI_completion_event_handler_t handler = cq->handler;
        void *user = cq->handler_user;
        uint32_t handle = cq->object.handle;

        unlink_due(dispatcher, cq);
        dispatcher->serving = handle;
        dispatcher->server = pthread_self();
        pthread_mutex_unlock(&dispatcher->lock);

        handler(hca->object.handle, handle, user);

        pthread_mutex_lock(&dispatcher->lock);
        dispatcher->serving = 0;
        dispatcher->calls_returned++;
        pthread_cond_broadcast(&dispatcher->returned);
    }
    pthread_mutex_unlock(&dispatcher->lock);
}

static void serve_channel(void *argument)
{
    struct vapi_hca *hca = argument;
    struct ibv_cq *source;
    void *context;

    while (ibv_get_cq_event(hca->channel, &source, &context) == 0) {
        /* First, since a thread that destroys `source` waits for this with the CQ's lock held. */
        ibv_ack_cq_events(source, 1);

        struct vapi_cq *cq = av_vapi_enter(hca->object.handle, (uintptr_t)context, VAPI_KIND_CQ);
        if (cq) {
            av_vapi_notify_device_event(cq);
            av_vapi_leave(&cq->object);
        }
    }
    call_due_handlers(hca);
}

VAPI_ret_t av_vapi_dispatcher_start(struct vapi_hca *hca)
{
    /* The thread that takes an event calls the handler itself, which saves a wake-up. The other
     * one goes on waking the sleepers in EVAPI_poll_cq_block, for whom that handler may wait. */
    const struct vapi_watch watch = {
        .thread_name = "vapi-completion",
        .thread_count = 2,
        .fd = hca->channel->fd,
        .on_wake = serve_channel,
        .argument = hca,
    };

    if (hca->dispatcher.watcher.threads_running)
        return VAPI_OK;
    return av_vapi_watcher_start(&hca->dispatcher.watcher, &watch);
}

bool av_vapi_dispatcher_await(struct vapi_hca *hca, uint32_t cq_handle)
{
    struct vapi_dispatcher *dispatcher = &hca->dispatcher;
    int cancel_state;

    pthread_mutex_lock(&dispatcher->lock);
    uint64_t calls_before = dispatcher->calls_returned;
    bool running =
        dispatcher->serving == cq_handle && !pthread_equal(dispatcher->server, pthread_self());
    pthread_mutex_unlock(&dispatcher->lock);
    if (!running)
        return false;

    hca->users++;
    av_vapi_control_unlock();
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    pthread_mutex_lock(&dispatcher->lock);
    while (dispatcher->calls_returned == calls_before)
        pthread_cond_wait(&dispatcher->returned, &dispatcher->lock);
    pthread_mutex_unlock(&dispatcher->lock);
    pthread_setcancelstate(cancel_state, NULL);
    av_vapi_control_lock();
    hca->users--;
    return true;
}

void av_vapi_dispatcher_set_handler(struct vapi_cq *cq, VAPI_completion_event_handler_t handler,
                                    void *user)
{
    struct vapi_dispatcher *dispatcher = &cq->object.hca->dispatcher;

    pthread_mutex_lock(&dispatcher->lock);
    if (cq->due)
        unlink_due(dispatcher, cq);
    cq->handler = handler;
    cq->handler_user = user;
    pthread_mutex_unlock(&dispatcher->lock);
}

void av_vapi_dispatcher_schedule(struct vapi_cq *cq)
{
    struct vapi_dispatcher *dispatcher = &cq->object.hca->dispatcher;

    pthread_mutex_lock(&dispatcher->lock);
    if (!cq->due) {
        cq->due = true;
        cq->next_due = NULL;
        *(dispatcher->last_due ? &dispatcher->last_due->next_due : &dispatcher->first_due) = cq;
        dispatcher->last_due = cq;
    }
    bool will_be_seen = dispatcher->serving || av_vapi_watcher_is_caller(&dispatcher->watcher);
    pthread_mutex_unlock(&dispatcher->lock);

    if (!will_be_seen)
        av_vapi_watcher_ring(&dispatcher->watcher);
}
