/* The one validator of work requests. As on hardware, what can't be queued is refused here, and a
 * bad key or length becomes an error completion. */
#include "core/dma.h"
#include "core/express.h"

struct operation {
    uint8_t kind;
    uint8_t wc_opcode;
    uint8_t piece_flags;
};

static const struct operation operations[] = {
    [IBV_WR_RDMA_WRITE] = {AV_PIECE_WRITE, IBV_WC_RDMA_WRITE, 0},
    [IBV_WR_RDMA_WRITE_WITH_IMM] = {AV_PIECE_WRITE, IBV_WC_RDMA_WRITE, AV_PIECE_IMMEDIATE},
    [IBV_WR_SEND] = {AV_PIECE_SEND, IBV_WC_SEND, 0},
    [IBV_WR_SEND_WITH_IMM] = {AV_PIECE_SEND, IBV_WC_SEND, AV_PIECE_IMMEDIATE},
    [IBV_WR_RDMA_READ] = {AV_PIECE_READ, IBV_WC_RDMA_READ, 0},
    [IBV_WR_ATOMIC_CMP_AND_SWP] = {AV_PIECE_COMPARE_SWAP, IBV_WC_COMP_SWAP, 0},
    [IBV_WR_ATOMIC_FETCH_AND_ADD] = {AV_PIECE_FETCH_ADD, IBV_WC_FETCH_ADD, 0},
};

static bool is_valid_list(const struct ibv_sge *sges, int count, uint32_t most)
{
    return count == 0 || (count > 0 && (uint32_t)count <= most && sges);
}

static uint64_t total_length(const struct ibv_sge *sges, int count)
{
    uint64_t total = 0;
    for (int i = 0; i < count; i++)
        total += sges[i].length;
    return total;
}

static void copy_list(struct ibv_sge *to, const struct ibv_sge *from, int count)
{
    for (int i = 0; i < count;
         i++) { /* By field: a wider load would wait for the program's stores to reach the cache. */
        const volatile struct ibv_sge *entry = &from[i];
        to[i].addr = entry->addr;
        to[i].length = entry->length;
        to[i].lkey = entry->lkey;
    }
}

static void copy_inline(uint8_t *to, const struct ibv_sge *from, int count)
{
    for (int i = 0; i < count; to += from[i++].length)
        av_dma_copy(to, (const uint8_t *)(uintptr_t)from[i].addr, from[i].length);
}

static int check_send(struct av_qp *qp, const struct ibv_send_wr *wr)
{
    if (qp->state < IBV_QPS_RTS || (unsigned)wr->opcode >= sizeof operations / sizeof operations[0])
        return -EINVAL;
    if (!is_valid_list(wr->sg_list, wr->num_sge, qp->attr.cap.max_send_sge))
        return -EINVAL;
    if ((wr->send_flags & IBV_SEND_INLINE) &&
        (operations[wr->opcode].kind >= AV_PIECE_READ ||
         total_length(wr->sg_list, wr->num_sge) > qp->attr.cap.max_inline_data))
        return -EINVAL;
    return av_work_queue_is_full(&qp->sends) ? -ENOMEM : 0;
}

/* Reads only the fields that the opcode uses: the others may hold anything. */
static void describe(const struct av_qp *qp, const struct ibv_send_wr *wr,
                     struct av_send_request *request)
{
    const struct operation *operation = &operations[wr->opcode];
    uint64_t length = total_length(wr->sg_list, wr->num_sge);
    bool fits = length <= AV_MAX_MESSAGE_BYTES;
    *request = (struct av_send_request){
        .wr_id = wr->wr_id,
        .kind = operation->kind,
        .piece_flags = operation->piece_flags | av_qp_flags_for(qp, wr),
        .wc_opcode = operation->wc_opcode,
        .is_fenced = wr->send_flags & IBV_SEND_FENCE,
        .is_inline = wr->send_flags & IBV_SEND_INLINE,
    };
    if (operation->piece_flags & AV_PIECE_IMMEDIATE)
        request->immediate = wr->imm_data;
    if (operation->kind > AV_PIECE_READ) {
        request->remote_address = wr->wr.atomic.remote_addr;
        request->rkey = wr->wr.atomic.rkey;
        request->operand = wr->wr.atomic.compare_add;
        request->swap = operation->kind == AV_PIECE_COMPARE_SWAP ? wr->wr.atomic.swap : 0;
        fits = length >= sizeof(uint64_t);
        length = sizeof(uint64_t);
    } else if (operation->kind != AV_PIECE_SEND) {
        request->remote_address = wr->wr.rdma.remote_addr;
        request->rkey = wr->wr.rdma.rkey;
    }
    request->length = fits ? (uint32_t)length : 0;
    request->status = fits ? IBV_WC_SUCCESS : IBV_WC_LOC_LEN_ERR;
    if (request->is_inline)
        copy_inline((uint8_t *)request->sges, wr->sg_list, wr->num_sge);
    else
        copy_list(request->sges, wr->sg_list, wr->num_sge);
}

int av_qp_post_send(struct av_qp *qp, const struct ibv_send_wr *wr, bool is_last)
{
    const int error = check_send(qp, wr);
    if (error)
        return error;
    const bool has_left = av_express_send(qp, wr, is_last);
    struct av_send_request *request = av_qp_send_at(qp, qp->sends.posted++);
    describe(qp, wr, request);
    if (has_left) {
        av_express_note_sent(qp, request);
    } else if (qp->state == IBV_QPS_ERR) {
        av_qp_fail(qp);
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
        !is_valid_list(wr->sg_list, wr->num_sge, qp->attr.cap.max_recv_sge))
        return -EINVAL;
    if (av_work_queue_is_full(&qp->receives))
        return -ENOMEM;
    struct av_receive_request *request = av_work_queue_at(&qp->receives, qp->receives.posted++);
    request->wr_id = wr->wr_id;
    request->capacity = total_length(wr->sg_list, wr->num_sge);
    copy_list(request->sges, wr->sg_list, wr->num_sge);
    if (qp->state == IBV_QPS_ERR)
        av_qp_fail(qp);
    return 0;
}
