#include "backend_rdma/libraries.h"
#include "backend_rdma/watch.h"
#include "backend_rdma/watched.h"
#include "core/process.h"
#include "monitor/monitor.h"
#include "monitor/waiter.h"

struct av_pool av_real_contexts = AV_POOL(av_real_contexts, struct av_real_context, NULL);

/* The records stay, since the child's calls go through the wrappers too. */
static void forget_in_child(struct av_fork_hook *hook)
{
    (void)hook;
    av_real_qps_forget();
}

static uint32_t next_serial(void)
{
    static struct av_fork_hook fork_hook = {.lock = &av_index_lock, .in_child = forget_in_child};
    static uint32_t serial;
    av_process_lock();
    if (serial == 0)
        av_fork_hook_add(&fork_hook);
    const uint32_t next = serial = serial % UINT32_MAX + 1;
    av_process_unlock();
    return next;
}

/* An entry that the provider lacks stays as it is. */
static void wrap_calls(struct ibv_context *context, struct verbs_context *next)
{
    struct ibv_context_ops *ops = &context->ops;
    next->context.ops = *ops;
    if (ops->post_send)
        ops->post_send = av_real_post_send;
    if (ops->poll_cq)
        ops->poll_cq = av_real_poll_cq;
    if (ops->req_notify_cq)
        ops->req_notify_cq = av_real_req_notify_cq;

    struct verbs_context *table = verbs_get_ctx_op(context, create_qp_ex);
    if (table) {
        next->create_qp_ex = table->create_qp_ex;
        table->create_qp_ex = av_real_create_qp_ex;
    }
    table = verbs_get_ctx_op(context, create_cq_ex);
    if (table) {
        next->create_cq_ex = table->create_cq_ex;
        table->create_cq_ex = av_real_create_cq_ex;
    }
    table = verbs_get_ctx_op(context, create_srq_ex);
    if (table && av_trace_takes_verbs()) {
        next->create_srq_ex = table->create_srq_ex;
        table->create_srq_ex = av_real_create_srq_ex;
    }
}

struct ibv_context *av_real_watch(struct ibv_context *context)
{
    if (!context)
        return NULL;
    av_monitor_start();
    if (!av_own_sheet && !av_poller())
        return context;
    const int saved_errno = errno;
    const uint32_t serial = next_serial();
    struct av_real_context *record = av_record_add(&av_real_contexts, context, NULL);
    if (record) {
        record->serial = serial;
        record->srqs.count = 0;
        record->srqs.has_port = false;
        wrap_calls(context, &record->next);
    }
    errno = saved_errno;
    return context;
}

int av_real_close_device(struct ibv_context *context)
{
    struct av_record *record = av_record_claim(&av_real_contexts, context);
    if (!record)
        return AV_SYSTEM(ibv_close_device, context);

    struct av_list qps;
    struct av_list cqs;
    struct av_list ahs;
    av_records_claim(&av_real_qps, record, &qps);
    av_records_claim(&av_real_extended_cqs, record, &cqs);
    av_records_claim(&av_real_ahs, record, &ahs);
    const int result = AV_SYSTEM(ibv_close_device, context);
    av_records_settle(&av_real_qps, &qps, result == 0);
    av_records_settle(&av_real_extended_cqs, &cqs, result == 0);
    av_records_settle(&av_real_ahs, &ahs, result == 0);
    av_record_settle(&av_real_contexts, record, result == 0);
    return result;
}
