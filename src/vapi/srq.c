/* Making, changing and destroying shared receive queues. */
#include "srq.h"

#include "qp.h"
#include "result.h"

static VAPI_ret_t destroy_srq(struct vapi_srq *srq)
{
    if (srq->outlets)
        return AV_VAPI_BECAUSE(VAPI_EBUSY, "a QP still uses the SRQ");
    av_vapi_remove(&srq->object);
    if (srq->verbs)
        ibv_destroy_srq(srq->verbs);
    av_vapi_srq_free_records(srq);
    srq->pd->users--;
    free(srq);
    return VAPI_OK;
}

static void set_depth(struct vapi_srq *srq, uint32_t depth)
{
    av_vapi_hold(&srq->object);
    srq->queue.depth = depth;
    av_vapi_leave(&srq->object);
}

void av_vapi_srq_add_datagram_qp(struct vapi_srq *srq, struct vapi_qp *qp)
{
    av_vapi_hold(&srq->object);
    qp->next_of_srq = srq->datagram_qps;
    srq->datagram_qps = qp;
    av_vapi_leave(&srq->object);
}

void av_vapi_srq_remove_datagram_qp(struct vapi_srq *srq, const struct vapi_qp *qp)
{
    av_vapi_hold(&srq->object);
    struct vapi_qp **link = &srq->datagram_qps;
    while (*link && *link != qp)
        link = &(*link)->next_of_srq;
    if (*link)
        *link = qp->next_of_srq;
    av_vapi_leave(&srq->object);
}

bool av_vapi_srq_has_datagram_qp(struct vapi_srq *srq, VAPI_qp_num_t number)
{
    av_vapi_hold(&srq->object);
    const struct vapi_qp *qp = srq->datagram_qps;
    while (qp && qp->number != number)
        qp = qp->next_of_srq;
    av_vapi_leave(&srq->object);
    return qp != NULL;
}

static VAPI_ret_t open_device_srq(struct vapi_srq *srq, uint32_t depth)
{
    struct ibv_srq_init_attr init = {
        .srq_context = (void *)(uintptr_t)srq->object.handle,
        .attr = {.max_wr = depth, .max_sge = srq->queue.max_sge},
    };

    if (!av_vapi_srq_reserve(srq, depth))
        return VAPI_EAGAIN;
    srq->verbs = ibv_create_srq(srq->pd->verbs, &init);
    if (!srq->verbs)
        return av_vapi_failure();
    set_depth(srq, depth);
    return VAPI_OK;
}

static VAPI_ret_t check_request(const struct vapi_hca *hca, const VAPI_srq_attr_t *request)
{
    if (!hca->limits.max_srq)
        return VAPI_ENOSYS;
    if (request->max_outs_wr > av_vapi_max((uint32_t)hca->limits.max_srq_wr, VAPI_CUSTOMARY_DEPTH))
        return AV_VAPI_BECAUSE(VAPI_E2BIG_WR_NUM, "max_outs_wr is %u, and the adapter has %d",
                               request->max_outs_wr, hca->limits.max_srq_wr);
    return request->max_sentries > (uint32_t)hca->limits.max_srq_sge
               ? AV_VAPI_BECAUSE(VAPI_E2BIG_SG_NUM, "max_sentries is %u, and the adapter has %d",
                                 request->max_sentries, hca->limits.max_srq_sge)
               : VAPI_OK;
}

static VAPI_srq_attr_t describe(const struct vapi_srq *srq, uint32_t limit)
{
    return (VAPI_srq_attr_t){.pd_hndl = srq->pd->object.handle,
                             .max_outs_wr = srq->queue.depth,
                             .max_sentries = srq->queue.max_sge,
                             .srq_limit = limit};
}

static VAPI_ret_t create_srq(struct vapi_hca *hca, const VAPI_srq_attr_t *request,
                             VAPI_srq_hndl_t *handle, VAPI_srq_attr_t *reply)
{
    if (!request || !handle)
        return AV_VAPI_BECAUSE(VAPI_EINVAL_PARAM, "request or handle is NULL");

    struct vapi_pd *pd = av_vapi_find(hca->object.handle, request->pd_hndl, VAPI_KIND_PD);
    VAPI_ret_t result = pd ? check_request(hca, request) : VAPI_EINVAL_PD_HNDL;
    if (result != VAPI_OK)
        return result;

    struct vapi_srq *srq = calloc(1, sizeof *srq);
    if (!srq)
        return VAPI_EAGAIN;
    srq->pd = pd;
    srq->queue.srq = srq;
    srq->queue.is_receive = true;
    srq->queue.roce_pd = hca->has_roce ? pd : NULL;
    srq->queue.max_sge = av_vapi_max(request->max_sentries, 1);
    result = av_vapi_add(&srq->object, VAPI_KIND_SRQ, hca);
    if (result != VAPI_OK) {
        free(srq);
        return result;
    }
    pd->users++;

    uint32_t most = av_vapi_min((uint32_t)hca->limits.max_srq_wr, (uint32_t)hca->limits.max_cqe);
    result = open_device_srq(srq, av_vapi_min(av_vapi_max(request->max_outs_wr, 1), most));
    if (result != VAPI_OK) {
        destroy_srq(srq);
        return result;
    }
    *handle = srq->object.handle;
    if (reply)
        *reply = describe(srq, 0);
    return VAPI_OK;
}

static VAPI_ret_t query_srq(const struct vapi_srq *srq, VAPI_srq_attr_t *attr)
{
    struct ibv_srq_attr device;

    if (!attr)
        return AV_VAPI_BECAUSE(VAPI_EINVAL_PARAM, "attr is NULL");
    if (ibv_query_srq(srq->verbs, &device))
        return VAPI_ESRQ;
    *attr = describe(srq, device.srq_limit);
    return VAPI_OK;
}

static VAPI_ret_t prepare_growth(struct vapi_srq *srq, uint32_t depth)
{
    const struct ibv_device_attr *limits = &srq->object.hca->limits;

    if (depth > (uint32_t)limits->max_srq_wr)
        return AV_VAPI_BECAUSE(VAPI_E2BIG_WR_NUM, "max_outs_wr is %u, and the adapter has %d",
                               depth, limits->max_srq_wr);
    if (!(limits->device_cap_flags & IBV_DEVICE_SRQ_RESIZE))
        return VAPI_ENOSYS;
    return av_vapi_srq_reserve(srq, depth) ? VAPI_OK : VAPI_EAGAIN;
}

/* A size is a least size, so the queue never shrinks. */
static VAPI_ret_t modify_srq(struct vapi_srq *srq, const VAPI_srq_attr_t *attr,
                             VAPI_srq_attr_mask_t mask, uint32_t *actual_depth)
{
    if (!attr || mask & ~(VAPI_SRQ_ATTR_LIMIT | VAPI_SRQ_ATTR_MAX_OUTS_WR))
        return AV_VAPI_BECAUSE(VAPI_EINVAL_PARAM,
                               "attr is NULL, or the mask, %#x, has unknown bits", mask);

    bool grows = mask & VAPI_SRQ_ATTR_MAX_OUTS_WR && attr->max_outs_wr > srq->queue.depth;
    bool arms = mask & VAPI_SRQ_ATTR_LIMIT;
    uint32_t depth = grows ? attr->max_outs_wr : srq->queue.depth;
    struct ibv_srq_attr device = {.max_wr = depth, .srq_limit = arms ? attr->srq_limit : 0};
    if (device.srq_limit > depth)
        return AV_VAPI_BECAUSE(VAPI_EINVAL_PARAM, "srq_limit is %u, and max_outs_wr only %u",
                               device.srq_limit, depth);

    int device_mask = (grows ? IBV_SRQ_MAX_WR : 0) | (arms ? IBV_SRQ_LIMIT : 0);
    VAPI_ret_t result = grows ? prepare_growth(srq, depth) : VAPI_OK;
    if (result == VAPI_OK && device_mask)
        result = av_vapi_result(ibv_modify_srq(srq->verbs, &device, device_mask));
    if (result != VAPI_OK)
        return result;
    set_depth(srq, depth);
    if (actual_depth)
        *actual_depth = depth;
    return VAPI_OK;
}

VAPI_ret_t VAPI_create_srq(VAPI_hca_hndl_t hca, VAPI_srq_attr_t *request, VAPI_srq_hndl_t *srq,
                           VAPI_srq_attr_t *reply)
{
    av_vapi_control_lock();
    struct vapi_hca *adapter = av_vapi_find_hca(hca);
    VAPI_ret_t result = adapter ? create_srq(adapter, request, srq, reply) : VAPI_EINVAL_HCA_HNDL;
    av_vapi_control_unlock();
    return AV_VAPI_ANSWER(result);
}

VAPI_ret_t VAPI_query_srq(VAPI_hca_hndl_t hca, VAPI_srq_hndl_t srq, VAPI_srq_attr_t *attr)
{
    av_vapi_control_lock();
    const struct vapi_srq *found = av_vapi_find(hca, srq, VAPI_KIND_SRQ);
    VAPI_ret_t result = found ? query_srq(found, attr) : av_vapi_refuse(hca, VAPI_EINVAL_SRQ_HNDL);
    av_vapi_control_unlock();
    return AV_VAPI_ANSWER(result);
}

VAPI_ret_t VAPI_modify_srq(VAPI_hca_hndl_t hca, VAPI_srq_hndl_t srq, VAPI_srq_attr_t *attr,
                           VAPI_srq_attr_mask_t mask, u_int32_t *depth)
{
    av_vapi_control_lock();
    struct vapi_srq *found = av_vapi_find(hca, srq, VAPI_KIND_SRQ);
    VAPI_ret_t result =
        found ? modify_srq(found, attr, mask, depth) : av_vapi_refuse(hca, VAPI_EINVAL_SRQ_HNDL);
    av_vapi_control_unlock();
    return AV_VAPI_ANSWER(result);
}

VAPI_ret_t VAPI_destroy_srq(VAPI_hca_hndl_t hca, VAPI_srq_hndl_t srq)
{
    av_vapi_control_lock();
    struct vapi_srq *found = av_vapi_find(hca, srq, VAPI_KIND_SRQ);
    VAPI_ret_t result = found ? destroy_srq(found) : av_vapi_refuse(hca, VAPI_EINVAL_SRQ_HNDL);
    av_vapi_control_unlock();
    return AV_VAPI_ANSWER(result);
}
