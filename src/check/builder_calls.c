/* The ibv_wr_* calls. A request gets its record when the next one starts, or the batch ends. */
#include "check/objects.h"
#include "check/report.h"
#include "check/requests.h"
#include "check/tables.h"
#include "util/newer_verbs.h"

#include <stdlib.h>
#include <string.h>

enum {
    KNOWN_OPERATIONS = ((IBV_QP_EX_WITH_TSO << 1) - 1) | AV_QP_EX_WITH_ATOMIC_WRITE,
};

typedef void atomic_write_call(struct ibv_qp_ex *qp, uint32_t rkey, uint64_t address,
                               const void *word);

/* Under the QP's lock for posting. */
struct av_builder {
    struct ibv_qp_ex next;
    atomic_write_call *next_atomic_write;
    struct av_qp_record *qp;
    struct av_trace *trace;
    bool is_open;
    bool is_refused;
    bool has_draft;
    size_t added;
    struct ibv_send_wr draft;
    struct ibv_sge sges[];
};

static struct av_builder *builder_of(const char *call, const struct ibv_qp_ex *qp)
{
    av_enter(call);
    const struct av_qp_record *record = av_object_find(qp, AV_QP);
    av_leave();
    return record ? record->builder : NULL;
}

static void wr_start(struct ibv_qp_ex *qp)
{
    const char *call = "ibv_wr_start";
    struct av_builder *builder = AV_ANY_IS_STALE(call, qp) ? NULL : builder_of(call, qp);
    if (!builder)
        return;
    pthread_mutex_lock(&builder->qp->sends.posting);
    builder->trace = av_trace_here();
    builder->is_open = true;
    builder->next.wr_start(qp);
}

static void record_draft(struct av_builder *builder)
{
    if (builder->has_draft && builder->is_open) {
        av_enter("ibv_wr_*");
        builder->added += av_requests_add_send(builder->qp, &builder->draft, builder->trace);
        av_leave();
    }
    builder->has_draft = false;
}

static void end_batch(const char *call, struct av_builder *builder, bool is_posted)
{
    if (!builder->is_open)
        return;
    av_enter(call);
    av_requests_posted(&builder->qp->sends, is_posted ? 0 : builder->added);
    builder->is_open = builder->is_refused = builder->has_draft = false;
    builder->added = 0;
    pthread_mutex_unlock(&builder->qp->sends.posting);
    av_leave();
}

static int wr_complete(struct ibv_qp_ex *qp)
{
    struct av_builder *builder = builder_of("ibv_wr_complete", qp);
    if (!builder)
        return EINVAL;
    record_draft(builder);
    int error = EINVAL;
    if (builder->is_refused)
        builder->next.wr_abort(qp);
    else
        error = builder->next.wr_complete(qp);
    end_batch("ibv_wr_complete", builder, !error);
    return error;
}

static void wr_abort(struct ibv_qp_ex *qp)
{
    struct av_builder *builder = builder_of("ibv_wr_abort", qp);
    if (builder) {
        builder->next.wr_abort(qp);
        end_batch("ibv_wr_abort", builder, false);
    }
}

/* These two return NULL if the call must not reach the device. */
static struct av_builder *continuing(const struct ibv_qp_ex *qp)
{
    struct av_builder *builder = builder_of("ibv_wr_*", qp);
    return builder && !builder->is_refused ? builder : NULL;
}

static struct av_builder *beginning(const struct ibv_qp_ex *qp, struct ibv_send_wr draft)
{
    struct av_builder *builder = continuing(qp);
    if (builder) {
        record_draft(builder);
        builder->has_draft = true;
        builder->draft = draft;
        builder->draft.wr_id = qp->wr_id;
        builder->draft.send_flags = qp->wr_flags & IBV_SEND_SIGNALED;
        builder->draft.sg_list = builder->sges;
    }
    return builder;
}

#define DRAFT(...) ((struct ibv_send_wr){.opcode = __VA_ARGS__})
#define RDMA(code) DRAFT(code, .wr.rdma = {.remote_addr = address, .rkey = rkey})
#define ATOMIC(code) DRAFT(code, .wr.atomic = {.remote_addr = address, .rkey = rkey})

/* Defines a wrapper that passes the last arguments on if `admission` gives a builder. */
#define PASS(name, parameters, admission, ...)    \
    static void name parameters                   \
    {                                             \
        struct av_builder *builder = (admission); \
        if (builder)                              \
            builder->next.name(__VA_ARGS__);      \
    }

static struct av_builder *unless_stale(struct av_builder *builder, const char *call,
                                       const void *handle, const void *other_handle)
{
    if (!builder || !AV_ANY_IS_STALE(call, handle, other_handle))
        return builder;
    builder->is_refused = true;
    return NULL;
}

static struct av_builder *with_sges(const struct ibv_qp_ex *qp, size_t count,
                                    const struct ibv_sge *sges)
{
    struct av_builder *builder = continuing(qp);
    if (builder) {
        builder->draft.num_sge = count <= builder->qp->sends.most_sges ? (int)count : 0;
        for (int i = 0; i < builder->draft.num_sge; i++)
            builder->sges[i] = sges[i];
    }
    return builder;
}

/* clang-format off */
PASS(wr_send, (struct ibv_qp_ex *qp), beginning(qp, DRAFT(IBV_WR_SEND)), qp)
PASS(wr_send_imm, (struct ibv_qp_ex *qp, __be32 immediate),
     beginning(qp, DRAFT(IBV_WR_SEND_WITH_IMM)), qp, immediate)
PASS(wr_send_inv, (struct ibv_qp_ex *qp, uint32_t rkey),
     beginning(qp, DRAFT(IBV_WR_SEND_WITH_INV)), qp, rkey)
PASS(wr_send_tso, (struct ibv_qp_ex *qp, void *header, uint16_t header_bytes, uint16_t segment),
     beginning(qp, DRAFT(IBV_WR_TSO)), qp, header, header_bytes, segment)
PASS(wr_rdma_read, (struct ibv_qp_ex *qp, uint32_t rkey, uint64_t address),
     beginning(qp, RDMA(IBV_WR_RDMA_READ)), qp, rkey, address)
PASS(wr_rdma_write, (struct ibv_qp_ex *qp, uint32_t rkey, uint64_t address),
     beginning(qp, RDMA(IBV_WR_RDMA_WRITE)), qp, rkey, address)
PASS(wr_rdma_write_imm, (struct ibv_qp_ex *qp, uint32_t rkey, uint64_t address, __be32 immediate),
     beginning(qp, RDMA(IBV_WR_RDMA_WRITE_WITH_IMM)), qp, rkey, address, immediate)
PASS(wr_atomic_cmp_swp,
     (struct ibv_qp_ex *qp, uint32_t rkey, uint64_t address, uint64_t compare, uint64_t swap),
     beginning(qp, ATOMIC(IBV_WR_ATOMIC_CMP_AND_SWP)), qp, rkey, address, compare, swap)
PASS(wr_atomic_fetch_add, (struct ibv_qp_ex *qp, uint32_t rkey, uint64_t address, uint64_t addend),
     beginning(qp, ATOMIC(IBV_WR_ATOMIC_FETCH_AND_ADD)), qp, rkey, address, addend)
PASS(wr_local_inv, (struct ibv_qp_ex *qp, uint32_t rkey),
     beginning(qp, DRAFT(IBV_WR_LOCAL_INV)), qp, rkey)
PASS(wr_bind_mw,
     (struct ibv_qp_ex *qp, struct ibv_mw *mw, uint32_t rkey, const struct ibv_mw_bind_info *info),
     unless_stale(beginning(qp, DRAFT(IBV_WR_BIND_MW)), "ibv_wr_bind_mw", mw, info->mr),
     qp, mw, rkey, info)
PASS(wr_set_ud_addr, (struct ibv_qp_ex *qp, struct ibv_ah *ah, uint32_t number, uint32_t qkey),
     unless_stale(continuing(qp), "ibv_wr_set_ud_addr", ah, NULL), qp, ah, number, qkey)
PASS(wr_set_xrc_srqn, (struct ibv_qp_ex *qp, uint32_t number), continuing(qp), qp, number)
PASS(wr_set_sge, (struct ibv_qp_ex *qp, uint32_t lkey, uint64_t address, uint32_t length),
     with_sges(qp, 1, &(struct ibv_sge){address, length, lkey}), qp, lkey, address, length)
PASS(wr_set_sge_list, (struct ibv_qp_ex *qp, size_t count, const struct ibv_sge *sges),
     with_sges(qp, count, sges), qp, count, sges)
PASS(wr_set_inline_data, (struct ibv_qp_ex *qp, void *address, size_t length),
     with_sges(qp, 0, NULL), qp, address, length)
PASS(wr_set_inline_data_list,
     (struct ibv_qp_ex *qp, size_t count, const struct ibv_data_buf *parts),
     with_sges(qp, 0, NULL), qp, count, parts)
/* clang-format on */

static void wr_atomic_write(struct ibv_qp_ex *qp, uint32_t rkey, uint64_t address, const void *word)
{
    struct av_builder *builder = beginning(qp, RDMA(IBV_WR_RDMA_WRITE));
    if (builder)
        builder->next_atomic_write(qp, rkey, address, word);
}

static void wrap_atomic_write(struct av_builder *builder, struct ibv_qp_ex *qp)
{
    atomic_write_call *const ours = wr_atomic_write;
    char *entry = (char *)qp + offsetof(struct ibv_qp_ex, wr_abort) + sizeof qp->wr_abort;
    memcpy(&builder->next_atomic_write, entry, sizeof ours);
    memcpy(entry, &ours, sizeof ours);
}

void av_wrap_builder(struct av_qp_record *record, struct ibv_qp_ex *qp, uint64_t operations)
{
    struct av_builder *builder =
        calloc(1, sizeof *builder + record->sends.most_sges * sizeof(struct ibv_sge));
    if (!builder || (operations & ~(uint64_t)KNOWN_OPERATIONS))
        record->has_unknown_sends = true;
    if (!builder) {
        av_report_no_memory();
        return;
    }
    builder->qp = record;
    record->builder = builder;
#define WRAP(name) (builder->next.name = qp->name, qp->name = qp->name ? (name) : NULL)
    WRAP(wr_start);
    WRAP(wr_complete);
    WRAP(wr_abort);
    WRAP(wr_send);
    WRAP(wr_send_imm);
    WRAP(wr_send_inv);
    WRAP(wr_send_tso);
    WRAP(wr_rdma_read);
    WRAP(wr_rdma_write);
    WRAP(wr_rdma_write_imm);
    WRAP(wr_atomic_cmp_swp);
    WRAP(wr_atomic_fetch_add);
    WRAP(wr_local_inv);
    WRAP(wr_bind_mw);
    WRAP(wr_set_ud_addr);
    WRAP(wr_set_xrc_srqn);
    WRAP(wr_set_sge);
    WRAP(wr_set_sge_list);
    WRAP(wr_set_inline_data);
    WRAP(wr_set_inline_data_list);
#undef WRAP
    if (operations & AV_QP_EX_WITH_ATOMIC_WRITE)
        wrap_atomic_write(builder, qp);
}
