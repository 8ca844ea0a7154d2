/* A QP's state and attributes: changing them, and reading them back. */
#include "address.h"
#include "qp.h"
#include "result.h"
#include "roce.h"
#include "transitions.h"

#include <stddef.h>

enum {
    MAX_24_BITS = 0xFFFFFF,
    MAX_TIMER_CODE = 31,
    MAX_RETRIES = 7,
    RETRY_FOREVER = 7,
    ALL_REMOTE_RIGHTS = VAPI_EN_REM_WRITE | VAPI_EN_REM_READ | VAPI_EN_REM_ATOMIC_OP,
};

#define FIELD(bit, device_bit, name)                                                         \
    {                                                                                        \
        bit, device_bit, offsetof(VAPI_qp_attr_t, name), sizeof(((VAPI_qp_attr_t *)0)->name) \
    }

static const struct field {
    VAPI_qp_attr_mask_t bit;
    int device_bit;
    size_t offset, size;
} fields[] = {
    FIELD(QP_ATTR_EN_SQD_ASYN_NOTIF, IBV_QP_EN_SQD_ASYNC_NOTIFY, en_sqd_asyn_notif),
    FIELD(QP_ATTR_REMOTE_ATOMIC_FLAGS, IBV_QP_ACCESS_FLAGS, remote_atomic_flags),
    FIELD(QP_ATTR_PKEY_IX, IBV_QP_PKEY_INDEX, pkey_ix),
    FIELD(QP_ATTR_PORT, IBV_QP_PORT, port),
    FIELD(QP_ATTR_QKEY, IBV_QP_QKEY, qkey),
    FIELD(QP_ATTR_AV, IBV_QP_AV, av),
    FIELD(QP_ATTR_PATH_MTU, IBV_QP_PATH_MTU, path_mtu),
    FIELD(QP_ATTR_TIMEOUT, IBV_QP_TIMEOUT, timeout),
    FIELD(QP_ATTR_RETRY_COUNT, IBV_QP_RETRY_CNT, retry_count),
    FIELD(QP_ATTR_RNR_RETRY, IBV_QP_RNR_RETRY, rnr_retry),
    FIELD(QP_ATTR_RQ_PSN, IBV_QP_RQ_PSN, rq_psn),
    FIELD(QP_ATTR_QP_OUS_RD_ATOM, IBV_QP_MAX_DEST_RD_ATOMIC, qp_ous_rd_atom),
    FIELD(QP_ATTR_MIN_RNR_TIMER, IBV_QP_MIN_RNR_TIMER, min_rnr_timer),
    FIELD(QP_ATTR_SQ_PSN, IBV_QP_SQ_PSN, sq_psn),
    FIELD(QP_ATTR_OUS_DST_RD_ATOM, IBV_QP_MAX_QP_RD_ATOMIC, ous_dst_rd_atom),
    FIELD(QP_ATTR_DEST_QP_NUM, IBV_QP_DEST_QPN, dest_qp_num),
    FIELD(QP_ATTR_SCHED_QUEUE, 0, sched_queue),
};

VAPI_ret_t av_vapi_qp_refresh(struct vapi_qp *qp)
{
    struct ibv_qp_attr attr = {0};
    struct ibv_qp_init_attr init;
    int error = ibv_query_qp(qp->verbs, &attr, IBV_QP_STATE, &init);

    if (!error) {
        qp->state = attr.qp_state; /* the two APIs count states alike */
        qp->attr.sq_draining = attr.qp_state == IBV_QPS_SQD && attr.sq_draining;
    }
    return av_vapi_result(error);
}

/* Returns the device's mask for the fields it copied. The others may hold anything. */
static int copy_fields(VAPI_qp_attr_t *to, const VAPI_qp_attr_t *from, VAPI_qp_attr_mask_t mask)
{
    int device_mask = IBV_QP_STATE;

    for (size_t i = 0; i < sizeof fields / sizeof fields[0]; i++) {
        if (mask & fields[i].bit) {
            memcpy((char *)to + fields[i].offset, (const char *)from + fields[i].offset,
                   fields[i].size);
            device_mask |= fields[i].device_bit;
        }
    }
    return device_mask;
}

static uint8_t at_most(uint8_t value, int limit)
{
    return value < limit ? value : (uint8_t)limit;
}

/* Programs pass counts beyond the fields' widths and expect the largest that there is. */
static void normalise(VAPI_qp_attr_t *attr, const struct ibv_device_attr *limits)
{
    attr->timeout = at_most(attr->timeout, MAX_TIMER_CODE);
    attr->retry_count = at_most(attr->retry_count, MAX_RETRIES);
    attr->rnr_retry = at_most(attr->rnr_retry, MAX_RETRIES);
    attr->qp_ous_rd_atom = at_most(attr->qp_ous_rd_atom, limits->max_qp_rd_atom);
    attr->ous_dst_rd_atom = at_most(attr->ous_dst_rd_atom, limits->max_qp_init_rd_atom);
    attr->rq_psn &= MAX_24_BITS;
    attr->sq_psn &= MAX_24_BITS;
    attr->remote_atomic_flags &= ALL_REMOTE_RIGHTS;
    av_vapi_address_normalise(&attr->av);
    attr->av.port = attr->port;
}

static VAPI_ret_t check_values(const VAPI_qp_attr_t *attr, VAPI_qp_attr_mask_t mask,
                               const struct ibv_port_attr *port)
{
    if (attr->pkey_ix >= port->pkey_tbl_len)
        return AV_VAPI_BECAUSE(VAPI_EINVAL_PKEY_IX, "pkey_ix is %u, and the port has %u P_Keys",
                               attr->pkey_ix, port->pkey_tbl_len);
    /* Programs take 1,024 or 2,048 for granted, and over Ethernet get what its frames hold. */
    unsigned largest_mtu = port->link_layer == IBV_LINK_LAYER_ETHERNET ? MTU4096 : port->max_mtu;

    if (mask & QP_ATTR_PATH_MTU && (attr->path_mtu < MTU256 || attr->path_mtu > largest_mtu))
        return AV_VAPI_BECAUSE(VAPI_EINVAL_MTU, "path_mtu is %u, and must be from %d to %u",
                               attr->path_mtu, MTU256, largest_mtu);
    if (attr->min_rnr_timer > MAX_TIMER_CODE)
        return AV_VAPI_BECAUSE(VAPI_EINVAL_RNR_NAK_TIMER,
                               "min_rnr_timer is %u, and must be at most %d", attr->min_rnr_timer,
                               MAX_TIMER_CODE);
    if (attr->dest_qp_num > MAX_24_BITS)
        return AV_VAPI_BECAUSE(VAPI_EINVAL_ATTR, "dest_qp_num is %#x, which is more than 24 bits",
                               attr->dest_qp_num);
    if (!av_vapi_address_suits(&attr->av, port))
        return AV_VAPI_BECAUSE(
            VAPI_EINVAL_ATTR,
            "sl is %u, and must be at most 15; sgid_index is %u, and must be below %d", attr->av.sl,
            attr->av.sgid_index, port->gid_tbl_len);
    return VAPI_OK;
}

/* NetPIPE allows a late receive 0.06 ms: enough on hardware, but far less than a time slice, and
 * here the receiver shares its cores with the device. A few short waits can't be stretched without
 * slowing every retry, so they become unlimited. The timer that counts is the peer's, but programs
 * give both ends the same. */
static uint8_t rnr_retries_of(const VAPI_qp_attr_t *attr)
{
    bool waits_are_short = attr->min_rnr_timer != IB_RNR_NAK_TIMER_655_36 &&
                           attr->min_rnr_timer < IB_RNR_NAK_TIMER_10_24;

    return attr->rnr_retry && waits_are_short ? RETRY_FOREVER : attr->rnr_retry;
}

static struct ibv_qp_attr for_device(const VAPI_qp_attr_t *attr, VAPI_qp_state_t state)
{
    return (struct ibv_qp_attr){
        .qp_state = (enum ibv_qp_state)state,
        .en_sqd_async_notify = attr->en_sqd_asyn_notif != FALSE,
        .qp_access_flags = attr->remote_atomic_flags << 1, /* past IBV_ACCESS_LOCAL_WRITE */
        .pkey_index = (uint16_t)attr->pkey_ix,
        .port_num = attr->port,
        .path_mtu = (enum ibv_mtu)attr->path_mtu,
        .timeout = attr->timeout,
        .retry_cnt = attr->retry_count,
        .rnr_retry = rnr_retries_of(attr),
        .min_rnr_timer = (uint8_t)attr->min_rnr_timer,
        .rq_psn = attr->rq_psn,
        .sq_psn = attr->sq_psn,
        .max_dest_rd_atomic = attr->qp_ous_rd_atom,
        .max_rd_atomic = attr->ous_dst_rd_atom,
        .dest_qp_num = attr->dest_qp_num,
        .qkey = attr->qkey,
        .ah_attr = av_vapi_address_for_device(&attr->av),
    };
}

static VAPI_ret_t change(struct vapi_qp *qp, VAPI_qp_state_t state, const VAPI_qp_attr_t *given,
                         VAPI_qp_attr_mask_t mask)
{
    VAPI_qp_attr_t attr = qp->attr;
    int device_mask = copy_fields(&attr, given, mask);
    struct ibv_port_attr port = {0};
    VAPI_ret_t result = VAPI_OK;

    normalise(&attr, &qp->object.hca->limits);
    if (state != VAPI_RESET && state != VAPI_ERR) {
        result = av_vapi_query_port(qp->object.hca, attr.port, &port);
        if (result == VAPI_OK)
            result = check_values(&attr, mask, &port);
    }
    if (result != VAPI_OK)
        return result;

    struct ibv_qp_attr device = for_device(&attr, state);
    device.path_mtu = av_vapi_min(device.path_mtu, port.max_mtu);
    if (device_mask & IBV_QP_AV && !av_vapi_roce_route(qp->object.hca, &device.ah_attr))
        return AV_VAPI_BECAUSE(VAPI_EINVAL_ATTR, "the address vector leads to no RoCE host: give a "
                                                 "GID, or a LID of the subnet or the hosts file");
    if (state == VAPI_RESET)
        av_vapi_qp_save_shared_receives(qp);

    int error = ibv_modify_qp(qp->verbs, &device, device_mask);
    if (error)
        return error == EINVAL ? VAPI_EINVAL_ATTR : av_vapi_result(error);

    qp->state = state;
    qp->attr = attr;
    qp->attr_set |= mask;
    if (state == VAPI_RESET) {
        qp->attr = (VAPI_qp_attr_t){0};
        qp->attr_set = 0;
        av_vapi_qp_purge(qp);
    }
    return VAPI_OK;
}

static VAPI_ret_t modify_qp(struct vapi_qp *qp, const VAPI_qp_attr_t *attr,
                            const VAPI_qp_attr_mask_t *mask, VAPI_qp_cap_t *cap)
{
    VAPI_ret_t result = attr && mask ? av_vapi_qp_refresh(qp)
                                     : AV_VAPI_BECAUSE(VAPI_EINVAL_PARAM, "attr or mask is NULL");

    if (result != VAPI_OK)
        return result;

    VAPI_qp_state_t state = *mask & QP_ATTR_QP_STATE ? attr->qp_state : qp->state;
    result = av_vapi_check_transition(qp->init.ts_type, qp->state, state, *mask);
    if (result == VAPI_OK)
        result = change(qp, state, attr, *mask & av_vapi_attributes_of(qp->init.ts_type));
    if (result == VAPI_OK && cap)
        *cap = qp->init.cap;
    return result;
}

static VAPI_ret_t query_qp(struct vapi_qp *qp, VAPI_qp_attr_t *attr, VAPI_qp_attr_mask_t *valid,
                           VAPI_qp_init_attr_t *init)
{
    VAPI_ret_t result =
        attr ? av_vapi_qp_refresh(qp) : AV_VAPI_BECAUSE(VAPI_EINVAL_PARAM, "attr is NULL");

    if (result != VAPI_OK)
        return result;
    *attr = qp->attr;
    attr->qp_state = qp->state;
    attr->qp_num = qp->number;
    attr->cap = qp->init.cap;
    if (valid)
        *valid = qp->attr_set | QP_ATTR_QP_STATE | QP_ATTR_QP_NUM | QP_ATTR_CAP;
    if (init)
        *init = qp->init;
    return VAPI_OK;
}

/* Takes the control lock only to keep the thread from being cancelled inside the device. */
VAPI_ret_t VAPI_modify_qp(VAPI_hca_hndl_t hca, VAPI_qp_hndl_t qp, VAPI_qp_attr_t *attr,
                          VAPI_qp_attr_mask_t *mask, VAPI_qp_cap_t *cap)
{
    av_vapi_control_lock();
    struct vapi_qp *found = av_vapi_enter(hca, qp, VAPI_KIND_QP);
    VAPI_ret_t result =
        found ? modify_qp(found, attr, mask, cap) : av_vapi_refuse(hca, VAPI_EINVAL_QP_HNDL);
    if (found)
        av_vapi_leave(&found->object);
    av_vapi_control_unlock();
    return AV_VAPI_ANSWER(result);
}

VAPI_ret_t VAPI_query_qp_ext(VAPI_hca_hndl_t hca, VAPI_qp_hndl_t qp, VAPI_qp_attr_t *attr,
                             VAPI_qp_attr_mask_t *valid, VAPI_qp_init_attr_t *init,
                             VAPI_qp_init_attr_ext_t *extension)
{
    struct vapi_qp *found = av_vapi_enter(hca, qp, VAPI_KIND_QP);

    if (!found)
        return AV_VAPI_ANSWER(av_vapi_refuse(hca, VAPI_EINVAL_QP_HNDL));
    VAPI_ret_t result = query_qp(found, attr, valid, init);
    if (result == VAPI_OK && extension)
        extension->srq_hndl = found->srq ? found->srq->object.handle : VAPI_INVAL_SRQ_HNDL;
    av_vapi_leave(&found->object);
    return AV_VAPI_ANSWER(result);
}

VAPI_ret_t VAPI_query_qp(VAPI_hca_hndl_t hca, VAPI_qp_hndl_t qp, VAPI_qp_attr_t *attr,
                         VAPI_qp_attr_mask_t *valid, VAPI_qp_init_attr_t *init)
{
    return VAPI_query_qp_ext(hca, qp, attr, valid, init, NULL);
}
