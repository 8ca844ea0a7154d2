/* The ibv_wr_* calls. A request joins the batch when the next one starts, or the batch ends. */
#include "backend_rdma/batch.h"
#include "backend_rdma/libraries.h"
#include "monitor/waiter.h"
#include "util/newer_verbs.h"

#include <stdlib.h>

typedef void atomic_write_call(struct ibv_qp_ex *qp, uint32_t rkey, uint64_t address,
                               const void *word);

/* From ibv_wr_start to the end of the batch, the provider lets only one thread at it. */
struct av_real_builder {
    struct ibv_qp_ex *qp;
    struct ibv_qp_ex next;
    atomic_write_call *next_atomic_write;
    struct av_real_qp *record;
    struct av_real_request draft;
    struct av_batch batch;
    /* For --trace, the batch's requests. There is room for a full send queue, or else none. */
    size_t listed, room;
    struct av_real_request list[];
};

static inline struct av_real_builder *builder_of(const struct ibv_qp_ex *qp)
{
    const struct av_real_qp *record = av_record_find(&av_real_qps, qp);
    return record->builder;
}

AV_ASIDE static void list_draft(struct av_real_builder *builder, enum av_request_kind next_kind,
                                uint64_t next_bytes)
{
    if (builder->draft.kind != AV_REQUEST_LOCAL && builder->listed < builder->room)
        builder->list[builder->listed++] = builder->draft;
    builder->draft.is_signalled = builder->qp->wr_flags & IBV_SEND_SIGNALED;
    builder->draft.is_atomic = next_kind == AV_REQUEST_UNSEEN && next_bytes == AV_ATOMIC_BYTES;
}

static inline struct av_real_builder *beginning(const struct ibv_qp_ex *qp,
                                                enum av_request_kind kind, uint64_t bytes)
{
    struct av_real_builder *builder = builder_of(qp);
    if (builder->record->is_datagram && builder->draft.kind != AV_REQUEST_LOCAL)
        av_batch_add_datagram(&builder->batch, builder->draft.ah, builder->draft.number,
                              builder->draft.bytes);
    else
        av_batch_add(&builder->batch, builder->draft.kind, builder->draft.bytes);
    if (builder->room > 0)
        list_draft(builder, kind, bytes);
    builder->draft.kind = kind;
    builder->draft.bytes = bytes;
    return builder;
}

static void wr_start(struct ibv_qp_ex *qp)
{
    struct av_real_builder *builder = builder_of(qp);
    builder->next.wr_start(qp);
    builder->draft.kind = AV_REQUEST_LOCAL;
    av_batch_clear(&builder->batch);
}

static void wr_start_traced(struct ibv_qp_ex *qp)
{
    struct av_real_builder *builder = builder_of(qp);
    av_lock(&builder->record->posting);
    builder->listed = 0;
    wr_start(qp);
}

static void wr_abort(struct ibv_qp_ex *qp)
{
    const struct av_real_builder *builder = builder_of(qp);
    builder->next.wr_abort(qp);
    av_unlock(&builder->record->posting);
}

AV_ASIDE static int complete_and_record(const struct av_real_builder *builder)
{
    struct av_real_qp *record = builder->record;
    const bool records = av_trace_takes_verbs();
    if (records && record->is_datagram)
        av_trace_begin_verbs();
    if (records)
        av_trace_lock_for_posts(av_trace_now());
    const int error = builder->next.wr_complete(builder->qp);
    for (size_t i = 0; records && !error && i < builder->listed; i++)
        av_real_trace_request(record, &builder->list[i]);
    if (records)
        av_trace_unlock();
    av_unlock(&record->posting);
    return error;
}

/* The provider's call lets the next thread in, so the batch is copied first. */
static int wr_complete(struct ibv_qp_ex *qp)
{
    const struct av_real_builder *builder = beginning(qp, AV_REQUEST_LOCAL, 0);
    struct av_real_qp *record = builder->record;
    struct av_batch batch;
    memcpy(&batch, &builder->batch, offsetof(struct av_batch, runs));
    if (batch.run_count > 0)
        memcpy(batch.runs, builder->batch.runs, batch.run_count * sizeof batch.runs[0]);
    const int error =
        builder->room > 0 ? complete_and_record(builder) : builder->next.wr_complete(qp);
    if (!error) {
        av_batch_count(&batch, record);
        av_waiter_note_post();
    }
    return error;
}

/* Defines the wrapper of a call that begins a request. */
#define BEGIN(name, kind, bytes, parameters, ...)           \
    static void name parameters                             \
    {                                                       \
        beginning(qp, kind, bytes)->next.name(__VA_ARGS__); \
    }

/* clang-format off */
BEGIN(wr_send, AV_REQUEST_SEEN, 0, (struct ibv_qp_ex *qp), qp)
BEGIN(wr_send_imm, AV_REQUEST_SEEN, 0, (struct ibv_qp_ex *qp, __be32 immediate), qp, immediate)
BEGIN(wr_send_inv, AV_REQUEST_SEEN, 0, (struct ibv_qp_ex *qp, uint32_t rkey), qp, rkey)
BEGIN(wr_send_tso, AV_REQUEST_SEEN, 0,
      (struct ibv_qp_ex *qp, void *header, uint16_t header_bytes, uint16_t segment),
      qp, header, header_bytes, segment)
BEGIN(wr_rdma_read, AV_REQUEST_READ, 0,
      (struct ibv_qp_ex *qp, uint32_t rkey, uint64_t address), qp, rkey, address)
BEGIN(wr_rdma_write, AV_REQUEST_UNSEEN, 0,
      (struct ibv_qp_ex *qp, uint32_t rkey, uint64_t address), qp, rkey, address)
BEGIN(wr_rdma_write_imm, AV_REQUEST_SEEN, 0,
      (struct ibv_qp_ex *qp, uint32_t rkey, uint64_t address, __be32 immediate),
      qp, rkey, address, immediate)
BEGIN(wr_atomic_cmp_swp, AV_REQUEST_UNSEEN, AV_ATOMIC_BYTES,
      (struct ibv_qp_ex *qp, uint32_t rkey, uint64_t address, uint64_t compare, uint64_t swap),
      qp, rkey, address, compare, swap)
BEGIN(wr_atomic_fetch_add, AV_REQUEST_UNSEEN, AV_ATOMIC_BYTES,
      (struct ibv_qp_ex *qp, uint32_t rkey, uint64_t address, uint64_t addend),
      qp, rkey, address, addend)
/* clang-format on */

static void wr_atomic_write(struct ibv_qp_ex *qp, uint32_t rkey, uint64_t address, const void *word)
{
    struct av_real_builder *builder = beginning(qp, AV_REQUEST_UNSEEN, AV_ATOMIC_BYTES);
    builder->draft.is_atomic = false; /* nothing comes back */
    builder->next_atomic_write(qp, rkey, address, word);
}

static void wr_set_ud_addr(struct ibv_qp_ex *qp, struct ibv_ah *ah, uint32_t number, uint32_t qkey)
{
    struct av_real_builder *builder = builder_of(qp);
    builder->draft.ah = ah;
    builder->draft.number = number;
    builder->next.wr_set_ud_addr(qp, ah, number, qkey);
}

static void wr_set_xrc_srqn(struct ibv_qp_ex *qp, uint32_t number)
{
    struct av_real_builder *builder = builder_of(qp);
    builder->draft.number = number;
    builder->next.wr_set_xrc_srqn(qp, number);
}

static void wr_set_sge(struct ibv_qp_ex *qp, uint32_t lkey, uint64_t address, uint32_t length)
{
    struct av_real_builder *builder = builder_of(qp);
    builder->draft.bytes = length;
    builder->next.wr_set_sge(qp, lkey, address, length);
}

static void wr_set_sge_list(struct ibv_qp_ex *qp, size_t count, const struct ibv_sge *sges)
{
    struct av_real_builder *builder = builder_of(qp);
    builder->draft.bytes = av_real_length(builder->record, sges, count);
    builder->next.wr_set_sge_list(qp, count, sges);
}

static void wr_set_inline_data(struct ibv_qp_ex *qp, void *address, size_t length)
{
    struct av_real_builder *builder = builder_of(qp);
    builder->draft.bytes = length;
    builder->next.wr_set_inline_data(qp, address, length);
}

static void wr_set_inline_data_list(struct ibv_qp_ex *qp, size_t count,
                                    const struct ibv_data_buf *parts)
{
    struct av_real_builder *builder = builder_of(qp);
    builder->draft.bytes = 0;
    for (size_t i = 0; i < count; i++)
        builder->draft.bytes += parts[i].length;
    builder->next.wr_set_inline_data_list(qp, count, parts);
}

static void wrap_atomic_write(struct av_real_builder *builder, struct ibv_qp_ex *qp)
{
    atomic_write_call *const ours = wr_atomic_write;
    char *entry = (char *)qp + offsetof(struct ibv_qp_ex, wr_abort) + sizeof qp->wr_abort;
    memcpy(&builder->next_atomic_write, entry, sizeof ours);
    if (builder->next_atomic_write)
        memcpy(entry, &ours, sizeof ours);
}

/* Calls that carry nothing need no wrapper, nor, untraced, does ibv_wr_abort: the next start
 * forgets. */
void av_real_builder_attach(struct av_real_qp *record, struct ibv_qp_ex *qp,
                            const struct ibv_qp_init_attr_ex *attr)
{
    if (!qp->wr_start || !qp->wr_complete)
        return;
    const size_t room = av_trace_takes_verbs() ? attr->cap.max_send_wr : 0;
    struct av_real_builder *builder = calloc(1, sizeof *builder + room * sizeof builder->list[0]);
    if (!builder)
        return;
    builder->qp = qp;
    builder->room = room;
    builder->record = record;
    record->builder = builder;
#define WRAP(name) (builder->next.name = qp->name, qp->name = qp->name ? (name) : NULL)
    WRAP(wr_start);
    WRAP(wr_complete);
    WRAP(wr_send);
    WRAP(wr_send_imm);
    WRAP(wr_send_inv);
    WRAP(wr_send_tso);
    WRAP(wr_rdma_read);
    WRAP(wr_rdma_write);
    WRAP(wr_rdma_write_imm);
    WRAP(wr_atomic_cmp_swp);
    WRAP(wr_atomic_fetch_add);
    WRAP(wr_set_ud_addr);
    WRAP(wr_set_sge);
    WRAP(wr_set_sge_list);
    WRAP(wr_set_inline_data);
    WRAP(wr_set_inline_data_list);
    if (room > 0) {
        qp->wr_start = wr_start_traced;
        WRAP(wr_abort);
        WRAP(wr_set_xrc_srqn);
    }
#undef WRAP
    if (attr->send_ops_flags & AV_QP_EX_WITH_ATOMIC_WRITE)
        wrap_atomic_write(builder, qp);
}

/* A provider may change this entry with the QP's state. The one to put back may be the checker's.
 */
int av_real_builder_modify(struct av_real_builder *builder, struct ibv_qp_attr *attr, int mask)
{
    struct ibv_qp_ex *qp = builder->qp;
    __typeof__(wr_complete) *const outermost = qp->wr_complete;
    const int error = AV_SYSTEM(ibv_modify_qp, &qp->qp_base, attr, mask);
    if (qp->wr_complete != outermost) {
        builder->next.wr_complete = qp->wr_complete;
        qp->wr_complete = outermost;
    }
    return error;
}
