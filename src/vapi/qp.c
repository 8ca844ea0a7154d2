/* Making and destroying QPs. */
#include "qp.h"

#include "result.h"

/* As on the original hardware, inline data has the room of the scatter list and a little more. */
enum {
    BASE_INLINE_BYTES = 64,
    INLINE_BYTES_PER_SGE = 16,
};

/* A device that refuses a queue this short does so for another reason than its depth. */
enum {
    LEAST_CUT_DEPTH = 1024
};

static bool is_sig_type(VAPI_sig_type_t type)
{
    return type == VAPI_SIGNAL_ALL_WR || type == VAPI_SIGNAL_REQ_WR;
}

/* 0 for a service that libibverbs lacks. */
static enum ibv_qp_type device_type_of(VAPI_ts_type_t service)
{
    static const enum ibv_qp_type types[VAPI_NUM_TS_TYPES] = {
        [VAPI_TS_RC] = IBV_QPT_RC, [VAPI_TS_UC] = IBV_QPT_UC, [VAPI_TS_UD] = IBV_QPT_UD};

    return service < VAPI_NUM_TS_TYPES ? types[service] : 0;
}

static VAPI_ret_t check_init(const struct vapi_hca *hca, const VAPI_qp_init_attr_t *init)
{
    const VAPI_qp_cap_t *cap = &init->cap;

    if (!device_type_of(init->ts_type))
        return AV_VAPI_BECAUSE(VAPI_EINVAL_SERVICE_TYPE, "ts_type is %d, and must be RC, UC or UD",
                               (int)init->ts_type);
    if (av_vapi_max(cap->max_oust_wr_sq, cap->max_oust_wr_rq) >
        av_vapi_max((uint32_t)hca->limits.max_qp_wr, VAPI_CUSTOMARY_DEPTH))
        return AV_VAPI_BECAUSE(VAPI_E2BIG_WR_NUM,
                               "max_oust_wr_sq is %u and max_oust_wr_rq %u, and the adapter has %d",
                               cap->max_oust_wr_sq, cap->max_oust_wr_rq, hca->limits.max_qp_wr);
    if (av_vapi_max(cap->max_sg_size_sq, cap->max_sg_size_rq) > (uint32_t)hca->limits.max_sge)
        return AV_VAPI_BECAUSE(VAPI_E2BIG_SG_NUM,
                               "max_sg_size_sq is %u and max_sg_size_rq %u, and the adapter has %d",
                               cap->max_sg_size_sq, cap->max_sg_size_rq, hca->limits.max_sge);
    if (!is_sig_type(init->sq_sig_type) || !is_sig_type(init->rq_sig_type))
        return AV_VAPI_BECAUSE(VAPI_EINVAL_PARAM,
                               "sq_sig_type is %d and rq_sig_type %d, and one is no VAPI_SIGNAL_*",
                               (int)init->sq_sig_type, (int)init->rq_sig_type);
    return VAPI_OK;
}

/* Takes the request, less the fields that mean nothing and so may hold anything. */
static VAPI_ret_t adopt_request(struct vapi_qp *qp, const struct vapi_hca *hca,
                                const VAPI_qp_init_attr_t *init, VAPI_srq_hndl_t srq)
{
    qp->init = *init;
    qp->init.rdd_hndl = VAPI_INVAL_HNDL;
    qp->pd = av_vapi_find(hca->object.handle, init->pd_hndl, VAPI_KIND_PD);
    if (!qp->pd)
        return VAPI_EINVAL_PD_HNDL;
    if (srq != VAPI_INVAL_SRQ_HNDL) {
        qp->srq = av_vapi_find(hca->object.handle, srq, VAPI_KIND_SRQ);
        if (!qp->srq)
            return VAPI_EINVAL_SRQ_HNDL;
        qp->init.cap.max_oust_wr_rq = qp->init.cap.max_sg_size_rq = 0;
        qp->init.rq_sig_type = VAPI_SIGNAL_ALL_WR;
    }
    return check_init(hca, &qp->init);
}

/* A program that gets less than it asked for seldom looks, and signals as rarely as it meant to. */
static VAPI_ret_t open_queue(struct vapi_queue *queue, uint32_t depth, uint32_t most,
                             uint32_t max_sge, VAPI_sig_type_t sig_type)
{
    queue->depth = av_vapi_max(av_vapi_min(depth, most), 1);
    queue->checkpoint_interval =
        depth > most ? av_vapi_min(most / 2, VAPI_CHECKPOINT_INTERVAL) : VAPI_CHECKPOINT_INTERVAL;
    queue->max_sge = av_vapi_max(max_sge, 1);
    queue->signals_all = sig_type == VAPI_SIGNAL_ALL_WR;
    queue->requests = calloc(queue->depth, sizeof *queue->requests);
    return queue->requests ? VAPI_OK : VAPI_EAGAIN;
}

/* Two queues on one CQ share a store, which keeps their completions in the device's order. */
static uint32_t entries_of_send_store(const struct vapi_qp *qp)
{
    return qp->send.depth + (qp->send.cq == qp->receive.cq ? qp->receive.depth : 0);
}

static VAPI_ret_t open_queues(struct vapi_qp *qp, VAPI_hca_hndl_t hca, uint32_t most)
{
    const VAPI_qp_init_attr_t *init = &qp->init;

    qp->send.cq = av_vapi_find(hca, init->sq_cq_hndl, VAPI_KIND_CQ);
    qp->receive.cq = av_vapi_find(hca, init->rq_cq_hndl, VAPI_KIND_CQ);
    if (!qp->send.cq || !qp->receive.cq)
        return VAPI_EINVAL_CQ_HNDL;

    VAPI_ret_t result = open_queue(&qp->send, init->cap.max_oust_wr_sq, most,
                                   init->cap.max_sg_size_sq, init->sq_sig_type);
    if (result == VAPI_OK && !qp->srq)
        result = open_queue(&qp->receive, init->cap.max_oust_wr_rq, most, init->cap.max_sg_size_rq,
                            init->rq_sig_type);
    if (result != VAPI_OK)
        return result;

    qp->receive.is_receive = true;
    if (init->ts_type == VAPI_TS_UD && qp->pd->object.hca->has_roce)
        qp->receive.roce_pd = qp->pd;
    qp->send.store = av_vapi_store_reserve(qp->send.cq, entries_of_send_store(qp));
    if (qp->srq)
        qp->receive.store = av_vapi_srq_join(qp->srq, qp->receive.cq);
    else if (qp->receive.cq == qp->send.cq)
        qp->receive.store = qp->send.store;
    else
        qp->receive.store = av_vapi_store_reserve(qp->receive.cq, qp->receive.depth);
    return qp->send.store && qp->receive.store ? VAPI_OK : VAPI_EAGAIN;
}

static void close_queues(struct vapi_qp *qp)
{
    if (qp->receive.store && qp->srq)
        av_vapi_srq_part(qp->srq, qp->receive.cq);
    else if (qp->receive.store && qp->receive.store != qp->send.store)
        av_vapi_store_release(qp->receive.cq, qp->receive.store, qp->receive.depth);
    if (qp->send.store)
        av_vapi_store_release(qp->send.cq, qp->send.store, entries_of_send_store(qp));
    free(qp->receive.requests);
    free(qp->send.requests);
    qp->send = qp->receive = (struct vapi_queue){0};
}

/* No call tells how much inline data a device allows, so ask for less until it agrees. */
static VAPI_ret_t open_device_qp(struct vapi_qp *qp)
{
    for (uint32_t inline_bytes = BASE_INLINE_BYTES + INLINE_BYTES_PER_SGE * qp->send.max_sge;;
         inline_bytes /= 2) {
        struct ibv_qp_init_attr attr = {
            .qp_context = (void *)(uintptr_t)qp->object.handle,
            .send_cq = qp->send.store->verbs,
            .recv_cq = qp->receive.store->verbs,
            .srq = qp->srq ? qp->srq->verbs : NULL,
            .cap.max_send_wr = qp->send.depth,
            .cap.max_recv_wr = qp->receive.depth,
            .cap.max_send_sge = qp->send.max_sge,
            .cap.max_recv_sge = qp->receive.max_sge,
            .cap.max_inline_data = inline_bytes,
            .qp_type = device_type_of(qp->init.ts_type),
        };

        qp->verbs = ibv_create_qp(qp->pd->verbs, &attr);
        if (qp->verbs) {
            qp->number = qp->verbs->qp_num;
            qp->init.cap = (VAPI_qp_cap_t){
                .max_oust_wr_sq = qp->send.depth,
                .max_oust_wr_rq = qp->receive.depth,
                .max_sg_size_sq = qp->send.max_sge,
                .max_sg_size_rq = qp->receive.max_sge,
                .max_inline_data_sq = attr.cap.max_inline_data,
            };
            return VAPI_OK;
        }
        if (errno != EINVAL || !inline_bytes)
            return av_vapi_failure();
    }
}

/* Both queues' completions must fit a CQ of the device. */
static uint32_t deepest_queue(const struct vapi_hca *hca, const VAPI_qp_init_attr_t *init)
{
    uint32_t entries = (uint32_t)hca->limits.max_cqe;

    if (init->sq_cq_hndl == init->rq_cq_hndl &&
        init->cap.max_oust_wr_sq + init->cap.max_oust_wr_rq > entries)
        entries /= 2;
    return av_vapi_min((uint32_t)hca->limits.max_qp_wr, entries);
}

/* An adapter's stated depth holds only for its smallest requests, so that too is found by trial. */
static VAPI_ret_t open_as_deep_as_possible(struct vapi_qp *qp, const struct vapi_hca *hca)
{
    for (uint32_t most = deepest_queue(hca, &qp->init);;) {
        VAPI_ret_t result = open_queues(qp, hca->object.handle, most);
        if (result != VAPI_OK)
            return result;
        result = open_device_qp(qp);
        most = av_vapi_max(qp->send.depth, qp->receive.depth) / 2;
        if ((result != VAPI_EINVAL_PARAM && result != VAPI_EAGAIN) || most < LEAST_CUT_DEPTH)
            return result;
        close_queues(qp);
    }
}

/* The device may drop the QP's completions, and a shared queue would lose those slots for good.
 * Failing the QP first brings them all out. */
void av_vapi_qp_save_shared_receives(struct vapi_qp *qp)
{
    if (!qp->srq || qp->state == VAPI_RESET)
        return;
    ibv_modify_qp(qp->verbs, &(struct ibv_qp_attr){.qp_state = IBV_QPS_ERR}, IBV_QP_STATE);
    av_vapi_hold(&qp->receive.cq->object);
    av_vapi_collect(qp->receive.cq);
    av_vapi_leave(&qp->receive.cq->object);
}

static void purge_queue(struct vapi_cq *cq, struct vapi_queue *queue, VAPI_qp_num_t qp_num)
{
    av_vapi_hold(&cq->object);
    av_vapi_purge(cq, queue, qp_num);
    av_vapi_leave(&cq->object);
}

void av_vapi_qp_purge(struct vapi_qp *qp)
{
    purge_queue(qp->send.cq, &qp->send, qp->number);
    purge_queue(qp->receive.cq, qp->srq ? &qp->srq->queue : &qp->receive, qp->number);
}

/* Also takes a QP that is only partly made. */
static VAPI_ret_t destroy_qp(struct vapi_qp *qp)
{
    if (qp->groups)
        return AV_VAPI_BECAUSE(VAPI_EBUSY, "QP %#x is still attached to a multicast group",
                               qp->number);
    if (qp->object.handle)
        av_vapi_remove(&qp->object);
    if (qp->verbs) {
        av_vapi_qp_save_shared_receives(qp);
        ibv_destroy_qp(qp->verbs);
        av_vapi_qp_purge(qp);
    }
    if (qp->srq)
        av_vapi_srq_remove_datagram_qp(qp->srq, qp);
    close_queues(qp);
    free(qp);
    return VAPI_OK;
}

static VAPI_ret_t create_qp(struct vapi_hca *hca, const VAPI_qp_init_attr_t *init,
                            VAPI_srq_hndl_t srq, VAPI_qp_hndl_t *handle, VAPI_qp_prop_t *properties)
{
    if (!init || !handle || !properties)
        return AV_VAPI_BECAUSE(VAPI_EINVAL_PARAM, "init, handle or properties is NULL");

    struct vapi_qp *qp = calloc(1, sizeof *qp);
    if (!qp)
        return VAPI_EAGAIN;

    VAPI_ret_t result = adopt_request(qp, hca, init, srq);
    if (result == VAPI_OK)
        result = av_vapi_add(&qp->object, VAPI_KIND_QP, hca);
    if (result == VAPI_OK)
        result = open_as_deep_as_possible(qp, hca);
    if (result != VAPI_OK) {
        destroy_qp(qp);
        return result;
    }
    if (qp->srq && qp->receive.roce_pd)
        av_vapi_srq_add_datagram_qp(qp->srq, qp);
    *handle = qp->object.handle;
    *properties = (VAPI_qp_prop_t){.qp_num = qp->number, .cap = qp->init.cap};
    return VAPI_OK;
}

VAPI_ret_t VAPI_create_qp_ext(VAPI_hca_hndl_t hca, VAPI_qp_init_attr_t *init,
                              VAPI_qp_init_attr_ext_t *extension, VAPI_qp_hndl_t *qp,
                              VAPI_qp_prop_t *properties)
{
    VAPI_srq_hndl_t srq = extension ? extension->srq_hndl : VAPI_INVAL_SRQ_HNDL;

    av_vapi_control_lock();
    struct vapi_hca *adapter = av_vapi_find_hca(hca);
    VAPI_ret_t result =
        adapter ? create_qp(adapter, init, srq, qp, properties) : VAPI_EINVAL_HCA_HNDL;
    av_vapi_control_unlock();
    return AV_VAPI_ANSWER(result);
}

VAPI_ret_t VAPI_create_qp(VAPI_hca_hndl_t hca, VAPI_qp_init_attr_t *init, VAPI_qp_hndl_t *qp,
                          VAPI_qp_prop_t *properties)
{
    return VAPI_create_qp_ext(hca, init, NULL, qp, properties);
}

VAPI_ret_t VAPI_destroy_qp(VAPI_hca_hndl_t hca, VAPI_qp_hndl_t qp)
{
    av_vapi_control_lock();
    struct vapi_qp *found = av_vapi_find(hca, qp, VAPI_KIND_QP);
    VAPI_ret_t result = found ? destroy_qp(found) : av_vapi_refuse(hca, VAPI_EINVAL_QP_HNDL);
    av_vapi_control_unlock();
    return AV_VAPI_ANSWER(result);
}

VAPI_ret_t EVAPI_set_priv_context4qp(VAPI_hca_hndl_t hca, VAPI_qp_hndl_t qp, void *user)
{
    struct vapi_qp *found = av_vapi_enter(hca, qp, VAPI_KIND_QP);

    if (!found)
        return AV_VAPI_ANSWER(av_vapi_refuse(hca, VAPI_EINVAL_QP_HNDL));
    found->user = user;
    av_vapi_leave(&found->object);
    return VAPI_OK;
}

VAPI_ret_t EVAPI_get_priv_context4qp(VAPI_hca_hndl_t hca, VAPI_qp_hndl_t qp, void **user)
{
    const struct vapi_qp *found = av_vapi_enter(hca, qp, VAPI_KIND_QP);

    if (!found)
        return AV_VAPI_ANSWER(av_vapi_refuse(hca, VAPI_EINVAL_QP_HNDL));
    if (user)
        *user = found->user;
    av_vapi_leave(&found->object);
    return AV_VAPI_ANSWER(user ? VAPI_OK : AV_VAPI_BECAUSE(VAPI_EINVAL_PARAM, "user is NULL"));
}
