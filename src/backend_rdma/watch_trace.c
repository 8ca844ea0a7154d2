/* What --trace records of real devices. */
#include "backend_rdma/batch.h"

#include <errno.h>
#include <stdlib.h>

static struct av_real_srqs *srqs_of(const struct ibv_context *context)
{
    struct av_real_context *record = av_record_find(&av_real_contexts, context);
    return &record->srqs;
}

static void declare_srqs(struct av_real_srqs *srqs, const struct av_port_name *port)
{
    av_trace_lock();
    for (size_t i = 0; i < srqs->count; i++)
        av_trace_declare_srq(srqs->waiting[i], port);
    free(srqs->waiting);
    *srqs = (struct av_real_srqs){.port = *port, .has_port = true};
    av_trace_unlock();
}

static void note_srq(struct av_real_srqs *srqs, uint32_t number)
{
    av_trace_lock();
    if (srqs->has_port) {
        av_trace_declare_srq(number, &srqs->port);
    } else {
        uint32_t *longer = reallocarray(srqs->waiting, srqs->count + 1, sizeof *longer);
        if (longer) {
            srqs->waiting = longer;
            longer[srqs->count++] = number;
        }
    }
    av_trace_unlock();
}

struct ibv_srq *av_real_create_srq_ex(struct ibv_context *context,
                                      struct ibv_srq_init_attr_ex *attr)
{
    struct ibv_srq *srq = av_real_context_of(context)->next.create_srq_ex(context, attr);
    const int saved_errno = errno;
    uint32_t number;
    if (srq && av_trace_takes_verbs() && (attr->comp_mask & IBV_SRQ_INIT_ATTR_TYPE) &&
        attr->srq_type == IBV_SRQT_XRC && ibv_get_srq_num(srq, &number) == 0)
        note_srq(srqs_of(context), number);
    errno = saved_errno;
    return srq;
}

void av_real_trace_change(struct av_real_qp *record, const struct ibv_qp *qp,
                          const struct av_port_name *port, const struct av_port_name *peer,
                          uint32_t peer_number)
{
    if (record->is_datagram) {
        av_trace_open_for_datagrams(&record->traced, qp->qp_num, port);
    } else if (peer) {
        av_trace_connect(&record->traced, qp->qp_type, qp->qp_num, port, peer, peer_number);
        if (qp->qp_type == IBV_QPT_XRC_RECV)
            declare_srqs(srqs_of(qp->context), port);
    }
}

void av_real_trace_request(struct av_real_qp *qp, const struct av_real_request *request)
{
    static const enum av_trace_operation operations[AV_REQUEST_KINDS] = {
        [AV_REQUEST_SEEN] = AV_TRACE_DELIVERS,
        [AV_REQUEST_UNSEEN] = AV_TRACE_WRITES,
        [AV_REQUEST_READ] = AV_TRACE_READS};
    if (request->kind == AV_REQUEST_LOCAL)
        return;
    struct av_traced_request traced = {
        .operation = request->is_atomic ? AV_TRACE_READS : operations[request->kind],
        .is_signalled = request->is_signalled || qp->signals_all,
        .bytes = request->is_atomic ? AV_ATOMIC_BYTES : request->bytes,
        .aim_number = request->number,
    };
    if (qp->is_datagram) {
        const struct av_real_ah *handle = av_record_find(&av_real_ahs, request->ah);
        if (!handle)
            return;
        av_trace_learn_gid(&qp->traced, &handle->source);
        traced.aim_port = handle->peer;
        if (qp->traced.port.lid == 0) /* RoCE ignores it */
            traced.aim_port.lid = 0;
    }
    av_trace_request(&qp->traced, &traced);
}

void av_real_trace_polled(const struct av_real_context *context, const struct ibv_wc *wcs,
                          int count)
{
    for (int i = 0; i < count; i++) {
        struct av_real_qp *qp =
            av_index_find(&av_real_qps_by_number, av_real_number_key(context, wcs[i].qp_num));
        av_trace_polled_on(qp ? &qp->traced : NULL, &wcs[i], i > 0);
    }
}
