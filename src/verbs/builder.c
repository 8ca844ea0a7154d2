#include "verbs/builder.h"

#include "core/dma.h"
#include "core/explain.h"
#include "util/newer_verbs.h"
#include "verbs/data_path.h"
#include "verbs/tracing.h"

#include <errno.h>
#include <stdlib.h>

struct draft {
    struct ibv_send_wr wr;
    struct ibv_sge inline_data;
    struct ibv_sge sges[]; /* or the inline bytes */
};

/* A batch can fill the send queue. Pages that no batch has reached cost nothing. */
struct av_builder {
    int error; /* the first */
    uint32_t count;
    size_t stride;
    struct draft *last;
    _Alignas(struct draft) uint8_t drafts[]; /* and one more, for what is thrown away */
};

static struct av_qp *qp_of(struct ibv_qp_ex *qp)
{
    return AV_CONTAINER(qp, struct av_qp, extended);
}

static struct draft *draft_at(struct av_builder *builder, uint32_t index)
{
    return (void *)&builder->drafts[index * builder->stride];
}

/* The batch's thread keeps the reason until ibv_wr_complete. */
AV_COLD AV_PRINTF(3) static void fail(struct ibv_qp_ex *qp, int error, const char *format, ...)
{
    struct av_builder *builder = qp_of(qp)->builder;
    if (builder->error)
        return;
    builder->error = error;
    va_list arguments;
    va_start(arguments, format);
    av_note_reason_from(error, format, arguments);
    va_end(arguments);
    av_note_subject("%s, wr_id %#" PRIx64, av_qp_label(qp_of(qp)).text, qp->wr_id);
}

static void start(struct ibv_qp_ex *qp)
{
    struct av_builder *builder = qp_of(qp)->builder;
    av_lock(&qp_of(qp)->batch_lock);
    builder->error = 0;
    builder->count = 0;
}

static void end(struct ibv_qp_ex *qp)
{
    av_unlock(&qp_of(qp)->batch_lock);
}

static int complete(struct ibv_qp_ex *qp)
{
    struct av_builder *builder = qp_of(qp)->builder;
    int error = builder->error;
    if (error)
        av_log_refusal("ibv_wr_complete", error);
    else if (builder->count > 0)
        error = -av_verbs_post_all(qp_of(qp), &draft_at(builder, 0)->wr);
    end(qp);
    return error;
}

static int complete_traced(struct ibv_qp_ex *qp)
{
    struct av_builder *builder = qp_of(qp)->builder;
    if (!builder->error && builder->count > 0)
        av_trace_sends(&qp->qp_base, &draft_at(builder, 0)->wr);
    return complete(qp);
}

static struct ibv_send_wr *begin(struct ibv_qp_ex *qp, enum ibv_wr_opcode opcode)
{
    struct av_builder *builder = qp_of(qp)->builder;
    struct draft *draft = draft_at(builder, builder->count);
    if (builder->count == qp_of(qp)->sends.depth)
        fail(qp, ENOMEM, "the batch is longer than max_send_wr, %u", builder->count);
    else if (builder->count++ > 0)
        builder->last->wr.next = &draft->wr;
    builder->last = draft;
    draft->wr = (struct ibv_send_wr){
        .wr_id = qp->wr_id,
        .sg_list = draft->sges,
        .opcode = opcode,
        .send_flags = qp->wr_flags & ~(unsigned)IBV_SEND_INLINE, /* the setter decides that */
    };
    return &draft->wr;
}

/* The one that a setter adds to. */
static struct draft *current(struct ibv_qp_ex *qp)
{
    struct av_builder *builder = qp_of(qp)->builder;
    if (builder->count > 0)
        return builder->last;
    fail(qp, EINVAL, "an ibv_wr_set call came before any operation");
    return draft_at(builder, 0);
}

static void set_sge_list(struct ibv_qp_ex *qp, size_t count, const struct ibv_sge *sges)
{
    struct draft *draft = current(qp);
    if (count > qp_of(qp)->attr.cap.max_send_sge) {
        fail(qp, EINVAL, "num_sge is %zu, and max_send_sge is %u", count,
             qp_of(qp)->attr.cap.max_send_sge);
        return;
    }
    av_sges_copy(draft->sges, sges, (int)count);
    draft->wr.sg_list = draft->sges;
    draft->wr.num_sge = (int)count;
    draft->wr.send_flags &= ~(unsigned)IBV_SEND_INLINE;
}

static void set_sge(struct ibv_qp_ex *qp, uint32_t lkey, uint64_t address, uint32_t length)
{
    set_sge_list(qp, 1, &(struct ibv_sge){address, length, lkey});
}

static void set_inline_data_list(struct ibv_qp_ex *qp, size_t count,
                                 const struct ibv_data_buf *parts)
{
    struct draft *draft = current(qp);
    uint32_t length = 0;
    for (const struct ibv_data_buf *part = parts; count > 0; count--, part++) {
        if (part->length > qp_of(qp)->attr.cap.max_inline_data - length) {
            fail(qp, EINVAL, "it has %zu inline bytes or more, and max_inline_data is %u",
                 length + part->length, qp_of(qp)->attr.cap.max_inline_data);
            return;
        }
        av_dma_copy((uint8_t *)draft->sges + length, part->addr, part->length);
        length += (uint32_t)part->length;
    }
    draft->inline_data = (struct ibv_sge){(uintptr_t)draft->sges, length, 0};
    draft->wr.sg_list = &draft->inline_data;
    draft->wr.num_sge = 1;
    draft->wr.send_flags |= IBV_SEND_INLINE;
}

static void set_inline_data(struct ibv_qp_ex *qp, void *address, size_t length)
{
    set_inline_data_list(qp, 1, &(struct ibv_data_buf){address, length});
}

static void set_ud_addr(struct ibv_qp_ex *qp, struct ibv_ah *ah, uint32_t qp_number, uint32_t qkey)
{
    struct ibv_send_wr *wr = &current(qp)->wr;
    wr->wr.ud.ah = ah;
    wr->wr.ud.remote_qpn = qp_number;
    wr->wr.ud.remote_qkey = qkey;
}

static void set_xrc_srqn(struct ibv_qp_ex *qp, uint32_t srq_number)
{
    current(qp)->wr.qp_type.xrc.remote_srqn = srq_number;
}

static void send_plain(struct ibv_qp_ex *qp)
{
    begin(qp, IBV_WR_SEND);
}

static void send_imm(struct ibv_qp_ex *qp, __be32 immediate)
{
    begin(qp, IBV_WR_SEND_WITH_IMM)->imm_data = immediate;
}

static void send_inv(struct ibv_qp_ex *qp, uint32_t key)
{
    begin(qp, IBV_WR_SEND_WITH_INV)->invalidate_rkey = key;
}

/* No QP takes this opcode, so the batch fails. */
static void send_tso(struct ibv_qp_ex *qp, void *header, uint16_t header_length,
                     uint16_t segment_length)
{
    struct ibv_send_wr *wr = begin(qp, IBV_WR_TSO);
    wr->tso.hdr = header;
    wr->tso.hdr_sz = header_length;
    wr->tso.mss = segment_length;
}

static struct ibv_send_wr *begin_rdma(struct ibv_qp_ex *qp, enum ibv_wr_opcode opcode,
                                      uint32_t rkey, uint64_t address)
{
    struct ibv_send_wr *wr = begin(qp, opcode);
    wr->wr.rdma.rkey = rkey;
    wr->wr.rdma.remote_addr = address;
    return wr;
}

static void rdma_read(struct ibv_qp_ex *qp, uint32_t rkey, uint64_t address)
{
    begin_rdma(qp, IBV_WR_RDMA_READ, rkey, address);
}

static void rdma_write(struct ibv_qp_ex *qp, uint32_t rkey, uint64_t address)
{
    begin_rdma(qp, IBV_WR_RDMA_WRITE, rkey, address);
}

static void rdma_write_imm(struct ibv_qp_ex *qp, uint32_t rkey, uint64_t address, __be32 immediate)
{
    begin_rdma(qp, IBV_WR_RDMA_WRITE_WITH_IMM, rkey, address)->imm_data = immediate;
}

static void atomic_write(struct ibv_qp_ex *qp, uint32_t rkey, uint64_t address, const void *word)
{
    begin_rdma(qp, (enum ibv_wr_opcode)AV_WR_ATOMIC_WRITE, rkey, address);
    set_inline_data(qp, (void *)(uintptr_t)word, sizeof(uint64_t));
}

static struct ibv_send_wr *begin_atomic(struct ibv_qp_ex *qp, enum ibv_wr_opcode opcode,
                                        uint32_t rkey, uint64_t address, uint64_t operand)
{
    struct ibv_send_wr *wr = begin(qp, opcode);
    wr->wr.atomic.rkey = rkey;
    wr->wr.atomic.remote_addr = address;
    wr->wr.atomic.compare_add = operand;
    return wr;
}

static void compare_swap(struct ibv_qp_ex *qp, uint32_t rkey, uint64_t address, uint64_t expected,
                         uint64_t replacement)
{
    begin_atomic(qp, IBV_WR_ATOMIC_CMP_AND_SWP, rkey, address, expected)->wr.atomic.swap =
        replacement;
}

static void fetch_add(struct ibv_qp_ex *qp, uint32_t rkey, uint64_t address, uint64_t addend)
{
    begin_atomic(qp, IBV_WR_ATOMIC_FETCH_AND_ADD, rkey, address, addend);
}

static void bind_mw(struct ibv_qp_ex *qp, struct ibv_mw *mw, uint32_t rkey,
                    const struct ibv_mw_bind_info *info)
{
    struct ibv_send_wr *wr = begin(qp, IBV_WR_BIND_MW);
    wr->bind_mw.mw = mw;
    wr->bind_mw.rkey = rkey;
    wr->bind_mw.bind_info = *info;
}

static void local_inv(struct ibv_qp_ex *qp, uint32_t key)
{
    begin(qp, IBV_WR_LOCAL_INV)->invalidate_rkey = key;
}

bool av_builder_serves(enum ibv_qp_type type, uint64_t operations)
{
    /* Up to here, an operation's flag is the bit of its opcode. */
    const uint64_t alike = (IBV_QP_EX_WITH_TSO << 1) - 1;
    const uint64_t opcodes = av_qp_opcodes(type);
    const uint64_t served =
        (opcodes & alike) | (opcodes >> AV_WR_ATOMIC_WRITE ? AV_QP_EX_WITH_ATOMIC_WRITE : 0);
    return !(operations & ~served);
}

int av_builder_attach(struct av_qp *qp)
{
    const size_t stride = sizeof(struct draft) + qp->attr.cap.max_inline_data;
    qp->builder = malloc(sizeof *qp->builder + (qp->sends.depth + 1) * stride);
    if (!qp->builder)
        return -ENOMEM;
    *qp->builder = (struct av_builder){.stride = stride};

    struct ibv_qp_ex *calls = &qp->extended;
    calls->wr_start = start;
    calls->wr_complete = av_logs(AV_LOG_DEBUG) ? complete_traced : complete;
    calls->wr_abort = end;
    calls->wr_send = send_plain;
    calls->wr_send_imm = send_imm;
    calls->wr_send_inv = send_inv;
    calls->wr_send_tso = send_tso;
    calls->wr_rdma_read = rdma_read;
    calls->wr_rdma_write = rdma_write;
    calls->wr_rdma_write_imm = rdma_write_imm;
    calls->wr_atomic_cmp_swp = compare_swap;
    calls->wr_atomic_fetch_add = fetch_add;
    calls->wr_bind_mw = bind_mw;
    calls->wr_local_inv = local_inv;
    calls->wr_set_sge = set_sge;
    calls->wr_set_sge_list = set_sge_list;
    calls->wr_set_inline_data = set_inline_data;
    calls->wr_set_inline_data_list = set_inline_data_list;
    calls->wr_set_ud_addr = set_ud_addr;
    calls->wr_set_xrc_srqn = set_xrc_srqn;
    qp->after_abort.atomic_write = atomic_write;
    return 0;
}
