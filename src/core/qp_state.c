/* The QP state machine, after the InfiniBand specification, section 11.2.4.2. */
#include "core/qp.h"
#include "core/slot.h"

struct transition {
    bool is_legal;
    unsigned required;
    unsigned optional;
};

enum {
    STATES = IBV_QPS_ERR + 1,
    AT_INIT = IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS,
    AT_RTR = IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
             IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER,
    RETRIES = IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY,
    AT_RTS = RETRIES | IBV_QP_SQ_PSN | IBV_QP_MAX_QP_RD_ATOMIC,
    WHILE_SENDING = IBV_QP_CUR_STATE | IBV_QP_ACCESS_FLAGS | IBV_QP_MIN_RNR_TIMER |
                    IBV_QP_ALT_PATH | IBV_QP_PATH_MIG_STATE,
    WHILE_DRAINED = AT_INIT | RETRIES | IBV_QP_AV | IBV_QP_MAX_QP_RD_ATOMIC |
                    IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER | IBV_QP_ALT_PATH |
                    IBV_QP_PATH_MIG_STATE,
};

static struct transition transition(enum ibv_qp_state from, enum ibv_qp_state to)
{
    static const struct transition table[STATES][STATES] = {
        [IBV_QPS_RESET][IBV_QPS_INIT] = {true, AT_INIT, 0},
        [IBV_QPS_INIT][IBV_QPS_INIT] = {true, 0, AT_INIT},
        [IBV_QPS_INIT][IBV_QPS_RTR] = {true, AT_RTR,
                                       IBV_QP_ALT_PATH | IBV_QP_ACCESS_FLAGS | IBV_QP_PKEY_INDEX},
        [IBV_QPS_RTR][IBV_QPS_RTS] = {true, AT_RTS, WHILE_SENDING},
        [IBV_QPS_RTS][IBV_QPS_RTS] = {true, 0, WHILE_SENDING},
        [IBV_QPS_RTS][IBV_QPS_SQD] = {true, 0, IBV_QP_EN_SQD_ASYNC_NOTIFY},
        [IBV_QPS_SQD][IBV_QPS_RTS] = {true, 0, WHILE_SENDING},
        [IBV_QPS_SQD][IBV_QPS_SQD] = {true, 0, WHILE_DRAINED},
    };
    if (to == IBV_QPS_RESET || (to == IBV_QPS_ERR && from != IBV_QPS_RESET))
        return (struct transition){.is_legal = true};
    return (unsigned)to < STATES ? table[from][to] : (struct transition){0};
}

static bool is_draining(const struct av_qp *qp)
{
    return qp->state == IBV_QPS_SQD && qp->sends.completed != qp->requester.started;
}

static bool values_are_valid(const struct av_qp *qp, const struct ibv_qp_attr *attr, unsigned mask)
{
    const unsigned known_rights = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE |
                                  IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_ATOMIC |
                                  IBV_ACCESS_MW_BIND | IBV_ACCESS_OPTIONAL_RANGE;
    const struct ibv_ah_attr *path = &attr->ah_attr;
    /* Fields that the mask does not name may be uninitialised, and are not read. */
    return !((mask & IBV_QP_CUR_STATE && attr->cur_qp_state != qp->state) ||
             (mask & IBV_QP_ACCESS_FLAGS && attr->qp_access_flags & ~known_rights) ||
             (mask & IBV_QP_PKEY_INDEX && attr->pkey_index != 0) ||
             (mask & IBV_QP_PORT && attr->port_num != AV_PORT_NUMBER) ||
             (mask & IBV_QP_AV && path->port_num > AV_PORT_NUMBER) ||
             (mask & IBV_QP_AV && path->is_global && path->grh.sgid_index != 0) ||
             (mask & IBV_QP_PATH_MTU &&
              (attr->path_mtu < IBV_MTU_256 || attr->path_mtu > IBV_MTU_4096)) ||
             (mask & IBV_QP_TIMEOUT && attr->timeout > 31) ||
             (mask & IBV_QP_RETRY_CNT && attr->retry_cnt > 7) ||
             (mask & IBV_QP_RNR_RETRY && attr->rnr_retry > 7) ||
             (mask & IBV_QP_MIN_RNR_TIMER && attr->min_rnr_timer > 31) ||
             (mask & IBV_QP_MAX_QP_RD_ATOMIC && attr->max_rd_atomic > AV_MAX_RD_ATOMIC) ||
             (mask & IBV_QP_MAX_DEST_RD_ATOMIC && attr->max_dest_rd_atomic > AV_MAX_RD_ATOMIC) ||
             (mask & IBV_QP_DEST_QPN && attr->dest_qp_num > AV_PSN_MASK));
}

static int check(const struct av_qp *qp, const struct ibv_qp_attr *attr, unsigned mask,
                 enum ibv_qp_state to)
{
    const struct transition rule = transition(qp->state, to);
    if (!rule.is_legal || (rule.required & ~mask) ||
        (mask & ~(rule.required | rule.optional | IBV_QP_STATE)) ||
        !values_are_valid(qp, attr, mask))
        return -EINVAL;
    if (to == IBV_QPS_SQD && is_draining(qp))
        return -EINVAL;
    if (mask & IBV_QP_ALT_PATH ||
        (mask & IBV_QP_PATH_MIG_STATE && attr->path_mig_state != IBV_MIG_MIGRATED))
        return -EOPNOTSUPP;
    return 0;
}

static int check_family(const struct av_address *own, const struct av_address *address,
                        struct av_reason *why)
{
    if (av_address_equal(address, &(struct av_address){{0}}))
        return av_fail(why, EHOSTUNREACH, "the GID is blank, and no LID is given");
    if (av_address_family(address) != av_address_family(own))
        return av_fail(why, EHOSTUNREACH,
                       "its address is %s and ours is %s; give both ends the same --ip-version",
                       av_address_format(address).text, av_address_format(own).text);
    return 0;
}

static int locate(const struct av_node *node, const struct ibv_ah_attr *path, uint32_t qp_number,
                  struct av_location *location, struct av_reason *why)
{
    uint32_t slot;
    if (!av_slot_of_qp(qp_number, &slot))
        return av_fail(why, EHOSTUNREACH, "no anyverbs device has a QP numbered %#x", qp_number);
    location->port = (uint16_t)(node->settings.port_base + slot);
    const struct av_address *own = &node->host.address;
    struct av_address *address = &location->address;
    if (path->is_global) {
        memcpy(address->bytes, path->grh.dgid.raw, sizeof address->bytes);
        /* Programs that swap only LIDs leave the GID blank, or fill in some adapter's. */
        const bool is_blank = av_address_equal(address, &(struct av_address){{0}});
        const bool is_foreign =
            is_blank || (av_address_is_ipv4(own) && av_address_is_link_local(address));
        if (!is_foreign || path->dlid == 0)
            return check_family(own, address, why);
    }
    const int error = av_host_resolve_lid(&node->host, path->dlid, address, why);
    return error ? error : check_family(own, address, why);
}

/* As on hardware, an address that leads nowhere is accepted, and the first request fails. */
static int connect_to(struct av_qp *qp, const struct ibv_ah_attr *path, uint32_t qp_number)
{
    struct av_location location;
    struct av_reason why;
    struct av_peer *peer = NULL;
    if (locate(qp->endpoint->node, path, qp_number, &location, &why) == 0) {
        peer = av_endpoint_peer(qp->endpoint, &location);
        if (!peer)
            return -ENOMEM;
    } else {
        av_warn("QP %#x can't reach its peer: %s", qp->number, why.text);
    }
    if (peer == qp->peer)
        return 0;
    if (qp->peer) {
        av_direct_withdraw(qp);
        qp->peer->backend->revoke(qp->peer->path, &qp->requester.sender);
        qp->peer->backend->revoke(qp->peer->path, &qp->responder.sender);
        av_responder_start_over(qp);
        av_peer_disconnect(qp);
    }
    if (peer)
        av_peer_connect(peer, qp);
    return 0;
}

static void store(struct av_qp *qp, const struct ibv_qp_attr *attr, unsigned mask)
{
#define FIELD(bit, name)                                           \
    {                                                              \
        bit, offsetof(struct ibv_qp_attr, name), sizeof attr->name \
    }
    static const struct {
        unsigned bit;
        size_t offset;
        size_t size;
    } fields[] = {
        FIELD(IBV_QP_ACCESS_FLAGS, qp_access_flags),
        FIELD(IBV_QP_PORT, port_num),
        FIELD(IBV_QP_AV, ah_attr),
        FIELD(IBV_QP_PATH_MTU, path_mtu),
        FIELD(IBV_QP_TIMEOUT, timeout),
        FIELD(IBV_QP_RETRY_CNT, retry_cnt),
        FIELD(IBV_QP_RNR_RETRY, rnr_retry),
        FIELD(IBV_QP_MAX_QP_RD_ATOMIC, max_rd_atomic),
        FIELD(IBV_QP_MIN_RNR_TIMER, min_rnr_timer),
        FIELD(IBV_QP_MAX_DEST_RD_ATOMIC, max_dest_rd_atomic),
        FIELD(IBV_QP_DEST_QPN, dest_qp_num),
    };
#undef FIELD
    for (size_t i = 0; i < sizeof fields / sizeof fields[0]; i++)
        if (mask & fields[i].bit)
            memcpy((char *)&qp->attr + fields[i].offset, (const char *)attr + fields[i].offset,
                   fields[i].size);
    if (mask & IBV_QP_RQ_PSN)
        qp->responder.expected_psn = attr->rq_psn & AV_PSN_MASK;
    if (mask & IBV_QP_SQ_PSN)
        qp->requester.next_psn = attr->sq_psn;
}

static void enter(struct av_qp *qp, enum ibv_qp_state to, bool report_drain)
{
    const enum ibv_qp_state from = qp->state;
    if (to == IBV_QPS_RESET) {
        av_qp_reset(qp);
    } else if (to == IBV_QPS_ERR) {
        av_responder_drop_answers(qp);
        av_qp_fail(qp);
        if (qp->peer)
            av_peer_release_acks(qp->peer);
    } else {
        qp->state = to;
        qp->reports_drain = report_drain;
        av_qp_report_drained(qp);
        if (from == IBV_QPS_SQD && to == IBV_QPS_RTS && !av_work_queue_is_idle(&qp->sends))
            av_requester_start(qp);
    }
}

int av_qp_modify(struct av_qp *qp, const struct ibv_qp_attr *attr, unsigned mask)
{
    const enum ibv_qp_state to = mask & IBV_QP_STATE ? attr->qp_state : qp->state;
    int error = check(qp, attr, mask, to);
    if (!error && mask & IBV_QP_AV)
        error = connect_to(qp, &attr->ah_attr,
                           mask & IBV_QP_DEST_QPN ? attr->dest_qp_num : qp->attr.dest_qp_num);
    if (error)
        return error;
    store(qp, attr, mask);
    enter(qp, to, mask & IBV_QP_EN_SQD_ASYNC_NOTIFY && attr->en_sqd_async_notify);
    av_direct_publish(qp);
    return 0;
}

void av_qp_query(const struct av_qp *qp, struct ibv_qp_attr *attr, struct ibv_qp_init_attr *init)
{
    /* Programs built against early headers have no `rate_limit`. */
    memcpy(attr, &qp->attr, offsetof(struct ibv_qp_attr, rate_limit));
    attr->qp_state = attr->cur_qp_state = qp->state;
    attr->rq_psn = qp->responder.expected_psn;
    attr->sq_psn = qp->requester.next_psn & AV_PSN_MASK;
    attr->sq_draining = is_draining(qp);
    attr->en_sqd_async_notify = qp->reports_drain;
    *init = (struct ibv_qp_init_attr){
        .qp_context = qp->verbs.qp_context,
        .send_cq = &qp->sends.cq->verbs,
        .recv_cq = &qp->receives.cq->verbs,
        .cap = qp->attr.cap,
        .qp_type = IBV_QPT_RC,
        .sq_sig_all = qp->signals_all,
    };
}
