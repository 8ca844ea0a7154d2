/* Posting. A list is checked whole before any of it reaches the device. */
#include "qp.h"
#include "result.h"

#include <endian.h>
#include <stddef.h>

enum {
    BATCH = 16,
    ATOMIC_BYTES = 8,
};

/* The program's scatter lists go to the device as they are, and so do opcodes. */
#define SAME_PLACE(ours, theirs) \
    (offsetof(VAPI_sg_lst_entry_t, ours) == offsetof(struct ibv_sge, theirs))
_Static_assert(sizeof(VAPI_sg_lst_entry_t) == sizeof(struct ibv_sge) && SAME_PLACE(len, length) &&
                   SAME_PLACE(lkey, lkey),
               "scatter entries differ");
_Static_assert((int)VAPI_ATOMIC_FETCH_AND_ADD == (int)IBV_WR_ATOMIC_FETCH_AND_ADD,
               "opcodes differ");

static bool is_atomic(VAPI_wr_opcode_t opcode)
{
    return opcode == VAPI_ATOMIC_CMP_AND_SWP || opcode == VAPI_ATOMIC_FETCH_AND_ADD;
}

static VAPI_ret_t check_scatter_list(const struct vapi_queue *queue,
                                     const VAPI_sg_lst_entry_t *list, uint32_t length)
{
    if (length > queue->max_sge)
        return VAPI_EINVAL_SG_NUM;
    return length && !list ? VAPI_EINVAL_SG_FMT : VAPI_OK;
}

static uint64_t message_bytes(const VAPI_sr_desc_t *request)
{
    uint64_t bytes = 0;

    for (uint32_t i = 0; i < request->sg_lst_len; i++)
        bytes += request->sg_lst_p[i].len;
    return bytes;
}

static VAPI_ret_t check_send(const struct vapi_qp *qp, const VAPI_sr_desc_t *request,
                             bool is_inline)
{
    uint32_t last_opcode = is_inline ? VAPI_SEND_WITH_IMM : VAPI_ATOMIC_FETCH_AND_ADD;

    if ((uint32_t)request->opcode > last_opcode)
        return VAPI_EINVAL_OP;

    VAPI_ret_t result = check_scatter_list(&qp->send, request->sg_lst_p, request->sg_lst_len);
    if (result != VAPI_OK)
        return result;
    if (is_inline && message_bytes(request) > qp->init.cap.max_inline_data_sq)
        return VAPI_EINVAL_SG_NUM;
    if (is_atomic(request->opcode) && message_bytes(request) < ATOMIC_BYTES)
        return VAPI_EINVAL_SG_FMT;
    return VAPI_OK;
}

static bool accepts_sends(struct vapi_qp *qp)
{
    /* A QP that can receive may have failed, and a failed one takes sends, to flush them. */
    if (qp->state == VAPI_RTR)
        av_vapi_qp_refresh(qp);
    return qp->state >= VAPI_RTS;
}

static bool has_room(struct vapi_queue *queue, uint32_t count)
{
    if (av_vapi_queue_room(queue) >= count)
        return true;

    /* A checkpoint may have completed in a CQ that the program isn't polling. */
    av_vapi_hold(&queue->cq->object);
    av_vapi_collect(queue->cq);
    av_vapi_leave(&queue->cq->object);
    return av_vapi_queue_room(queue) >= count;
}

static enum vapi_report choose_report(struct vapi_queue *queue, VAPI_comp_type_t type)
{
    bool signalled = queue->signals_all || type != VAPI_UNSIGNALED;

    if (!signalled && ++queue->unsignalled_run < VAPI_CHECKPOINT_INTERVAL)
        return VAPI_REPORT_FAILURE;
    queue->unsignalled_run = 0;
    return signalled ? VAPI_REPORT_ALWAYS : VAPI_REPORT_CHECKPOINT;
}

static const struct vapi_request *record(struct vapi_queue *queue, VAPI_wr_id_t id,
                                         VAPI_comp_type_t type)
{
    struct vapi_request *request = &queue->requests[queue->next_index];

    if (++queue->next_index == queue->depth)
        queue->next_index = 0;
    *request = (struct vapi_request){
        .id = id,
        .queue = queue,
        .ordinal = ++queue->posted,
        .report = choose_report(queue, type),
    };
    return request;
}

/* Takes back the newest records, which the device would not have. */
static VAPI_ret_t refused(struct vapi_queue *queue, uint32_t count, int error)
{
    queue->posted -= count;
    queue->next_index = (queue->next_index + queue->depth - count) % queue->depth;
    return av_vapi_result(error);
}

/* Reads only the fields that the opcode uses: programs leave the others unset. */
static void translate_send(struct vapi_qp *qp, const VAPI_sr_desc_t *request, unsigned flags,
                           struct ibv_send_wr *wr)
{
    const struct vapi_request *recorded = record(&qp->send, request->id, request->comp_type);
    VAPI_wr_opcode_t opcode = request->opcode;
    bool has_immediate = opcode == VAPI_SEND_WITH_IMM || opcode == VAPI_RDMA_WRITE_WITH_IMM;
    bool takes_receive = has_immediate || opcode == VAPI_SEND;

    flags |= recorded->report != VAPI_REPORT_FAILURE ? IBV_SEND_SIGNALED : 0;
    flags |= request->fence ? IBV_SEND_FENCE : 0;
    flags |= takes_receive && request->set_se ? IBV_SEND_SOLICITED : 0;
    *wr = (struct ibv_send_wr){
        .wr_id = (uintptr_t)recorded,
        .next = wr + 1,
        .sg_list = request->sg_lst_len ? (struct ibv_sge *)request->sg_lst_p : NULL,
        .num_sge = (int)request->sg_lst_len,
        .opcode = (enum ibv_wr_opcode)opcode,
        .send_flags = flags,
        .imm_data = has_immediate ? htobe32(request->imm_data) : 0,
    };
    if (is_atomic(opcode)) {
        wr->wr.atomic.remote_addr = request->remote_addr;
        wr->wr.atomic.rkey = request->r_key;
        wr->wr.atomic.compare_add = request->compare_add;
        wr->wr.atomic.swap = opcode == VAPI_ATOMIC_CMP_AND_SWP ? request->swap : 0;
    } else if (opcode != VAPI_SEND && opcode != VAPI_SEND_WITH_IMM) {
        wr->wr.rdma.remote_addr = request->remote_addr;
        wr->wr.rdma.rkey = request->r_key;
    }
}

static VAPI_ret_t post_sends(struct vapi_qp *qp, const VAPI_sr_desc_t *requests, uint32_t count,
                             bool is_inline)
{
    if (!requests || !count)
        return VAPI_EINVAL_PARAM;
    if (!accepts_sends(qp))
        return VAPI_EINVAL_QP_STATE;
    for (uint32_t i = 0; i < count; i++) {
        VAPI_ret_t result = check_send(qp, &requests[i], is_inline);
        if (result != VAPI_OK)
            return result;
    }
    if (!has_room(&qp->send, count))
        return VAPI_E2BIG_WR_NUM;

    for (uint32_t done = 0; done < count; done += BATCH) {
        struct ibv_send_wr batch[BATCH];
        struct ibv_send_wr *bad = batch;
        uint32_t size = av_vapi_min(count - done, BATCH);

        for (uint32_t i = 0; i < size; i++)
            translate_send(qp, &requests[done + i], is_inline ? IBV_SEND_INLINE : 0, &batch[i]);
        batch[size - 1].next = NULL;

        int error = ibv_post_send(qp->verbs, batch, &bad);
        if (error)
            return refused(&qp->send, size - (uint32_t)(bad - batch), error);
    }
    return VAPI_OK;
}

/* The opcode is not looked at: a receive can be only one thing, and some programs leave it 0. */
static VAPI_ret_t post_receives(struct vapi_qp *qp, const VAPI_rr_desc_t *requests, uint32_t count)
{
    if (!requests || !count)
        return VAPI_EINVAL_PARAM;
    if (qp->state == VAPI_RESET)
        return VAPI_EINVAL_QP_STATE;
    for (uint32_t i = 0; i < count; i++) {
        VAPI_ret_t result =
            check_scatter_list(&qp->receive, requests[i].sg_lst_p, requests[i].sg_lst_len);
        if (result != VAPI_OK)
            return result;
    }
    if (!has_room(&qp->receive, count))
        return VAPI_E2BIG_WR_NUM;

    for (uint32_t done = 0; done < count; done += BATCH) {
        struct ibv_recv_wr batch[BATCH];
        struct ibv_recv_wr *bad = batch;
        uint32_t size = av_vapi_min(count - done, BATCH);

        for (uint32_t i = 0; i < size; i++) {
            const VAPI_rr_desc_t *request = &requests[done + i];
            batch[i] = (struct ibv_recv_wr){
                .wr_id = (uintptr_t)record(&qp->receive, request->id, request->comp_type),
                .next = i + 1 < size ? &batch[i + 1] : NULL,
                .sg_list = request->sg_lst_len ? (struct ibv_sge *)request->sg_lst_p : NULL,
                .num_sge = (int)request->sg_lst_len,
            };
        }

        int error = ibv_post_recv(qp->verbs, batch, &bad);
        if (error)
            return refused(&qp->receive, size - (uint32_t)(bad - batch), error);
    }
    return VAPI_OK;
}

static VAPI_ret_t send_on(VAPI_hca_hndl_t hca, VAPI_qp_hndl_t handle,
                          const VAPI_sr_desc_t *requests, uint32_t count, bool is_inline)
{
    struct vapi_qp *qp = av_vapi_enter(hca, handle, VAPI_KIND_QP);

    if (!qp)
        return av_vapi_refuse(hca, VAPI_EINVAL_QP_HNDL);
    VAPI_ret_t result = post_sends(qp, requests, count, is_inline);
    av_vapi_leave(&qp->object);
    return result;
}

static VAPI_ret_t receive_on(VAPI_hca_hndl_t hca, VAPI_qp_hndl_t handle,
                             const VAPI_rr_desc_t *requests, uint32_t count)
{
    struct vapi_qp *qp = av_vapi_enter(hca, handle, VAPI_KIND_QP);

    if (!qp)
        return av_vapi_refuse(hca, VAPI_EINVAL_QP_HNDL);
    VAPI_ret_t result = post_receives(qp, requests, count);
    av_vapi_leave(&qp->object);
    return result;
}

/* The list calls have another word for a full queue. */
static VAPI_ret_t as_list_result(VAPI_ret_t result)
{
    return result == VAPI_E2BIG_WR_NUM ? VAPI_EAGAIN : result;
}

VAPI_ret_t VAPI_post_sr(VAPI_hca_hndl_t hca, VAPI_qp_hndl_t qp, VAPI_sr_desc_t *request)
{
    return send_on(hca, qp, request, 1, false);
}

VAPI_ret_t EVAPI_post_inline_sr(VAPI_hca_hndl_t hca, VAPI_qp_hndl_t qp, VAPI_sr_desc_t *request)
{
    return send_on(hca, qp, request, 1, true);
}

VAPI_ret_t EVAPI_post_sr_list(VAPI_hca_hndl_t hca, VAPI_qp_hndl_t qp, u_int32_t count,
                              VAPI_sr_desc_t *requests)
{
    return as_list_result(send_on(hca, qp, requests, count, false));
}

VAPI_ret_t VAPI_post_rr(VAPI_hca_hndl_t hca, VAPI_qp_hndl_t qp, VAPI_rr_desc_t *request)
{
    return receive_on(hca, qp, request, 1);
}

VAPI_ret_t EVAPI_post_rr_list(VAPI_hca_hndl_t hca, VAPI_qp_hndl_t qp, u_int32_t count,
                              VAPI_rr_desc_t *requests)
{
    return as_list_result(receive_on(hca, qp, requests, count));
}
