#include "core/context.h"

#include "core/cq.h"
#include "core/lanes.h"
#include "core/limits.h"
#include "core/qp.h"
#include "core/region.h"

#include <stdlib.h>

int av_context_open(struct av_context *context, const struct av_node *node)
{
    context->node = node;
    context->qp_count = context->cq_count = context->pd_count = 0;
    context->closing = false;
    av_list_init(&context->qps);
    av_list_init(&context->cqs);
    av_list_init(&context->channels);
    av_list_init(&context->regions);
    av_list_init(&context->pds);
    return av_event_queue_open(&context->async_events);
}

void av_context_close(struct av_context *context)
{
    context->closing = true;
    AV_LIST_EACH (node, &context->qps)
        av_qp_destroy(AV_CONTAINER(node, struct av_qp, in_context));
    AV_LIST_EACH (node, &context->cqs)
        (void)av_cq_destroy(AV_CONTAINER(node, struct av_cq, in_context));
    AV_LIST_EACH (node, &context->channels)
        (void)av_channel_destroy(AV_CONTAINER(node, struct av_channel, in_context));
    AV_LIST_EACH (node, &context->regions)
        av_region_destroy(AV_CONTAINER(node, struct av_region, in_context));
    AV_LIST_EACH (node, &context->pds)
        (void)av_pd_destroy(AV_CONTAINER(node, struct av_pd, in_context));
    av_event_queue_close(&context->async_events);
    av_lanes_close_idle();
}

int av_pd_create(struct av_context *context, struct av_pd **created)
{
    struct av_pd *pd = calloc(1, sizeof *pd);
    if (!pd)
        return -ENOMEM;
    pd->verbs.context = &context->verbs.context;
    av_list_init(&pd->in_context);

    av_process_lock();
    const bool fits = context->pd_count < AV_MAX_PD;
    if (fits) {
        pd->verbs.handle = context->pd_count++;
        av_list_append(&context->pds, &pd->in_context);
    }
    av_process_unlock();
    if (!fits) {
        free(pd);
        return -ENOMEM;
    }
    *created = pd;
    return 0;
}

int av_pd_destroy(struct av_pd *pd)
{
    av_process_lock();
    const bool busy = pd->users > 0;
    if (!busy) {
        av_context_of(pd->verbs.context)->pd_count--;
        av_list_remove(&pd->in_context);
    }
    av_process_unlock();
    if (busy)
        return -EBUSY;
    free(pd);
    return 0;
}
