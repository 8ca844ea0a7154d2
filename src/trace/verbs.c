#include "trace/verbs.h"

#include "core/work_queue.h"
#include "monitor/waiter.h"

#include <endian.h>
#include <stdlib.h>

enum {
    NUMBER_MASK = 0xffffff,
    PAGE_MARKS = 1024,
    /* A mark's low bits. */
    IS_SET = 1,
    IS_DATAGRAM = 2,
    HAS_LID = 4,
    FLAG_BITS = 3,
};

/* For each QP number, the mark of its latest declaration. A completion may outlive its QP. */
static uint32_t *pages[(NUMBER_MASK + 1) / PAGE_MARKS];
static bool has_pages;

static uint32_t declared_mark(uint32_t number)
{
    const uint32_t *page = pages[(number & NUMBER_MASK) / PAGE_MARKS];
    return page ? page[number % PAGE_MARKS] : 0;
}

static bool keep_mark(uint32_t number, uint32_t mark)
{
    uint32_t **page = &pages[(number & NUMBER_MASK) / PAGE_MARKS];
    const int saved_errno = errno;
    has_pages = true;
    if (!*page)
        *page = calloc(PAGE_MARKS, sizeof **page);
    errno = saved_errno;
    if (*page)
        (*page)[number % PAGE_MARKS] = mark;
    return *page != NULL;
}

void av_trace_forget_qps(void)
{
    for (size_t i = 0; has_pages && i < sizeof pages / sizeof pages[0]; i++)
        if (pages[i])
            memset(pages[i], 0, PAGE_MARKS * sizeof *pages[i]);
}

static struct av_trace_port port_of(const struct av_port_name *name)
{
    uint64_t halves[2];
    memcpy(halves, name->gid.bytes, sizeof halves);
    return (struct av_trace_port){be64toh(halves[0]), be64toh(halves[1]), name->lid};
}

static struct av_trace_event declaration_of(const struct av_traced_qp *qp)
{
    return (struct av_trace_event){.kind = AV_TRACE_QP,
                                   .qp = {qp->number, port_of(&qp->peer_port), qp->peer_number,
                                          qp->service, port_of(&qp->port)}};
}

static void set_mark(struct av_traced_qp *qp)
{
    const struct av_trace_event event = declaration_of(qp);
    uint64_t digest = 0;
    for (size_t i = 0; i < AV_TRACE_MOST_FIELDS; i++)
        digest = (digest ^ digest >> 32 ^ event.fields[i]) * UINT64_C(0x9e3779b97f4a7c15);
    qp->mark = (uint32_t)(digest >> 32) << FLAG_BITS | IS_SET |
               (qp->service == AV_TRACE_DATAGRAM ? IS_DATAGRAM : 0) | (qp->port.lid ? HAS_LID : 0);
}

AV_ASIDE static bool declare(struct av_traced_qp *qp)
{
    if (!keep_mark(qp->number, qp->mark))
        return false;
    struct av_trace_event event = declaration_of(qp);
    qp->has_aim = false;
    av_trace_write_timeless(&event);
    return true;
}

/* Again, if a QP of another device has had the number meanwhile. */
static bool make_known(struct av_traced_qp *qp)
{
    return qp->mark != 0 && (declared_mark(qp->number) == qp->mark || declare(qp));
}

static enum av_trace_service service_of(enum ibv_qp_type type)
{
    if (type == IBV_QPT_XRC_SEND)
        return AV_TRACE_XRC_SENDER;
    return type == IBV_QPT_XRC_RECV ? AV_TRACE_XRC_RECEIVER : AV_TRACE_CONNECTED;
}

void av_trace_connect(struct av_traced_qp *qp, enum ibv_qp_type type, uint32_t number,
                      const struct av_port_name *port, const struct av_port_name *peer_port,
                      uint32_t peer_number)
{
    av_trace_begin_verbs();
    av_trace_lock();
    *qp = (struct av_traced_qp){.number = number,
                                .peer_number = peer_number,
                                .port = *port,
                                .peer_port = *peer_port,
                                .service = (uint8_t)service_of(type)};
    set_mark(qp);
    /* Each of a process's SRQs meets an XRC receiver by itself. */
    (void)(type == IBV_QPT_XRC_RECV ? make_known(qp) : declare(qp));
    av_trace_unlock();
}

void av_trace_open_for_datagrams(struct av_traced_qp *qp, uint32_t number,
                                 const struct av_port_name *port)
{
    av_trace_lock();
    *qp = (struct av_traced_qp){.number = number, .port = *port, .service = AV_TRACE_DATAGRAM};
    set_mark(qp);
    av_trace_unlock();
}

void av_trace_learn_gid(struct av_traced_qp *qp, const struct av_address *gid)
{
    const struct av_address none = {{0}};
    if (qp->mark != 0 && av_address_equal(&qp->port.gid, &none) && !av_address_equal(gid, &none)) {
        qp->port.gid = *gid;
        set_mark(qp);
    }
}

void av_trace_declare_srq(uint32_t number, const struct av_port_name *port)
{
    av_trace_write_timeless(&(struct av_trace_event){
        .kind = AV_TRACE_QP,
        .qp = {.number = number, .service = AV_TRACE_XRC_SRQ, .port = port_of(port)}});
}

void av_trace_expect_arrival(struct av_traced_qp *qp)
{
    av_trace_begin_verbs();
    av_trace_lock();
    (void)make_known(qp);
    av_trace_unlock();
}

av_time av_trace_now(void)
{
    return av_fine_clock(&av_own_waiter.clock);
}

AV_HOT void av_trace_lock_for_posts(av_time began)
{
    av_waiter_trace(&av_own_waiter, began);
    av_trace_lock();
}

AV_ASIDE static void aim(struct av_traced_qp *qp, const struct av_traced_request *request)
{
    const struct av_port_name *port =
        qp->service == AV_TRACE_DATAGRAM ? &request->aim_port : &qp->peer_port;
    const uint32_t number = request->aim_number & NUMBER_MASK;
    if (qp->has_aim && qp->aim_number == number && qp->aim_port.lid == port->lid &&
        av_address_equal(&qp->aim_port.gid, &port->gid))
        return;
    qp->has_aim = true;
    qp->aim_number = number;
    qp->aim_port = *port;
    av_trace_write_timeless(&(struct av_trace_event){
        .kind = AV_TRACE_AIM,
        .qp = {.number = qp->number, .peer_port = port_of(port), .peer_number = number}});
}

AV_HOT void av_trace_request(struct av_traced_qp *qp, const struct av_traced_request *request)
{
    if (!make_known(qp))
        return;
    if (qp->service != AV_TRACE_CONNECTED)
        aim(qp, request);
    struct av_trace_event event; /* not zeroed: only its own fields are read */
    event.kind = AV_TRACE_REQUEST;
    event.request.qp = qp->number;
    event.request.operation = request->operation;
    event.request.bytes = request->bytes;
    event.request.is_awaited = request->is_signalled && qp->service != AV_TRACE_DATAGRAM;
    av_trace_write(&event);
}

static bool ends_request(enum ibv_wc_opcode opcode)
{
    return (unsigned)opcode <= IBV_WC_FETCH_ADD || (int)opcode == AV_WC_ATOMIC_WRITE;
}

static void write_polled(const struct ibv_wc *wc, uint32_t mark)
{
    if (wc->status != IBV_WC_SUCCESS)
        return;
    const bool is_datagram = mark & IS_DATAGRAM;
    struct av_trace_event event;
    if (wc->opcode == IBV_WC_RECV || wc->opcode == IBV_WC_RECV_RDMA_WITH_IMM) {
        const uint32_t header = is_datagram ? sizeof(struct ibv_grh) : 0;
        event.kind = AV_TRACE_ARRIVAL;
        event.arrival.qp = wc->qp_num;
        event.arrival.bytes = wc->byte_len > header ? wc->byte_len - header : 0;
        event.arrival.source_qp = is_datagram ? wc->src_qp : 0;
        event.arrival.source_lid = is_datagram && (mark & HAS_LID) ? wc->slid : 0;
    } else if (!is_datagram && ends_request(wc->opcode)) {
        event.kind = AV_TRACE_COMPLETION;
        event.completion.qp = wc->qp_num;
    } else {
        return;
    }
    av_trace_write(&event);
}

AV_HOT AV_ASIDE void av_trace_polled(const struct ibv_wc *wcs, size_t count, bool has_waited)
{
    if (!has_waited)
        av_waiter_trace(&av_own_waiter, av_trace_now());
    av_trace_lock();
    for (size_t i = 0; i < count; i++) {
        const uint32_t mark = declared_mark(wcs[i].qp_num);
        if (mark != 0)
            write_polled(&wcs[i], mark);
    }
    av_trace_unlock();
}

AV_HOT void av_trace_polled_on(struct av_traced_qp *qp, const struct ibv_wc *wc, bool is_timed)
{
    if (!is_timed)
        av_waiter_trace(&av_own_waiter, av_trace_now());
    av_trace_lock();
    if (qp && wc->status == IBV_WC_SUCCESS && qp->number == wc->qp_num && make_known(qp))
        write_polled(wc, qp->mark);
    av_trace_unlock();
}
