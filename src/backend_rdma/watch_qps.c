/* A real QP's life, its state and its peer. */
#include "backend_rdma/libraries.h"
#include "backend_rdma/watch.h"
#include "backend_rdma/watched.h"
#include "core/numbers.h"
#include "monitor/monitor.h"

#include <errno.h>
#include <stdlib.h>

static void finish(struct av_record *record)
{
    struct av_real_qp *qp = AV_CONTAINER(record, struct av_real_qp, record);
    av_lock(&av_index_lock);
    av_index_remove(&av_real_qps_by_number, qp->number_key, qp);
    struct av_real_builder *builder = qp->builder;
    qp->builder = NULL;
    av_unlock(&av_index_lock);
    free(builder);

    av_lock(&qp->lock);
    const bool was_measured = qp->is_measured;
    qp->is_measured = false;
    qp->number_key = 0;
    av_tally_close(&qp->tally);
    av_unlock(&qp->lock);
    if (was_measured)
        av_monitor_remove_qp();
}

struct av_pool av_real_qps = AV_POOL(av_real_qps, struct av_real_qp, finish);
struct av_index av_real_qps_by_number;

static void forget_all(struct av_list *records)
{
    AV_LIST_EACH (node, records) {
        struct av_real_qp *qp = AV_CONTAINER(node, struct av_real_qp, record.in_pool);
        /* Another thread may have been halfway through a change. */
        if (av_lock_is_held(&qp->lock))
            qp->tally = (struct av_tally){0};
        av_lock_reset(&qp->lock);
        av_lock_reset(&qp->posting);
        av_tally_close(&qp->tally);
        qp->is_measured = false;
    }
}

void av_real_qps_forget(void)
{
    forget_all(&av_real_qps.used);
    forget_all(&av_real_qps.spare);
}

/* Returns its record, or NULL. */
static struct av_real_qp *note_qp(const struct av_real_context *owner, const struct ibv_qp *qp,
                                  enum ibv_qp_type type, const struct ibv_qp_cap *cap,
                                  bool signals_all)
{
    av_monitor_start(); /* the child of a fork may use a context that it inherited */
    if (av_record_exists(&av_real_qps, qp))
        return av_record_find(&av_real_qps, qp);
    struct av_real_qp *record = av_record_add(&av_real_qps, qp, &owner->record);
    if (!record)
        return NULL;
    const uint64_t key = av_real_number_key(owner, qp->qp_num);
    record->post_send = owner->next.context.ops.post_send;
    record->most_sges = AV_MAX(cap->max_send_sge, 1U);
    record->signals_all = signals_all;
    av_monitor_add_qp();
    if (av_trace_takes_verbs()) {
        av_trace_lock();
        record->traced = (struct av_traced_qp){0};
        av_trace_unlock();
    }

    av_lock(&record->lock);
    record->number_key = key;
    record->is_datagram = type == IBV_QPT_UD;
    record->is_reliable = type == IBV_QPT_RC || type == IBV_QPT_XRC_SEND;
    record->is_measured = true;
    record->has_carried = record->has_had_peer = false;
    record->port = (struct av_port_name){0};
    record->state = IBV_QPS_RESET;
    av_tally_open(&record->tally, &(struct av_flow_label){.type = (uint8_t)type,
                                                          .state = IBV_QPS_RESET,
                                                          .is_native = true,
                                                          .qp_number = qp->qp_num});
    av_unlock(&record->lock);

    av_lock(&av_index_lock);
    (void)av_index_put(&av_real_qps_by_number, key, record);
    av_unlock(&av_index_lock);
    return record;
}

struct ibv_qp *av_real_create_qp(struct ibv_pd *pd, struct ibv_qp_init_attr *attr)
{
    const struct av_real_context *owner = av_real_context_of(pd->context);
    struct ibv_qp *qp = AV_SYSTEM(ibv_create_qp, pd, attr);
    const int saved_errno = errno;
    if (qp && owner)
        (void)note_qp(owner, qp, attr->qp_type, &attr->cap, attr->sq_sig_all);
    errno = saved_errno;
    return qp;
}

struct ibv_qp *av_real_create_qp_ex(struct ibv_context *context, struct ibv_qp_init_attr_ex *attr)
{
    const struct av_real_context *owner = av_real_context_of(context);
    struct ibv_qp *qp = owner->next.create_qp_ex(context, attr);
    if (!qp)
        return NULL;
    const int saved_errno = errno;
    struct av_real_qp *record = note_qp(owner, qp, attr->qp_type, &attr->cap, attr->sq_sig_all);
    struct ibv_qp_ex *extended =
        attr->comp_mask & IBV_QP_INIT_ATTR_SEND_OPS_FLAGS ? AV_SYSTEM(ibv_qp_to_qp_ex, qp) : NULL;
    if (record && extended && !record->builder)
        av_real_builder_attach(record, extended, attr);
    errno = saved_errno;
    return qp;
}

int av_real_destroy_qp(struct ibv_qp *qp)
{
    struct av_record *record = av_record_claim(&av_real_qps, qp);
    const int error = AV_SYSTEM(ibv_destroy_qp, qp);
    av_record_settle(&av_real_qps, record, !error);
    return error;
}

void av_real_qp_set_state(struct av_real_qp *qp, enum ibv_qp_state state)
{
    qp->state = state;
    av_tally_set_state(&qp->tally, state);
}

/* On iWARP the kernel connects a QP, and a UD QP that only receives has no address handle. */
void av_real_qp_note_first_message(struct av_real_qp *qp)
{
    qp->has_carried = true;
    av_monitor_note_connection();
}

/* RoCE ignores the LID in an address, and leaves that of a completion undefined. */
static struct av_port_name as_seen_by(const struct av_real_qp *qp, struct av_port_name peer)
{
    if (qp->port.lid == 0)
        peer.lid = 0;
    return peer;
}

struct av_flow *av_real_qp_flow_to(struct av_real_qp *qp, struct av_port_name peer,
                                   uint32_t qp_number)
{
    peer = as_seen_by(qp, peer);
    return av_tally_flow_to(&qp->tally, &peer, qp_number);
}

static void follow_change(struct av_real_qp *record, const struct ibv_qp *qp,
                          const struct ibv_qp_attr *attr, int mask)
{
    struct ibv_context *context = qp->context;
    const struct ibv_ah_attr *address = &attr->ah_attr;
    const bool has_peer = (mask & IBV_QP_AV) && (mask & IBV_QP_DEST_QPN);
    const bool has_gid = has_peer && address->is_global;
    struct av_port_name port = {0};
    if (mask & IBV_QP_PORT)
        port = av_real_port_name(context, attr->port_num);
    if (has_gid)
        port.gid = av_real_gid(context, address->port_num, address->grh.sgid_index);

    av_lock(&record->lock);
    if (mask & IBV_QP_PORT)
        record->port = port;
    else if (has_gid)
        record->port.gid = port.gid;
    port = record->port;
    struct av_port_name peer = {0};
    /* In this order, the flow to an earlier peer keeps its own names. */
    if (has_peer) {
        peer = as_seen_by(record, av_real_destination(address));
        av_tally_connect(&record->tally, &peer, attr->dest_qp_num);
        record->has_had_peer = true;
    }
    if (has_peer || ((mask & IBV_QP_PORT) && !record->has_had_peer))
        av_tally_set_port(&record->tally, &record->port);
    if (mask & IBV_QP_STATE)
        av_real_qp_set_state(record, attr->qp_state);
    av_unlock(&record->lock);
    if (has_peer)
        av_monitor_note_connection();
    if (av_trace_takes_verbs() && (has_peer || (mask & IBV_QP_PORT)))
        av_real_trace_change(record, qp, &port, has_peer ? &peer : NULL,
                             has_peer ? attr->dest_qp_num : 0);
}

int av_real_modify_qp(struct ibv_qp *qp, struct ibv_qp_attr *attr, int mask)
{
    struct av_real_qp *record = av_record_find(&av_real_qps, qp);
    const int error = record && record->builder
                          ? av_real_builder_modify(record->builder, attr, mask)
                          : AV_SYSTEM(ibv_modify_qp, qp, attr, mask);
    const int saved_errno = errno;
    if (!error && record && av_own_sheet)
        follow_change(record, qp, attr, mask);
    errno = saved_errno;
    return error;
}

int av_real_query_qp(struct ibv_qp *qp, struct ibv_qp_attr *attr, int mask,
                     struct ibv_qp_init_attr *init_attr)
{
    const int error = AV_SYSTEM(ibv_query_qp, qp, attr, mask, init_attr);
    struct av_real_qp *record = av_record_find(&av_real_qps, qp);
    if (!error && record && (mask & IBV_QP_STATE)) {
        const int saved_errno = errno;
        av_lock(&record->lock);
        av_real_qp_set_state(record, attr->qp_state);
        av_unlock(&record->lock);
        errno = saved_errno;
    }
    return error;
}
