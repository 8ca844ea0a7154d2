#include "measure/rdma_api.h"

#include <errno.h>
#include <infiniband/verbs.h>
#include <poll.h>
#include <string.h>

enum {
    PORT = 1,
    ALL_RIGHTS = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ,
};

static struct {
    struct ibv_pd *pd;
    struct ibv_comp_channel *events;
    struct ibv_cq *cq;
    struct ibv_qp **qps;
    uint32_t qp_count;
    uint32_t inline_size;
    struct ibv_sge out;
    struct ibv_sge in;
    struct rdma_address peer;
    enum ibv_mtu mtu;
} device;

static void *made(void *object, const char *call)
{
    if (!object)
        fail_case("%s: %s", call, strerror(errno));
    return object;
}

static void check(int error, const char *call)
{
    if (error)
        fail_case("%s: %s", call, strerror(error > 0 ? error : errno));
}

static struct rdma_address open_device(const struct payload *payload, uint32_t max_qps)
{
    struct ibv_device **list = made(ibv_get_device_list(NULL), "ibv_get_device_list");
    if (!list[0])
        fail_case("there is no device");
    struct ibv_context *context = made(ibv_open_device(list[0]), "ibv_open_device");
    device.pd = made(ibv_alloc_pd(context), "ibv_alloc_pd");
    device.events = made(ibv_create_comp_channel(context), "ibv_create_comp_channel");
    /* No larger than needed, or touching it would count as the memory of the QPs. */
    const int cq_size = (int)LESSER(CQ_SIZE, max_qps * 2 * KIB);
    device.cq = made(ibv_create_cq(context, cq_size, NULL, device.events, 0), "ibv_create_cq");
    device.qps = resize_array(NULL, max_qps, sizeof *device.qps);
    const struct ibv_mr *region =
        made(ibv_reg_mr(device.pd, payload->out, 2 * payload->room, ALL_RIGHTS), "ibv_reg_mr");
    device.out = (struct ibv_sge){(uintptr_t)payload->out, payload->size, region->lkey};
    device.in = (struct ibv_sge){(uintptr_t)payload->in, payload->size, region->lkey};

    struct ibv_port_attr port;
    union ibv_gid gid;
    check(ibv_query_port(context, PORT, &port), "ibv_query_port");
    check(ibv_query_gid(context, PORT, 0, &gid), "ibv_query_gid");
    device.mtu = port.active_mtu;
    struct rdma_address own = {
        .lid = port.lid, .rkey = region->rkey, .out = device.out.addr, .in = device.in.addr};
    memcpy(own.gid, gid.raw, GID_SIZE);
    return own;
}

void verbs_close(void)
{
    check(ibv_close_device(device.pd->context), "ibv_close_device");
}

static uint32_t create_qp(const struct qp_shape *shape)
{
    struct ibv_qp_init_attr request = {
        .send_cq = device.cq,
        .recv_cq = device.cq,
        .cap = {shape->send_depth, shape->receive_depth, 1, 1, shape->inline_size},
        .qp_type = IBV_QPT_RC,
    };
    struct ibv_qp *qp = made(ibv_create_qp(device.pd, &request), "ibv_create_qp");
    struct ibv_qp_attr init = {
        .qp_state = IBV_QPS_INIT, .port_num = PORT, .qp_access_flags = ALL_RIGHTS};
    check(ibv_modify_qp(qp, &init,
                        IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS),
          "ibv_modify_qp to INIT");
    device.inline_size = shape->inline_size;
    device.qps[device.qp_count++] = qp;
    return qp->qp_num;
}

static void connect_qp(uint32_t qp, const struct rdma_address *peer, uint32_t peer_number)
{
    struct ibv_qp_attr path = {
        .qp_state = IBV_QPS_RTR,
        .path_mtu = device.mtu,
        .dest_qp_num = peer_number,
        .max_dest_rd_atomic = READ_DEPTH,
        .max_rd_atomic = READ_DEPTH,
        .min_rnr_timer = QP_RNR_TIMER,
        .timeout = QP_TIMEOUT,
        .retry_cnt = QP_RETRIES,
        .rnr_retry = QP_RETRIES,
        .ah_attr = {.grh.hop_limit = GRH_HOP_LIMIT,
                    .dlid = peer->lid,
                    .is_global = 1,
                    .port_num = PORT},
    };
    memcpy(path.ah_attr.grh.dgid.raw, peer->gid, GID_SIZE);
    check(ibv_modify_qp(device.qps[qp], &path,
                        IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN |
                            IBV_QP_RQ_PSN | IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER),
          "ibv_modify_qp to RTR");
    path.qp_state = IBV_QPS_RTS;
    check(ibv_modify_qp(device.qps[qp], &path,
                        IBV_QP_STATE | IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT |
                            IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC),
          "ibv_modify_qp to RTS");
    device.peer = *peer;
}

static void post_send(uint32_t qp, enum operation operation, bool is_signalled)
{
    static const enum ibv_wr_opcode opcodes[] = {IBV_WR_SEND, IBV_WR_RDMA_WRITE, IBV_WR_RDMA_READ};
    const bool reads = operation == OP_READ;
    const bool is_inline = !reads && device.out.length <= device.inline_size;
    struct ibv_send_wr request = {
        .wr_id = request_id(qp, false),
        .sg_list = reads ? &device.in : &device.out,
        .num_sge = device.out.length > 0,
        .opcode = opcodes[operation],
        .send_flags = (is_signalled ? IBV_SEND_SIGNALED : 0U) | (is_inline ? IBV_SEND_INLINE : 0U),
        .wr.rdma = {reads ? device.peer.out : device.peer.in, device.peer.rkey},
    };
    struct ibv_send_wr *refused;
    check(ibv_post_send(device.qps[qp], &request, &refused), "ibv_post_send");
}

static void post_receive(uint32_t qp)
{
    struct ibv_recv_wr request = {
        .wr_id = request_id(qp, true), .sg_list = &device.in, .num_sge = device.in.length > 0};
    struct ibv_recv_wr *refused;
    check(ibv_post_recv(device.qps[qp], &request, &refused), "ibv_post_recv");
}

static size_t poll_cq(struct completion completions[POLL_BATCH])
{
    struct ibv_wc entries[POLL_BATCH];
    const int count = ibv_poll_cq(device.cq, POLL_BATCH, entries);
    if (count < 0)
        fail_case("ibv_poll_cq failed");
    for (int i = 0; i < count; i++) {
        if (entries[i].status != IBV_WC_SUCCESS)
            fail_case("a request failed: %s", ibv_wc_status_str(entries[i].status));
        completions[i] = completion_of(entries[i].wr_id);
        if (completions[i].is_receive && entries[i].byte_len != device.in.length)
            fail_case("a message of %u bytes came as %u", device.in.length, entries[i].byte_len);
    }
    return (size_t)count;
}

const struct rdma_api verbs_api = {open_device, create_qp,    connect_qp,
                                   post_send,   post_receive, poll_cq};

static void sleep_on_events(uint64_t deadline)
{
    const uint64_t time = now();
    const struct timespec limit = as_timespec(LESSER(GREATER(deadline, time) - time, SECOND));
    if (ppoll(&(struct pollfd){.fd = device.events->fd, .events = POLLIN}, 1, &limit, NULL) <= 0)
        return;
    struct ibv_cq *cq;
    void *context;
    check(ibv_get_cq_event(device.events, &cq, &context), "ibv_get_cq_event");
    ibv_ack_cq_events(cq, 1);
}

size_t verbs_await(struct completion completions[POLL_BATCH], uint64_t deadline)
{
    size_t count = poll_cq(completions);
    while (count == 0 && now() < deadline) {
        check(ibv_req_notify_cq(device.cq, 0), "ibv_req_notify_cq");
        count = poll_cq(completions);
        if (count == 0) {
            sleep_on_events(deadline);
            count = poll_cq(completions);
        }
    }
    return count;
}

uint64_t verbs_time_registration(void *memory, size_t size)
{
    const uint64_t start = now();
    struct ibv_mr *region = made(ibv_reg_mr(device.pd, memory, size, ALL_RIGHTS), "ibv_reg_mr");
    const uint64_t elapsed = now() - start;
    check(ibv_dereg_mr(region), "ibv_dereg_mr");
    return elapsed;
}
