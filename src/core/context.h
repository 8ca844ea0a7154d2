/* An open device. */
#ifndef AV_CORE_CONTEXT_H
#define AV_CORE_CONTEXT_H

#include "core/event_queue.h"
#include "core/node.h"

#include <infiniband/verbs.h>
#include <stdatomic.h>

enum av_device_event {
    AV_DEVICE_PORT_DOWN,
    AV_DEVICE_PORT_UP,
    AV_DEVICE_FATAL,
    AV_DEVICE_EVENTS,
};

struct av_context {
    struct verbs_context verbs; /* the front fills it */
    const struct av_node *node;
    struct av_event_queue async_events;
    struct av_event events[AV_DEVICE_EVENTS]; /* nothing waits for their acknowledgement */
    struct av_list in_process;
    bool is_own; /* the library opened it for itself */
                 /* What closing must clean up; under the process lock. */
    struct av_list qps, srqs, xrcds, cqs, channels, ahs, windows, regions, memories, pds, tds;
    uint32_t qp_count, srq_count, cq_count, ah_count, pd_count;
    size_t memory_bytes;
    bool closing; /* unacknowledged events are no longer waited for */
};

static inline struct av_context *av_context_of(struct ibv_context *context)
{
    return AV_CONTAINER(context, struct av_context, verbs.context);
}

/* Leaves `verbs` blank. The caller holds the node until av_context_close has returned. */
int av_context_open(struct av_context *context, const struct av_node *node);
/* Destroys whatever the program left, as the kernel would. */
void av_context_close(struct av_context *context);

#endif
