/* The one validator of work requests. As on hardware, what can't be queued is refused here, and a
 * bad key or length becomes an error completion. */
#include "core/address_handle.h"
#include "core/dma.h"
#include "core/express.h"
#include "core/system.h"
#include "inject/inject.h"

struct operation {
    uint8_t kind;
    uint8_t wc_opcode;
    uint8_t piece_flags;
    bool is_variant;
};

static const struct operation operations[] = {
    [IBV_WR_RDMA_WRITE] = {AV_PIECE_WRITE, IBV_WC_RDMA_WRITE, 0, false},
    [IBV_WR_RDMA_WRITE_WITH_IMM] = {AV_PIECE_WRITE, IBV_WC_RDMA_WRITE, AV_PIECE_IMMEDIATE, false},
    [IBV_WR_SEND] = {AV_PIECE_SEND, IBV_WC_SEND, 0, false},
    [IBV_WR_SEND_WITH_IMM] = {AV_PIECE_SEND, IBV_WC_SEND, AV_PIECE_IMMEDIATE, false},
    [IBV_WR_RDMA_READ] = {AV_PIECE_READ, IBV_WC_RDMA_READ, 0, false},
    [IBV_WR_ATOMIC_CMP_AND_SWP] = {AV_PIECE_COMPARE_SWAP, IBV_WC_COMP_SWAP, 0, false},
    [IBV_WR_ATOMIC_FETCH_AND_ADD] = {AV_PIECE_FETCH_ADD, IBV_WC_FETCH_ADD, 0, false},
    [IBV_WR_LOCAL_INV] = {AV_PIECE_NONE, IBV_WC_LOCAL_INV, 0, false},
    [IBV_WR_BIND_MW] = {AV_PIECE_NONE, IBV_WC_BIND_MW, 0, false},
    [IBV_WR_SEND_WITH_INV] = {AV_PIECE_SEND, IBV_WC_SEND, AV_PIECE_IMMEDIATE, true},
    [AV_WR_ATOMIC_WRITE] = {AV_PIECE_WRITE, AV_WC_ATOMIC_WRITE, 0, true},
};

enum {
    OF_UD = 1 << IBV_WR_SEND | 1 << IBV_WR_SEND_WITH_IMM,
    OF_UC = OF_UD | 1 << IBV_WR_RDMA_WRITE | 1 << IBV_WR_RDMA_WRITE_WITH_IMM |
            1 << IBV_WR_LOCAL_INV | 1 << IBV_WR_BIND_MW | 1 << IBV_WR_SEND_WITH_INV,
    OF_RC = OF_UC | 1 << IBV_WR_RDMA_READ | 1 << IBV_WR_ATOMIC_CMP_AND_SWP |
            1 << IBV_WR_ATOMIC_FETCH_AND_ADD | 1 << AV_WR_ATOMIC_WRITE,
};

/* In a request, it stands for the QP's own Q_Key. */
#define OWN_QKEY (UINT32_C(1) << 31)

uint16_t av_qp_opcodes(enum ibv_qp_type type)
{
    if (type == IBV_QPT_RC || type == IBV_QPT_XRC_SEND)
        return OF_RC;
    if (type == IBV_QPT_UC)
        return OF_UC;
    return type == IBV_QPT_UD ? OF_UD : 0;
}

static void copy_inline(uint8_t *to, const struct ibv_sge *from, int count)
{
    for (int i = 0; i < count; to += from[i++].length)
        av_dma_copy(to, (const uint8_t *)(uintptr_t)from[i].addr, from[i].length);
}

bool av_qp_accepts(const struct av_qp *qp, const struct ibv_send_wr *wr)
{
    if (qp->state < IBV_QPS_RTS || (unsigned)wr->opcode > AV_WR_ATOMIC_WRITE ||
        !(qp->opcodes >> wr->opcode & 1))
        return false;
    const uint8_t kind = operations[wr->opcode].kind;
    if (kind == AV_PIECE_NONE)
        return wr->opcode == IBV_WR_LOCAL_INV ||
               (wr->bind_mw.mw && (wr->bind_mw.bind_info.mr || wr->bind_mw.bind_info.length == 0));
    if (!av_sges_are_valid(wr->sg_list, wr->num_sge, qp->attr.cap.max_send_sge) ||
        (qp->service == AV_SERVICE_UD && !wr->wr.ud.ah))
        return false;
    return !(wr->send_flags & IBV_SEND_INLINE) ||
           (kind < AV_PIECE_READ &&
            av_sges_length(wr->sg_list, wr->num_sge) <= qp->attr.cap.max_inline_data);
}

/* By keys, since the objects may be gone when its turn comes. */
AV_ASIDE static void describe_local(const struct ibv_send_wr *wr, struct av_send_request *request)
{
    if (wr->opcode == IBV_WR_LOCAL_INV) {
        request->bind.key = wr->invalidate_rkey;
        return;
    }
    const struct ibv_mw_bind_info *info = &wr->bind_mw.bind_info;
    request->bind = (struct av_bind){
        .address = info->addr,
        .length = info->length,
        .region_key = info->length ? info->mr->lkey : 0,
        .key = (wr->bind_mw.mw->rkey & ~(uint32_t)UINT8_MAX) | (wr->bind_mw.rkey & UINT8_MAX),
        .access = info->mw_access_flags,
    };
}

/* Returns whether a message of this length can go there. */
static bool describe_target(const struct av_qp *qp, const struct ibv_send_wr *wr, uint64_t length,
                            struct av_send_request *request)
{
    if (qp->service == AV_SERVICE_UD) {
        request->route = av_ah_of(wr->wr.ud.ah)->route;
        request->remote_qp_number = wr->wr.ud.remote_qpn & AV_PSN_MASK;
        request->selector =
            wr->wr.ud.remote_qkey & OWN_QKEY ? qp->attr.qkey : wr->wr.ud.remote_qkey;
        return length <= av_mtu_bytes((uint8_t)av_node_mtu(qp->endpoint->node));
    }
    if (qp->service == AV_SERVICE_XRC)
        request->selector = wr->qp_type.xrc.remote_srqn & AV_PSN_MASK;
    if (request->kind > AV_PIECE_READ) {
        request->remote_address = wr->wr.atomic.remote_addr;
        request->rkey = wr->wr.atomic.rkey;
        request->operand = wr->wr.atomic.compare_add;
        request->swap = request->kind == AV_PIECE_COMPARE_SWAP ? wr->wr.atomic.swap : 0;
        return length >= sizeof(uint64_t);
    }
    if (request->kind != AV_PIECE_SEND) {
        request->remote_address = wr->wr.rdma.remote_addr;
        request->rkey = wr->wr.rdma.rkey;
        if (request->is_variant)
            return length == sizeof(uint64_t);
        request->may_be_direct =
            qp->service == AV_SERVICE_RC && wr->opcode != IBV_WR_RDMA_WRITE_WITH_IMM;
    }
    return length <= AV_MAX_MESSAGE_BYTES;
}

/* Reads only the fields that the opcode uses: the others may hold anything. */
static void describe(const struct av_qp *qp, const struct ibv_send_wr *wr,
                     struct av_send_request *request)
{
    const struct operation *operation = &operations[wr->opcode];
    *request = (struct av_send_request){
        .wr_id = wr->wr_id,
        .kind = operation->kind,
        .piece_flags = operation->piece_flags | av_qp_flags_for(qp, wr),
        .wc_opcode = operation->wc_opcode,
        .is_fenced = wr->send_flags & IBV_SEND_FENCE,
        .is_inline = wr->send_flags & IBV_SEND_INLINE,
        .is_variant = operation->is_variant,
    };
    if (operation->kind == AV_PIECE_NONE) {
        describe_local(wr, request);
        return;
    }
    if (operation->piece_flags & AV_PIECE_IMMEDIATE)
        request->immediate = operation->is_variant ? htobe32(wr->invalidate_rkey) : wr->imm_data;
    const uint64_t length = av_sges_length(wr->sg_list, wr->num_sge);
    if (describe_target(qp, wr, length, request)) {
        request->length = operation->kind > AV_PIECE_READ ? sizeof(uint64_t) : (uint32_t)length;
    } else {
        request->status = IBV_WC_LOC_LEN_ERR;
        request->bad_length = (uint32_t)AV_MIN(length, UINT32_MAX);
    }
    if (request->is_inline)
        copy_inline((uint8_t *)request->sges, wr->sg_list, wr->num_sge);
    else
        av_sges_copy(request->sges, wr->sg_list, wr->num_sge);
}

int av_qp_post_send(struct av_qp *qp, const struct ibv_send_wr *wr, bool is_last)
{
    if (!av_qp_accepts(qp, wr))
        return -EINVAL;
    if (av_work_queue_is_full(&qp->sends))
        return -ENOMEM;
    const bool has_left = av_express_send(qp, wr, is_last);
    struct av_send_request *request = av_qp_send_at(qp, qp->sends.posted++);
    describe(qp, wr, request);
    if (!has_left && av_is_injecting())
        av_inject_into_request(qp, request);
    if (has_left) {
        av_express_note_sent(qp, request);
    } else if (qp->state == IBV_QPS_ERR) {
        av_qp_fail(qp);
    } else if (qp->state == IBV_QPS_SQE) {
        av_qp_halt_sends(qp);
    } else if (qp->state == IBV_QPS_RTS && qp->peer) {
        av_peer_schedule(qp);
        qp->endpoint->wants_answers |=
            av_direct_suits(qp->peer, request) && qp->requester.sending != qp->sends.completed;
    }
    return 0;
}

void av_qp_note_posts(struct av_qp *qp, bool was_idle)
{
    if (qp->state != IBV_QPS_RTS || av_work_queue_is_idle(&qp->sends))
        return;
    av_responder_note_reply(qp);
    if (was_idle)
        av_requester_start(qp);
}

int av_qp_post_receive(struct av_qp *qp, const struct ibv_recv_wr *wr)
{
    if (qp->state == IBV_QPS_RESET ||
        qp->attr.cap.max_recv_sge == 0) /* it has no queue of its own */
        return -EINVAL;
    const int error = av_work_queue_post_receive(&qp->receives, wr, qp->attr.cap.max_recv_sge);
    if (!error && qp->state == IBV_QPS_ERR)
        av_qp_fail(qp);
    return error;
}
