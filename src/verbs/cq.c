/* Completion queues, their channels and their events. */
#include "core/cq.h"
#include "core/limits.h"
#include "verbs/refusal.h"

struct ibv_comp_channel *ibv_create_comp_channel(struct ibv_context *context)
{
    struct av_channel *channel;
    const int error = av_channel_create(av_context_of(context), &channel);
    return error ? av_refuse_with_null(-error) : &channel->verbs;
}

int ibv_destroy_comp_channel(struct ibv_comp_channel *channel)
{
    return av_result_as_errno(av_channel_destroy(av_channel_of(channel)));
}

struct ibv_cq *ibv_create_cq(struct ibv_context *context, int cqe, void *cq_context,
                             struct ibv_comp_channel *channel, int comp_vector)
{
    if (cqe < 1 || cqe > AV_MAX_CQ_ENTRIES || comp_vector < 0 ||
        comp_vector >= context->num_comp_vectors || (channel && channel->context != context))
        return av_refuse_with_null(EINVAL);
    struct av_cq *cq;
    const int error = av_cq_create(av_context_of(context), (uint32_t)cqe,
                                   channel ? av_channel_of(channel) : NULL, cq_context, &cq);
    return error ? av_refuse_with_null(-error) : &cq->verbs;
}

int ibv_destroy_cq(struct ibv_cq *cq)
{
    return av_result_as_errno(av_cq_destroy(av_cq_of(cq)));
}

int ibv_get_cq_event(struct ibv_comp_channel *channel, struct ibv_cq **cq, void **cq_context)
{
    struct av_event *event;
    const int error = av_event_take(&av_channel_of(channel)->events, &event);
    if (error)
        return av_refuse_with_minus_one(-error);
    *cq = event->object;
    *cq_context = (*cq)->cq_context;
    return 0;
}

void ibv_ack_cq_events(struct ibv_cq *cq, unsigned int nevents)
{
    struct av_cq *ours = av_cq_of(cq);
    if (ours->channel)
        av_event_acknowledge(&ours->channel->events, &ours->completion_event, nevents);
}
