/* An open device, and its protection domains. */
#ifndef AV_CORE_CONTEXT_H
#define AV_CORE_CONTEXT_H

#include "core/event_queue.h"
#include "core/node.h"

#include <infiniband/verbs.h>
#include <stdatomic.h>

struct av_context {
    struct verbs_context verbs; /* the front fills it */
    const struct av_node *node;
    struct av_event_queue async_events;
    /* What closing must clean up; under the process lock. */
    struct av_list qps, cqs, channels, regions, pds;
    uint32_t qp_count, cq_count, pd_count;
    bool closing; /* unacknowledged events are no longer waited for */
};

struct av_pd {
    struct ibv_pd verbs;
    struct av_list in_context;
    uint32_t users; /* under the process lock */
};

static inline struct av_context *av_context_of(struct ibv_context *context)
{
    return AV_CONTAINER(context, struct av_context, verbs.context);
}

static inline struct av_pd *av_pd_of(struct ibv_pd *pd)
{
    return AV_CONTAINER(pd, struct av_pd, verbs);
}

/* Fills all but `verbs`. The caller holds the node until av_context_close has returned. */
int av_context_open(struct av_context *context, const struct av_node *node);
/* Destroys whatever the program left, as the kernel would. */
void av_context_close(struct av_context *context);

int av_pd_create(struct av_context *context, struct av_pd **created);
int av_pd_destroy(struct av_pd *pd);

#endif
