/* Extended CQs: polling by a cursor, and timestamps. The device's clock is CLOCK_MONOTONIC. */
#include "core/system.h"
#include "verbs/cq.h"
#include "verbs/operations.h"
#include "verbs/refusal.h"
#include "verbs/tracing.h"

enum {
    STAMP_FIELDS =
        IBV_WC_EX_WITH_COMPLETION_TIMESTAMP | IBV_WC_EX_WITH_COMPLETION_TIMESTAMP_WALLCLOCK,
    KNOWN_FIELDS = IBV_WC_STANDARD_FLAGS | STAMP_FIELDS,
    KNOWN_FLAGS = IBV_CREATE_CQ_ATTR_SINGLE_THREADED | IBV_CREATE_CQ_ATTR_IGNORE_OVERRUN,
    KNOWN_PARTS = IBV_CQ_INIT_ATTR_MASK_FLAGS | IBV_CQ_INIT_ATTR_MASK_PD,
};

static struct av_cq_cursor *cursor_of(struct ibv_cq_ex *cq)
{
    return &AV_CONTAINER(cq, struct av_cq, extended)->cursor;
}

AV_HOT static int next_poll(struct ibv_cq_ex *cq)
{
    struct av_cq_cursor *cursor = cursor_of(cq);
    if (av_cq_poll(AV_CONTAINER(cq, struct av_cq, extended), 1, &cursor->wc, &cursor->stamp) == 0)
        return ENOENT;
    cq->wr_id = cursor->wc.wr_id;
    cq->status = cursor->wc.status;
    return 0;
}

static void end_poll(struct ibv_cq_ex *cq)
{
    av_unlock(&cursor_of(cq)->lock);
}

static int start_poll(struct ibv_cq_ex *cq, struct ibv_poll_cq_attr *attr)
{
    if (av_inject_refuses(AV_CALL_POLL_CQ))
        return errno;
    if (attr && av_check_range("comp_mask", attr->comp_mask, 0, 0))
        return av_refuse_with_errno(EINVAL);
    av_lock(&cursor_of(cq)->lock);
    const int error = next_poll(cq);
    if (error)
        end_poll(cq);
    return error;
}

static int traced(struct ibv_cq_ex *cq, int error)
{
    if (!error)
        av_trace_completion(&cursor_of(cq)->wc);
    return error;
}

static int start_poll_traced(struct ibv_cq_ex *cq, struct ibv_poll_cq_attr *attr)
{
    return traced(cq, start_poll(cq, attr));
}

static int next_poll_traced(struct ibv_cq_ex *cq)
{
    return traced(cq, next_poll(cq));
}

static enum ibv_wc_opcode read_opcode(struct ibv_cq_ex *cq)
{
    return cursor_of(cq)->wc.opcode;
}

static uint32_t read_vendor_err(struct ibv_cq_ex *cq)
{
    return cursor_of(cq)->wc.vendor_err;
}

static uint32_t read_byte_len(struct ibv_cq_ex *cq)
{
    return cursor_of(cq)->wc.byte_len;
}

static __be32 read_imm_data(struct ibv_cq_ex *cq)
{
    return cursor_of(cq)->wc.imm_data;
}

static uint32_t read_qp_num(struct ibv_cq_ex *cq)
{
    return cursor_of(cq)->wc.qp_num;
}

static uint32_t read_src_qp(struct ibv_cq_ex *cq)
{
    return cursor_of(cq)->wc.src_qp;
}

static unsigned read_wc_flags(struct ibv_cq_ex *cq)
{
    return cursor_of(cq)->wc.wc_flags;
}

static uint32_t read_slid(struct ibv_cq_ex *cq)
{
    return cursor_of(cq)->wc.slid;
}

static uint8_t read_sl(struct ibv_cq_ex *cq)
{
    return cursor_of(cq)->wc.sl;
}

static uint8_t read_dlid_path_bits(struct ibv_cq_ex *cq)
{
    return cursor_of(cq)->wc.dlid_path_bits;
}

static uint64_t read_completion_ts(struct ibv_cq_ex *cq)
{
    return cursor_of(cq)->stamp;
}

/* Kept until the clock is set, so that the order of stamps is not lost to the jitter of reading it.
 */
static uint64_t wallclock_lead(void)
{
    static _Atomic uint64_t kept;
    struct timespec wall;
    const av_time before = av_clock();
    clock_gettime(CLOCK_REALTIME, &wall);
    const av_time spent = av_clock() - before;
    const uint64_t most = (uint64_t)wall.tv_sec * AV_SECOND + (uint64_t)wall.tv_nsec - before;
    if (most - kept > spent)
        kept = most - spent / 2;
    return kept;
}

static uint64_t read_completion_wallclock_ns(struct ibv_cq_ex *cq)
{
    return cursor_of(cq)->stamp + wallclock_lead();
}

static void fill_calls(struct ibv_cq_ex *cq)
{
    const bool traces = av_logs(AV_LOG_DEBUG);
    cq->start_poll = traces ? start_poll_traced : start_poll;
    cq->next_poll = traces ? next_poll_traced : next_poll;
    cq->end_poll = end_poll;
    cq->read_opcode = read_opcode;
    cq->read_vendor_err = read_vendor_err;
    cq->read_byte_len = read_byte_len;
    cq->read_imm_data = read_imm_data;
    cq->read_qp_num = read_qp_num;
    cq->read_src_qp = read_src_qp;
    cq->read_wc_flags = read_wc_flags;
    cq->read_slid = read_slid;
    cq->read_sl = read_sl;
    cq->read_dlid_path_bits = read_dlid_path_bits;
    cq->read_completion_ts = read_completion_ts;
    cq->read_completion_wallclock_ns = read_completion_wallclock_ns;
}

static struct ibv_cq_ex *create_cq_ex(struct ibv_context *context, struct ibv_cq_init_attr_ex *attr)
{
    if (attr->comp_mask & ~(uint32_t)KNOWN_PARTS)
        return av_refuse_with_null(
            AV_WHY(EINVAL, "comp_mask is %#x, with unknown bits", attr->comp_mask));
    const uint32_t flags = attr->comp_mask & IBV_CQ_INIT_ATTR_MASK_FLAGS ? attr->flags : 0;
    if ((attr->wc_flags & ~(uint64_t)KNOWN_FIELDS) || (flags & ~(uint32_t)KNOWN_FLAGS))
        return av_refuse_with_null(AV_WHY(
            EOPNOTSUPP, "this device lacks the bits %#" PRIx64 " of wc_flags, and %#x of flags",
            attr->wc_flags & ~(uint64_t)KNOWN_FIELDS, flags & ~(uint32_t)KNOWN_FLAGS));
    struct av_cq_options options = {
        .entries = attr->cqe,
        .channel = attr->channel ? av_channel_of(attr->channel) : NULL,
        .user = attr->cq_context,
        .has_stamps = attr->wc_flags & STAMP_FIELDS,
        .ignores_overflow = flags & IBV_CREATE_CQ_ATTR_IGNORE_OVERRUN,
    };
    if (attr->comp_mask & IBV_CQ_INIT_ATTR_MASK_PD) {
        struct ibv_pd *pd = attr->parent_domain;
        if (!pd || pd->context != context || !av_pd_of(pd)->parent.pd)
            return av_refuse_with_null(
                AV_WHY(EINVAL, "parent_domain is no parent domain of this context"));
        options.parent = av_pd_of(pd);
    }
    struct av_cq *cq = av_verbs_create_cq(context, &options, attr->comp_vector);
    if (!cq)
        return NULL;
    fill_calls(&cq->extended);
    return &cq->extended;
}

/* As on adapters, the count of cycles stands whole in `tv_nsec`. */
static int query_rt_values(struct ibv_context *context, struct ibv_values_ex *values)
{
    (void)context;
    if (values->comp_mask & ~(uint32_t)IBV_VALUES_MASK_RAW_CLOCK)
        return av_refuse_with_errno(
            AV_WHY(EINVAL, "comp_mask is %#x, with unknown bits", values->comp_mask));
    if (values->comp_mask)
        values->raw_clock = (struct timespec){.tv_nsec = (long)av_clock()};
    return 0;
}

void av_offer_extended_cqs(struct verbs_context *context)
{
    context->create_cq_ex = create_cq_ex;
    context->query_rt_values = query_rt_values;
}
