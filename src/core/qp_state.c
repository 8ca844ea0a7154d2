/* The QP state machine, after the InfiniBand specification, section 11.2.4.2. */
#include "core/qp.h"

#include "core/explain.h"
#include "core/qp_tally.h"
#include "core/route.h"

struct transition {
    bool is_legal;
    unsigned required;
    unsigned optional;
};

enum {
    STATES = IBV_QPS_ERR + 1,
    AT_INIT = IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS | IBV_QP_QKEY,
    PATH = IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN,
    AS_RESPONDER = IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER,
    AS_REQUESTER = IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC,
    MIGRATION = IBV_QP_ALT_PATH | IBV_QP_PATH_MIG_STATE,
    AFTER_ERROR = IBV_QP_CUR_STATE | IBV_QP_ACCESS_FLAGS | IBV_QP_QKEY,
    WHILE_SENDING = AFTER_ERROR | IBV_QP_MIN_RNR_TIMER | MIGRATION,
    WHILE_DRAINED = AT_INIT | AS_REQUESTER | AS_RESPONDER | IBV_QP_TIMEOUT | IBV_QP_AV | MIGRATION,
    OF_RELIABLE = AS_REQUESTER | AS_RESPONDER | IBV_QP_TIMEOUT,
};

/* The attributes of the table below that a type of QP does not have. */
static unsigned foreign_to(const struct av_qp *qp)
{
    if (qp->service == AV_SERVICE_UD)
        return PATH | OF_RELIABLE | MIGRATION | IBV_QP_ACCESS_FLAGS;
    return IBV_QP_QKEY | (qp->service == AV_SERVICE_UC ? OF_RELIABLE : 0);
}

/* Those of the other half of an XRC pair. Linux ignores them, and programs give both halves all. */
static unsigned ignored_by(const struct av_qp *qp)
{
    if (qp->type == IBV_QPT_XRC_SEND)
        return AS_RESPONDER;
    return qp->type == IBV_QPT_XRC_RECV ? AS_REQUESTER : 0;
}

static struct transition transition(const struct av_qp *qp, enum ibv_qp_state to)
{
    static const struct transition table[STATES][STATES] = {
        [IBV_QPS_RESET][IBV_QPS_INIT] = {true, AT_INIT, 0},
        [IBV_QPS_INIT][IBV_QPS_INIT] = {true, 0, AT_INIT},
        [IBV_QPS_INIT][IBV_QPS_RTR] = {true, PATH | AS_RESPONDER,
                                       IBV_QP_ALT_PATH | (AT_INIT & ~IBV_QP_PORT)},
        [IBV_QPS_RTR][IBV_QPS_RTS] = {true, AS_REQUESTER | IBV_QP_TIMEOUT | IBV_QP_SQ_PSN,
                                      WHILE_SENDING},
        [IBV_QPS_RTS][IBV_QPS_RTS] = {true, 0, WHILE_SENDING},
        [IBV_QPS_RTS][IBV_QPS_SQD] = {true, 0, IBV_QP_EN_SQD_ASYNC_NOTIFY},
        [IBV_QPS_SQD][IBV_QPS_RTS] = {true, 0, WHILE_SENDING},
        [IBV_QPS_SQD][IBV_QPS_SQD] = {true, 0, WHILE_DRAINED},
        [IBV_QPS_SQE][IBV_QPS_RTS] = {true, 0, AFTER_ERROR},
    };
    if (to == IBV_QPS_RESET || (to == IBV_QPS_ERR && qp->state != IBV_QPS_RESET))
        return (struct transition){.is_legal = true};
    struct transition rule = (unsigned)to < STATES ? table[qp->state][to] : (struct transition){0};
    rule.required &= ~(foreign_to(qp) | ignored_by(qp));
    rule.optional &= ~foreign_to(qp);
    return rule;
}

static bool is_draining(const struct av_qp *qp)
{
    return qp->state == IBV_QPS_SQD && qp->sends.completed != qp->requester.started;
}

static int check_mask(struct transition rule, unsigned mask)
{
    const unsigned lacking = rule.required & ~mask;
    const unsigned surplus = mask & ~(rule.required | rule.optional | IBV_QP_STATE);
    if (lacking && surplus)
        return AV_BECAUSE(EINVAL, "the mask lacks %s, and may not have %s",
                          av_qp_mask_names(lacking).text, av_qp_mask_names(surplus).text);
    if (lacking || surplus)
        return AV_BECAUSE(EINVAL, "the mask %s %s", lacking ? "lacks" : "may not have",
                          av_qp_mask_names(lacking | surplus).text);
    return 0;
}

static struct av_reason legal_goals(const struct av_qp *qp)
{
    struct av_reason goals = {""};
    for (enum ibv_qp_state to = IBV_QPS_RESET; to <= IBV_QPS_ERR; to++)
        if (transition(qp, to).is_legal)
            av_reason_append(&goals, "%s%s", goals.text[0] ? ", " : "", av_state_name(to));
    return goals;
}

static int check(const struct av_qp *qp, const struct ibv_qp_attr *attr, unsigned mask,
                 enum ibv_qp_state to)
{
    const struct transition rule = transition(qp, to);
    if (!rule.is_legal)
        return AV_BECAUSE(EINVAL, "%sfrom there it can go only to %s",
                          mask & IBV_QP_STATE ? "" : "the mask lacks IBV_QP_STATE, and ",
                          legal_goals(qp).text);
    const int error = check_mask(rule, mask);
    if (error)
        return error;
    if (to == IBV_QPS_SQD && is_draining(qp))
        return AV_BECAUSE(EINVAL, "it is still draining %u requests",
                          qp->requester.started - qp->sends.completed);
    return av_qp_check_values(qp, attr, mask);
}

void av_qp_turn_to(struct av_qp *qp, struct av_peer *peer)
{
    if (peer == qp->peer)
        return;
    if (qp->peer) {
        av_direct_withdraw(qp);
        qp->peer->backend->revoke(qp->peer->path, &qp->requester.sender);
        qp->peer->backend->revoke(qp->peer->path, &qp->responder.sender);
        av_responder_start_over(qp);
        av_completer_forget_peer(qp);
        av_peer_disconnect(qp);
    }
    if (peer)
        av_peer_connect(peer, qp);
}

/* As on hardware, an address that leads nowhere is accepted, and the first request fails. */
static int connect_to(struct av_qp *qp, const struct ibv_ah_attr *path, uint32_t qp_number)
{
    struct av_location location;
    struct av_reason why;
    struct av_peer *peer = NULL;
    if (av_route_to_qp(qp->endpoint->node, path, qp_number, &location, &why) != 0) {
        av_warn("QP %#x can't reach its peer: %s", qp->verbs.qp_num, why.text);
    } else if (qp->service != AV_SERVICE_XRC || /* there each SRQ has its own stream */
               (qp->type == IBV_QPT_XRC_SEND && qp->endpoint->carries_packets)) {
        peer = av_endpoint_peer(qp->endpoint, &location);
        if (!peer)
            return -ENOMEM;
    }
    qp->xrc.srq_number = 0;
    av_qp_turn_to(qp, peer);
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
        FIELD(IBV_QP_QKEY, qkey),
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
        av_note_failure(qp, "the program moved the QP to ERR");
        av_responder_drop_answers(qp);
        av_qp_fail(qp);
        if (qp->peer)
            av_peer_release_acks(qp->peer);
    } else {
        av_qp_set_state(qp, to);
        qp->reports_drain = report_drain;
        av_qp_report_drained(qp);
        if (from == IBV_QPS_SQD && to == IBV_QPS_RTS && !av_work_queue_is_idle(&qp->sends))
            av_requester_start(qp);
    }
}

int av_qp_modify(struct av_qp *qp, const struct ibv_qp_attr *attr, unsigned mask)
{
    const enum ibv_qp_state from = qp->state;
    const enum ibv_qp_state to = mask & IBV_QP_STATE ? attr->qp_state : from;
    mask &= ~ignored_by(qp);
    int error = check(qp, attr, mask, to);
    if (!error && mask & IBV_QP_AV)
        error = connect_to(qp, &attr->ah_attr,
                           mask & IBV_QP_DEST_QPN ? attr->dest_qp_num : qp->attr.dest_qp_num);
    if (error) {
        av_note_subject("%s from %s to %s", av_qp_label(qp).text, av_state_name(from),
                        av_state_name(to));
        return error;
    }
    store(qp, attr, mask);
    enter(qp, to, mask & IBV_QP_EN_SQD_ASYNC_NOTIFY && attr->en_sqd_async_notify);
    av_direct_publish(qp);
    av_qp_tally_follow(qp);
    av_explain_change(qp, from);
    return 0;
}

void av_qp_query(const struct av_qp *qp, struct ibv_qp_attr *attr, struct ibv_qp_init_attr *init)
{
    /* Programs built against early headers have no `rate_limit`. */
    memcpy(attr, &qp->attr, offsetof(struct ibv_qp_attr, rate_limit));
    attr->qp_state = attr->cur_qp_state = qp->state;
    attr->rq_psn = qp->responder.expected_psn;
    attr->sq_psn = qp->requester.next_psn & AV_PSN_MASK;
    if (qp->service == AV_SERVICE_UD)
        attr->path_mtu = av_node_mtu(qp->endpoint->node);
    attr->sq_draining = is_draining(qp);
    attr->en_sqd_async_notify = qp->reports_drain;
    *init = (struct ibv_qp_init_attr){
        .qp_context = qp->verbs.qp_context,
        .send_cq = qp->sends.cq ? &qp->sends.cq->verbs : NULL,
        .recv_cq = qp->receives.cq ? &qp->receives.cq->verbs : NULL,
        .srq = qp->srq ? &qp->srq->verbs : NULL,
        .cap = qp->attr.cap,
        .qp_type = qp->type,
        .sq_sig_all = qp->signals_all,
    };
}
