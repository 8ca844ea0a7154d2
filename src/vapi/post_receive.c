/* Posting receives. Their opcode is not looked at: it can be only one thing, and some programs
 * leave it 0. */
#include "qp.h"
#include "result.h"

enum {
    BATCH = 16
};

static struct ibv_recv_wr translate(const VAPI_rr_desc_t *request, struct vapi_request *recorded,
                                    struct ibv_recv_wr *next)
{
    if (recorded->queue->roce_pd)
        recorded->first_entry = request->sg_lst_len ? *request->sg_lst_p : (VAPI_sg_lst_entry_t){0};
    return (struct ibv_recv_wr){
        .wr_id = (uintptr_t)recorded,
        .next = next,
        .sg_list = request->sg_lst_len ? (struct ibv_sge *)request->sg_lst_p : NULL,
        .num_sge = (int)request->sg_lst_len,
    };
}

/* A list is checked whole before any of it reaches the device. */
static VAPI_ret_t post_receives(struct vapi_qp *qp, const VAPI_rr_desc_t *requests, uint32_t count)
{
    if (qp->srq)
        return AV_VAPI_BECAUSE(VAPI_EINVAL_SRQ_HNDL, "QP %#x takes its receives from an SRQ",
                               qp->number);
    if (!requests || !count)
        return AV_VAPI_BECAUSE(VAPI_EINVAL_PARAM, "requests or count is NULL or 0");
    if (qp->state == VAPI_RESET)
        return AV_VAPI_BECAUSE(VAPI_EINVAL_QP_STATE, "QP %#x is in VAPI_RESET", qp->number);
    for (uint32_t i = 0; i < count; i++) {
        VAPI_ret_t result =
            av_vapi_queue_check_list(&qp->receive, requests[i].sg_lst_p, requests[i].sg_lst_len);
        if (result != VAPI_OK)
            return result;
    }
    if (!av_vapi_queue_has_room(&qp->receive, count))
        return av_vapi_queue_refuse(&qp->receive, count);

    for (uint32_t done = 0; done < count; done += BATCH) {
        struct ibv_recv_wr batch[BATCH];
        struct ibv_recv_wr *bad = batch;
        uint32_t size = av_vapi_min(count - done, BATCH);

        for (uint32_t i = 0; i < size; i++) {
            const VAPI_rr_desc_t *request = &requests[done + i];
            struct vapi_request *recorded =
                av_vapi_queue_record(&qp->receive, request->id, request->comp_type);
            batch[i] = translate(request, recorded, i + 1 < size ? &batch[i + 1] : NULL);
        }

        int error = ibv_post_recv(qp->verbs, batch, &bad);
        if (error)
            return av_vapi_queue_take_back(&qp->receive, size - (uint32_t)(bad - batch), error);
    }
    return VAPI_OK;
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

/* Always signalled: no later completion could say which of a shared queue's slots are free. */
static VAPI_ret_t post_shared(struct vapi_srq *srq, const VAPI_rr_desc_t *request)
{
    struct vapi_queue *queue = &srq->queue;
    VAPI_ret_t result = av_vapi_queue_check_list(queue, request->sg_lst_p, request->sg_lst_len);

    if (result != VAPI_OK)
        return result;
    if (!av_vapi_queue_room(queue))
        return av_vapi_queue_refuse(queue, 1);

    struct vapi_request *recorded = srq->spare[srq->spare_count - 1];
    *recorded =
        (struct vapi_request){.id = request->id, .queue = queue, .report = VAPI_REPORT_ALWAYS};

    struct ibv_recv_wr wr = translate(request, recorded, NULL);
    struct ibv_recv_wr *bad;
    int error = ibv_post_srq_recv(srq->verbs, &wr, &bad);
    if (!error) {
        srq->spare_count--;
        queue->posted++;
    }
    return av_vapi_result(error);
}

VAPI_ret_t VAPI_post_rr(VAPI_hca_hndl_t hca, VAPI_qp_hndl_t qp, VAPI_rr_desc_t *request)
{
    return AV_VAPI_ANSWER(receive_on(hca, qp, request, 1));
}

VAPI_ret_t EVAPI_post_rr_list(VAPI_hca_hndl_t hca, VAPI_qp_hndl_t qp, u_int32_t count,
                              VAPI_rr_desc_t *requests)
{
    return AV_VAPI_ANSWER(av_vapi_list_result(receive_on(hca, qp, requests, count)));
}

VAPI_ret_t VAPI_post_srq(VAPI_hca_hndl_t hca, VAPI_srq_hndl_t srq, u_int32_t count,
                         VAPI_rr_desc_t *requests, u_int32_t *posted)
{
    struct vapi_srq *found = av_vapi_enter(hca, srq, VAPI_KIND_SRQ);
    VAPI_ret_t result =
        count && !requests ? AV_VAPI_BECAUSE(VAPI_EINVAL_PARAM, "requests is NULL") : VAPI_OK;
    uint32_t done = 0;

    if (found) {
        while (result == VAPI_OK && done < count) {
            result = post_shared(found, &requests[done]);
            done += result == VAPI_OK;
        }
        av_vapi_leave(&found->object);
    } else {
        result = av_vapi_refuse(hca, VAPI_EINVAL_SRQ_HNDL);
    }
    if (posted)
        *posted = done;
    return AV_VAPI_ANSWER(result);
}
