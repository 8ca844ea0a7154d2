#include "queue.h"

#include "cq.h"
#include "result.h"

bool av_vapi_queue_has_room(struct vapi_queue *queue, uint32_t count)
{
    if (av_vapi_queue_room(queue) >= count)
        return true;

    /* A checkpoint may have completed in a CQ that the program isn't polling. */
    av_vapi_hold(&queue->cq->object);
    av_vapi_collect(queue->cq);
    av_vapi_leave(&queue->cq->object);
    return av_vapi_queue_room(queue) >= count;
}

VAPI_ret_t av_vapi_queue_refuse(struct vapi_queue *queue, uint32_t count)
{
    return AV_VAPI_BECAUSE(VAPI_E2BIG_WR_NUM,
                           "the queue has room for %u of its %u requests, not for %u: slots come "
                           "back when a completion is polled",
                           av_vapi_queue_room(queue), queue->depth, count);
}

static enum vapi_report choose_report(struct vapi_queue *queue, VAPI_comp_type_t type)
{
    bool signalled = queue->signals_all || type != VAPI_UNSIGNALED;

    if (!signalled && ++queue->unsignalled_run < queue->checkpoint_interval)
        return VAPI_REPORT_FAILURE;
    queue->unsignalled_run = 0;
    return signalled ? VAPI_REPORT_ALWAYS : VAPI_REPORT_CHECKPOINT;
}

struct vapi_request *av_vapi_queue_record(struct vapi_queue *queue, VAPI_wr_id_t id,
                                          VAPI_comp_type_t type)
{
    struct vapi_request *request = &queue->requests[queue->next_index];

    if (++queue->next_index == queue->depth)
        queue->next_index = 0;
    request->id = id;
    request->queue = queue;
    request->ordinal = ++queue->posted;
    request->report = choose_report(queue, type);
    return request;
}

VAPI_ret_t av_vapi_queue_take_back(struct vapi_queue *queue, uint32_t count, int error)
{
    queue->posted -= count;
    queue->next_index = (queue->next_index + queue->depth - count) % queue->depth;
    return av_vapi_result(error);
}
