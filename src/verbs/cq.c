/* Completion queues, their channels and their events. */
#include "verbs/cq.h"

#include "backend_rdma/watch.h"
#include "core/limits.h"
#include "monitor/waiter.h"
#include "verbs/owner.h"
#include "verbs/refusal.h"

struct ibv_comp_channel *ibv_create_comp_channel(struct ibv_context *context)
{
    if (av_is_real(context))
        return AV_SYSTEM(ibv_create_comp_channel, context);
    if (av_inject_refuses(AV_CALL_CREATE_COMP_CHANNEL))
        return NULL;
    struct av_channel *channel;
    const int error = av_channel_create(av_context_of(context), &channel);
    return error ? av_refuse_with_null(-error) : &channel->verbs;
}

int ibv_destroy_comp_channel(struct ibv_comp_channel *channel)
{
    if (av_is_real(channel->context))
        return AV_SYSTEM(ibv_destroy_comp_channel, channel);
    return av_result_as_errno(av_channel_destroy(av_channel_of(channel)));
}

static int check_size(int64_t entries)
{
    return av_check_range("cqe", entries, 1, AV_MAX_CQ_ENTRIES);
}

struct av_cq *av_verbs_create_cq(struct ibv_context *context, const struct av_cq_options *options,
                                 uint32_t vector)
{
    if (av_inject_refuses(AV_CALL_CREATE_CQ))
        return NULL;
    const char *call = "ibv_create_cq";
    if (check_size((int32_t)options->entries) ||
        av_check_range("comp_vector", (int32_t)vector, 0, context->num_comp_vectors - 1))
        return av_refuse_call_with_null(call, EINVAL);
    if (options->channel && options->channel->verbs.context != context)
        return av_refuse_call_with_null(call, AV_WHY(EINVAL, "the channel is another context's"));
    struct av_cq *cq;
    const int error = av_cq_create(av_context_of(context), options, &cq);
    return error ? av_refuse_call_with_null(call, -error) : cq;
}

struct ibv_cq *ibv_create_cq(struct ibv_context *context, int cqe, void *cq_context,
                             struct ibv_comp_channel *channel, int comp_vector)
{
    if (av_is_real(context))
        return AV_SYSTEM(ibv_create_cq, context, cqe, cq_context, channel, comp_vector);
    const struct av_cq_options options = {.entries = (uint32_t)cqe,
                                          .channel = channel ? av_channel_of(channel) : NULL,
                                          .user = cq_context};
    struct av_cq *cq = av_verbs_create_cq(context, &options, (uint32_t)comp_vector);
    return cq ? &cq->verbs : NULL;
}

int ibv_resize_cq(struct ibv_cq *cq, int cqe)
{
    if (av_is_real(cq->context))
        return AV_SYSTEM(ibv_resize_cq, cq, cqe);
    if (av_inject_refuses(AV_CALL_RESIZE_CQ))
        return errno;
    return av_result_as_errno(check_size(cqe) ? -EINVAL
                                              : av_cq_resize(av_cq_of(cq), (uint32_t)cqe));
}

int ibv_destroy_cq(struct ibv_cq *cq)
{
    if (av_is_real(cq->context))
        return av_real_destroy_cq(cq);
    if (av_inject_refuses(AV_CALL_DESTROY_CQ))
        return errno;
    return av_result_as_errno(av_cq_destroy(av_cq_of(cq)));
}

int ibv_get_cq_event(struct ibv_comp_channel *channel, struct ibv_cq **cq, void **cq_context)
{
    av_waiter_begin_sleep();
    if (av_is_real(channel->context)) {
        const int result = AV_SYSTEM(ibv_get_cq_event, channel, cq, cq_context);
        av_waiter_end_sleep(channel->fd, result == 0 ? 0 : AV_NEVER, 0);
        return result;
    }
    struct av_event *event;
    const int error = av_event_take(&av_channel_of(channel)->events, &event);
    av_waiter_end_sleep(channel->fd, error ? AV_NEVER : event->raised_at,
                        error ? 0 : event->occupied);
    if (error)
        return av_refuse_with_minus_one(-error);
    *cq = event->object;
    *cq_context = (*cq)->cq_context;
    return 0;
}

void ibv_ack_cq_events(struct ibv_cq *cq, unsigned int nevents)
{
    if (av_is_real(cq->context)) {
        AV_SYSTEM(ibv_ack_cq_events, cq, nevents);
        return;
    }
    struct av_cq *ours = av_cq_of(cq);
    if (ours->options.channel)
        av_event_acknowledge(&ours->options.channel->events, &ours->completion_event, nevents);
}
