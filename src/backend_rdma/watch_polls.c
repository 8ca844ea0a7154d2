/* Counting receives and errors as they are polled, and timing the polls that find nothing. */
#include "backend_rdma/libraries.h"
#include "backend_rdma/watch.h"
#include "backend_rdma/watched.h"
#include "monitor/waiter.h"

struct extended_cq {
    struct av_record record;
    const struct av_real_context *context;
    uint64_t fields; /* those that were asked for; the others can't be read */
    __typeof__(ibv_start_poll) *start_poll;
    __typeof__(ibv_next_poll) *next_poll;
};

struct av_pool av_real_extended_cqs = AV_POOL(av_real_extended_cqs, struct extended_cq, NULL);

/* The opcode of a failed completion is undefined, and a UC or UD QP may outlive a failure. */
AV_ASIDE static void count_failure(struct av_real_qp *qp, enum ibv_wc_status status)
{
    av_tally_error(&qp->tally, status);
    if ((qp->is_reliable || status == IBV_WC_WR_FLUSH_ERR) && qp->state != IBV_QPS_RESET)
        av_real_qp_set_state(qp, IBV_QPS_ERR);
}

AV_ASIDE static void count_datagram(struct av_real_qp *qp, const struct ibv_wc *wc)
{
    const uint32_t header = sizeof(struct ibv_grh);
    struct av_flow *flow =
        wc->src_qp ? av_real_qp_flow_to(qp, (struct av_port_name){.lid = wc->slid}, wc->src_qp)
                   : qp->tally.flow;
    av_flow_add_message(&flow->counts.received, wc->byte_len > header ? wc->byte_len - header : 0);
}

static inline bool is_counted(const struct ibv_wc *wc)
{
    return wc->status != IBV_WC_SUCCESS || wc->opcode == IBV_WC_RECV ||
           wc->opcode == IBV_WC_RECV_RDMA_WITH_IMM;
}

/* Another thread may be destroying the QP. */
static inline void count(const struct av_real_context *context, const struct ibv_wc *wc)
{
    const uint64_t key = av_real_number_key(context, wc->qp_num);
    struct av_real_qp *qp = av_index_find(&av_real_qps_by_number, key);
    if (!qp)
        return;
    av_lock(&qp->lock);
    if (qp->number_key == key && qp->tally.flow) {
        if (wc->status != IBV_WC_SUCCESS)
            count_failure(qp, wc->status);
        else if (qp->is_datagram)
            count_datagram(qp, wc);
        else
            av_flow_add_message(&qp->tally.flow->counts.received, wc->byte_len);
        if (!qp->has_carried && wc->status == IBV_WC_SUCCESS)
            av_real_qp_note_first_message(qp);
    }
    av_unlock(&qp->lock);
}

/* Returns the thread's waiter if it is in a wait. Otherwise the clock is read only once the poll
 * has turned out to be in vain. */
static inline struct av_waiter *begin_poll(void)
{
    struct av_waiter *waiter = av_poller();
    if (!waiter || waiter->vain_polls == 0)
        return NULL;
    av_waiter_begin_poll(waiter);
    return waiter;
}

/* It may sleep, but only after a poll in vain, when the provider holds no lock. */
AV_ASIDE static void time_poll(struct av_waiter *waiter, bool is_vain)
{
    if (!waiter) {
        waiter = av_poller();
        if (!waiter)
            return;
        av_waiter_begin_poll(waiter);
    }
    waiter->dozer.is_blind = true;
    av_waiter_end_poll(waiter, !is_vain);
}

static inline void end_poll(struct av_waiter *waiter, bool is_vain)
{
    if (waiter || is_vain)
        time_poll(waiter, is_vain);
}

int av_real_poll_cq(struct ibv_cq *cq, int room, struct ibv_wc *wcs)
{
    const struct av_real_context *context = av_real_context_of(cq->context);
    struct av_waiter *waiter = begin_poll();
    const int taken = context->next.context.ops.poll_cq(cq, room, wcs);
    end_poll(waiter, taken == 0);
    for (int i = 0; i < taken && av_own_sheet; i++)
        if (is_counted(&wcs[i]))
            count(context, &wcs[i]);
    if (av_trace_takes_verbs())
        av_real_trace_polled(context, wcs, taken);
    return taken;
}

int av_real_req_notify_cq(struct ibv_cq *cq, int solicited_only)
{
    const int error =
        av_real_context_of(cq->context)->next.context.ops.req_notify_cq(cq, solicited_only);
    if (!error)
        (void)av_waiter_note_arming();
    return error;
}

static void count_current(const struct extended_cq *record, struct ibv_cq_ex *cq)
{
    if (!av_own_sheet || !(record->fields & IBV_WC_EX_WITH_QP_NUM))
        return;
    struct ibv_wc wc = {.status = cq->status};
    if (wc.status == IBV_WC_SUCCESS) {
        wc.opcode = ibv_wc_read_opcode(cq);
        if (!is_counted(&wc) && !av_trace_takes_verbs())
            return;
    }
    if (wc.status == IBV_WC_SUCCESS && is_counted(&wc)) {
        if (record->fields & IBV_WC_EX_WITH_BYTE_LEN)
            wc.byte_len = ibv_wc_read_byte_len(cq);
        if (record->fields & IBV_WC_EX_WITH_SRC_QP)
            wc.src_qp = ibv_wc_read_src_qp(cq);
        if (record->fields & IBV_WC_EX_WITH_SLID)
            wc.slid = (uint16_t)ibv_wc_read_slid(cq);
    }
    wc.qp_num = ibv_wc_read_qp_num(cq);
    if (is_counted(&wc))
        count(record->context, &wc);
    if (av_trace_takes_verbs())
        av_real_trace_polled(record->context, &wc, 1);
}

static int start_poll(struct ibv_cq_ex *cq, struct ibv_poll_cq_attr *attr)
{
    const struct extended_cq *record = av_record_find(&av_real_extended_cqs, cq);
    struct av_waiter *waiter = begin_poll();
    const int error = record->start_poll(cq, attr);
    end_poll(waiter, error == ENOENT);
    if (!error)
        count_current(record, cq);
    return error;
}

/* The provider holds its lock, and to find the end of what has come is no wait. */
static int next_poll(struct ibv_cq_ex *cq)
{
    const struct extended_cq *record = av_record_find(&av_real_extended_cqs, cq);
    const int error = record->next_poll(cq);
    if (!error)
        count_current(record, cq);
    return error;
}

/* A trace needs fields that the program may not. */
static struct ibv_cq_ex *create_with_fields(const struct av_real_context *owner,
                                            struct ibv_context *context,
                                            struct ibv_cq_init_attr_ex *attr, uint64_t *fields)
{
    const uint64_t asked = attr->wc_flags;
    struct ibv_cq_ex *cq = NULL;
    if (av_trace_takes_verbs()) {
        *fields = attr->wc_flags |= IBV_WC_EX_WITH_QP_NUM | IBV_WC_EX_WITH_BYTE_LEN |
                                    IBV_WC_EX_WITH_SRC_QP | IBV_WC_EX_WITH_SLID;
        cq = owner->next.create_cq_ex(context, attr);
        attr->wc_flags = asked;
    }
    if (cq)
        return cq;
    *fields = asked;
    return owner->next.create_cq_ex(context, attr);
}

struct ibv_cq_ex *av_real_create_cq_ex(struct ibv_context *context,
                                       struct ibv_cq_init_attr_ex *attr)
{
    const struct av_real_context *owner = av_real_context_of(context);
    uint64_t fields;
    struct ibv_cq_ex *cq = create_with_fields(owner, context, attr, &fields);
    if (!cq || !cq->start_poll || !cq->next_poll)
        return cq;
    const int saved_errno = errno;
    struct extended_cq *record = av_record_add(&av_real_extended_cqs, cq, &owner->record);
    if (record) {
        record->context = owner;
        record->fields = fields;
        record->start_poll = cq->start_poll;
        record->next_poll = cq->next_poll;
        cq->start_poll = start_poll;
        cq->next_poll = next_poll;
    }
    errno = saved_errno;
    return cq;
}

int av_real_destroy_cq(struct ibv_cq *cq)
{
    struct av_record *record = av_record_claim(&av_real_extended_cqs, cq);
    const int error = AV_SYSTEM(ibv_destroy_cq, cq);
    av_record_settle(&av_real_extended_cqs, record, !error);
    return error;
}
