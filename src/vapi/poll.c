/* From the device's completions, through the backlog, to the program. */
#include "../verbs/front_log.h"
#include "cq.h"
#include "roce.h"
#include "srq.h"

#include <endian.h>

enum {
    BATCH = 16
};

static VAPI_wc_status_t status_of(enum ibv_wc_status status)
{
    /* Up to there the two APIs count alike. */
    return status <= IBV_WC_FATAL_ERR ? status : VAPI_COMP_GENERAL_ERR;
}

static VAPI_cqe_opcode_t opcode_of(enum ibv_wc_opcode opcode)
{
    switch (opcode) {
    case IBV_WC_SEND:
        return VAPI_CQE_SQ_SEND_DATA;
    case IBV_WC_RDMA_WRITE:
        return VAPI_CQE_SQ_RDMA_WRITE;
    case IBV_WC_RDMA_READ:
        return VAPI_CQE_SQ_RDMA_READ;
    case IBV_WC_COMP_SWAP:
        return VAPI_CQE_SQ_COMP_SWAP;
    case IBV_WC_FETCH_ADD:
        return VAPI_CQE_SQ_FETCH_ADD;
    case IBV_WC_BIND_MW:
        return VAPI_CQE_SQ_BIND_MRW;
    case IBV_WC_RECV:
        return VAPI_CQE_RQ_SEND_DATA;
    case IBV_WC_RECV_RDMA_WITH_IMM:
        return VAPI_CQE_RQ_RDMA_WITH_IMM;
    default:
        return VAPI_CQE_INVAL_OPCODE;
    }
}

static void describe(const struct ibv_wc *wc, const struct vapi_request *request, uint32_t slots,
                     VAPI_wc_desc_t *description)
{
    bool is_receive = request->queue->is_receive;

    *description = (VAPI_wc_desc_t){
        .status = status_of(wc->status),
        .id = request->id,
        .local_qp_num = wc->qp_num,
        .free_res_count = slots,
    };
    if (wc->status != IBV_WC_SUCCESS) {
        description->opcode = is_receive ? VAPI_CQE_RQ_SEND_DATA : VAPI_CQE_SQ_SEND_DATA;
        description->vendor_err_syndrome = wc->vendor_err;
        anyverbs_private_log_error("QP %#x: wr_id %#" PRIx64
                                   ", which failed, is the VAPI request with id %#" PRIx64,
                                   wc->qp_num, (uint64_t)wc->wr_id, (uint64_t)request->id);
        return;
    }
    description->opcode = opcode_of(wc->opcode);
    description->byte_len = wc->byte_len;
    if (!is_receive)
        return;
    description->remote_node_addr = (VAPI_remote_node_addr_t){
        .type = VAPI_RNA_UD,
        .slid = wc->slid,
        .sl = wc->sl,
        .qp_ety.qp = wc->src_qp,
        .ee_dlid.dst_path_bits = wc->dlid_path_bits,
    };
    description->grh_flag = (wc->wc_flags & IBV_WC_GRH) != 0;
    if (wc->wc_flags & IBV_WC_WITH_IMM) {
        description->imm_data_valid = TRUE;
        description->imm_data = be32toh(wc->imm_data);
    }
}

/* Soft-RoCE claims a GRH for every receive, so the QP's service has to be known. */
static void correct_for_roce(const struct vapi_request *receive, VAPI_wc_desc_t *description)
{
    const struct vapi_queue *queue = receive->queue;

    if (!queue->roce_pd ||
        (queue->srq && !av_vapi_srq_has_datagram_qp(queue->srq, description->local_qp_num))) {
        description->grh_flag = FALSE;
        return;
    }

    IB_lid_t sender = av_vapi_roce_name_sender(receive);
    if (sender)
        description->remote_node_addr.slid = sender;
}

static void add_to_backlog(struct vapi_cq *cq, const struct ibv_wc *wc,
                           const struct vapi_request *request, uint32_t slots)
{
    struct vapi_completion *completion = av_vapi_backlog_push(&cq->backlog);

    completion->queue = request->queue;
    describe(wc, request, slots, &completion->description);
    if (completion->description.grh_flag && cq->object.hca->has_roce)
        correct_for_roce(request, &completion->description);
}

static void sort_completion(struct vapi_cq *cq, const struct ibv_wc *wc)
{
    struct vapi_request *request = (struct vapi_request *)(uintptr_t)wc->wr_id;
    struct vapi_queue *queue = request->queue;
    enum vapi_report report = wc->status == IBV_WC_SUCCESS ? request->report : VAPI_REPORT_ALWAYS;

    if (report == VAPI_REPORT_FAILURE)
        return;
    if (queue->srq) {
        add_to_backlog(cq, wc, request, 1);
        av_vapi_srq_recycle(queue->srq, request);
        return;
    }

    uint32_t slots = request->ordinal - queue->accounted;
    queue->accounted = request->ordinal;
    if (report == VAPI_REPORT_CHECKPOINT)
        av_vapi_queue_return(queue, slots);
    else
        add_to_backlog(cq, wc, request, slots);
}

/* Takes a batch from every store, so that none starves, and more until `enough` entries wait. */
static VAPI_ret_t collect(struct vapi_cq *cq, size_t enough)
{
    size_t before = cq->backlog.count;
    VAPI_ret_t result = VAPI_OK;

    for (const struct vapi_store *store = cq->stores; store; store = store->next) {
        int count;
        do {
            struct ibv_wc batch[BATCH];
            count = ibv_poll_cq(store->verbs, BATCH, batch);
            for (int i = 0; i < count; i++)
                sort_completion(cq, &batch[i]);
        } while (count == BATCH && cq->backlog.count < enough);
        if (count < 0)
            result = VAPI_EFATAL;
    }
    if (cq->backlog.count > before)
        av_vapi_notify_backlog_grew(cq);
    return result;
}

VAPI_ret_t av_vapi_collect(struct vapi_cq *cq)
{
    return collect(cq, SIZE_MAX);
}

static VAPI_ret_t peek(struct vapi_cq *cq, size_t count)
{
    VAPI_ret_t result = cq->backlog.count < count ? collect(cq, count) : VAPI_OK;

    if (cq->backlog.count >= count)
        return VAPI_OK;
    return result == VAPI_OK ? VAPI_CQ_EMPTY : result;
}

VAPI_ret_t av_vapi_poll(struct vapi_cq *cq, VAPI_wc_desc_t *completion)
{
    VAPI_ret_t result =
        completion ? peek(cq, 1) : AV_VAPI_BECAUSE(VAPI_EINVAL_PARAM, "completion is NULL");

    if (result == VAPI_OK) {
        const struct vapi_completion *oldest = av_vapi_backlog_pop(&cq->backlog);
        *completion = oldest->description;
        av_vapi_queue_return(oldest->queue, completion->free_res_count);
    }
    return result;
}

void av_vapi_purge(struct vapi_cq *cq, struct vapi_queue *queue, VAPI_qp_num_t qp_num)
{
    /* Some devices keep such entries, and they point into the queue. */
    av_vapi_collect(cq);

    uint32_t removed = av_vapi_backlog_remove(&cq->backlog, queue, qp_num);
    if (queue->srq) {
        av_vapi_queue_return(queue, removed);
        return;
    }
    queue->unsignalled_run = 0;
    queue->accounted = queue->posted;
    atomic_store(&queue->returned, queue->posted);
}

VAPI_ret_t VAPI_poll_cq(VAPI_hca_hndl_t hca, VAPI_cq_hndl_t cq, VAPI_wc_desc_t *completion)
{
    struct vapi_cq *found = av_vapi_enter(hca, cq, VAPI_KIND_CQ);

    if (!found)
        return AV_VAPI_ANSWER(av_vapi_refuse(hca, VAPI_EINVAL_CQ_HNDL));
    VAPI_ret_t result = av_vapi_poll(found, completion);
    av_vapi_leave(&found->object);
    return AV_VAPI_ANSWER(result);
}

VAPI_ret_t EVAPI_peek_cq(VAPI_hca_hndl_t hca, VAPI_cq_hndl_t cq, VAPI_cqe_num_t count)
{
    struct vapi_cq *found = av_vapi_enter(hca, cq, VAPI_KIND_CQ);

    if (!found)
        return AV_VAPI_ANSWER(av_vapi_refuse(hca, VAPI_EINVAL_CQ_HNDL));
    VAPI_ret_t result =
        count && count <= found->size
            ? peek(found, count)
            : AV_VAPI_BECAUSE(VAPI_E2BIG_CQ_NUM, "the count is %u, and must be from 1 to %u", count,
                              found->size);
    av_vapi_leave(&found->object);
    return AV_VAPI_ANSWER(result);
}
