#include "core/context.h"

#include "core/address_handle.h"
#include "core/device_memory.h"
#include "core/lanes.h"
#include "core/multicast.h"
#include "core/srq.h"
#include "core/window.h"
#include "core/xrc.h"
#include "inject/device.h"
#include "inject/inject.h"

int av_context_open(struct av_context *context, const struct av_node *node)
{
    *context = (struct av_context){.node = node, .is_own = av_inject_call_is_own()};
    struct av_list *const lists[] = {
        &context->qps,      &context->srqs, &context->xrcds,   &context->cqs,
        &context->channels, &context->ahs,  &context->windows, &context->regions,
        &context->memories, &context->pds,  &context->tds,
    };
    for (size_t i = 0; i < sizeof lists / sizeof lists[0]; i++)
        av_list_init(lists[i]);
    av_event_init(&context->events[AV_DEVICE_PORT_DOWN], NULL, IBV_EVENT_PORT_ERR);
    av_event_init(&context->events[AV_DEVICE_PORT_UP], NULL, IBV_EVENT_PORT_ACTIVE);
    av_event_init(&context->events[AV_DEVICE_FATAL], NULL, IBV_EVENT_DEVICE_FATAL);
    int error = av_event_queue_open(&context->async_events);
    if (error)
        return error;
    error = av_inject_enlist(context);
    if (error)
        av_event_queue_close(&context->async_events);
    return error;
}

static void destroy_queues(struct av_context *context)
{
    AV_LIST_EACH (node, &context->qps) {
        struct av_qp *qp = AV_CONTAINER(node, struct av_qp, in_context);
        av_multicast_detach_all(qp);
        (void)av_qp_destroy(qp);
    }
    AV_LIST_EACH (node, &context->srqs)
        (void)av_srq_destroy(AV_CONTAINER(node, struct av_srq, in_context));
    AV_LIST_EACH (node, &context->xrcds)
        (void)av_xrcd_close(AV_CONTAINER(node, struct av_xrcd, in_context));
    AV_LIST_EACH (node, &context->cqs)
        (void)av_cq_destroy(AV_CONTAINER(node, struct av_cq, in_context));
    AV_LIST_EACH (node, &context->channels)
        (void)av_channel_destroy(AV_CONTAINER(node, struct av_channel, in_context));
}

static void destroy_memory(struct av_context *context)
{
    AV_LIST_EACH (node, &context->windows)
        av_window_destroy(AV_CONTAINER(node, struct av_window, entry.in_context));
    AV_LIST_EACH (node, &context->regions)
        (void)av_region_destroy(AV_CONTAINER(node, struct av_region, entry.in_context));
    AV_LIST_EACH (node, &context->memories)
        (void)av_device_memory_destroy(AV_CONTAINER(node, struct av_device_memory, in_context));
}

static void destroy_domains(struct av_context *context)
{
    AV_LIST_EACH (node, &context->ahs)
        av_ah_destroy(AV_CONTAINER(node, struct av_ah, in_context));
    /* Last first: a parent domain is younger than what it stands for. */
    for (struct av_list *node = context->pds.previous, *earlier; node != &context->pds;
         node = earlier) {
        earlier = node->previous;
        (void)av_pd_destroy(AV_CONTAINER(node, struct av_pd, in_context));
    }
    AV_LIST_EACH (node, &context->tds)
        (void)av_td_destroy(AV_CONTAINER(node, struct av_td, in_context));
}

void av_context_close(struct av_context *context)
{
    context->closing = true;
    destroy_queues(context);
    destroy_memory(context);
    destroy_domains(context);
    av_inject_dismiss(context);
    av_event_queue_close(&context->async_events);
    av_lanes_close_idle();
}
