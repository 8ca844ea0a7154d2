/* Calls an adapter's completion handlers, one at a time, on the library's threads. */
#ifndef AV_VAPI_DISPATCHER_H
#define AV_VAPI_DISPATCHER_H

#include "handles.h"
#include "watcher.h"

struct vapi_cq;

struct vapi_dispatcher {
    struct vapi_watcher watcher;
    pthread_mutex_t lock;
    pthread_cond_t returned;
    struct vapi_cq *first_due, *last_due;
    uint32_t serving; /* the CQ whose handler runs now, or 0 */
    pthread_t server;
    uint64_t calls_returned;
};

void av_vapi_dispatcher_init(struct vapi_dispatcher *dispatcher);
void av_vapi_dispatcher_destroy(struct vapi_dispatcher *dispatcher);

/* These need the control lock. */
VAPI_ret_t av_vapi_dispatcher_start(struct vapi_hca *hca);
/* Waits for a call of the CQ's handler that another thread is in. If there is one, the control
 * lock is let go meanwhile and the result is true. */
bool av_vapi_dispatcher_await(struct vapi_hca *hca, uint32_t cq_handle);

/* These need the CQ's lock. Changing the handler also forgets a call that was due. */
void av_vapi_dispatcher_set_handler(struct vapi_cq *cq, VAPI_completion_event_handler_t handler,
                                    void *user);
void av_vapi_dispatcher_schedule(struct vapi_cq *cq);

#endif
