#include "measure/rdma_api.h"

#include <evapi.h>
#include <string.h>
#include <vapi.h>
#include <vapi_common.h>

#define CALL(function, ...) check(function(__VA_ARGS__), #function)

enum {
    PORT = 1,
    /* VAPI gives room for inline bytes by the scatter entry. */
    SCATTER_ENTRIES = 4,
};

static struct {
    VAPI_hca_hndl_t hca;
    VAPI_pd_hndl_t pd;
    VAPI_cq_hndl_t cq;
    VAPI_qp_hndl_t *qps;
    uint32_t qp_count;
    uint32_t inline_size;
    VAPI_sg_lst_entry_t out;
    VAPI_sg_lst_entry_t in;
    struct rdma_address peer;
} adapter;

static void check(VAPI_ret_t result, const char *call)
{
    if (result != VAPI_OK)
        fail_case("%s: %s", call, VAPI_strerror_sym(result));
}

static struct rdma_address open_adapter(const struct payload *payload, uint32_t max_qps)
{
    VAPI_hca_id_t name = "InfiniHost0";
    VAPI_cqe_num_t cq_size;
    CALL(EVAPI_get_hca_hndl, name, &adapter.hca);
    CALL(VAPI_alloc_pd, adapter.hca, &adapter.pd);
    CALL(VAPI_create_cq, adapter.hca, LESSER(CQ_SIZE, max_qps * 2 * KIB), &adapter.cq, &cq_size);
    adapter.qps = resize_array(NULL, max_qps, sizeof *adapter.qps);

    VAPI_mr_t wanted = {
        .type = VAPI_MR,
        .start = (uintptr_t)payload->out,
        .size = 2 * payload->room,
        .pd_hndl = adapter.pd,
        .acl = VAPI_EN_LOCAL_WRITE | VAPI_EN_REMOTE_WRITE | VAPI_EN_REMOTE_READ,
    };
    VAPI_mr_t region;
    VAPI_mr_hndl_t handle;
    CALL(VAPI_register_mr, adapter.hca, &wanted, &handle, &region);
    adapter.out = (VAPI_sg_lst_entry_t){(uintptr_t)payload->out, payload->size, region.l_key};
    adapter.in = (VAPI_sg_lst_entry_t){(uintptr_t)payload->in, payload->size, region.l_key};

    VAPI_hca_port_t port;
    IB_gid_t gids[16];
    u_int16_t gid_count;
    CALL(VAPI_query_hca_port_prop, adapter.hca, PORT, &port);
    CALL(VAPI_query_hca_gid_tbl, adapter.hca, PORT, COUNT(gids), &gid_count, gids);
    struct rdma_address own = {
        .lid = port.lid, .rkey = region.r_key, .out = adapter.out.addr, .in = adapter.in.addr};
    memcpy(own.gid, gids[0], GID_SIZE);
    return own;
}

static void move_qp(VAPI_qp_hndl_t qp, VAPI_qp_attr_t *attributes, VAPI_qp_state_t state,
                    VAPI_qp_attr_mask_t mask)
{
    VAPI_qp_cap_t granted;
    attributes->qp_state = state;
    mask |= QP_ATTR_QP_STATE;
    CALL(VAPI_modify_qp, adapter.hca, qp, attributes, &mask, &granted);
}

static uint32_t create_qp(const struct qp_shape *shape)
{
    VAPI_qp_init_attr_t request = {
        .sq_cq_hndl = adapter.cq,
        .rq_cq_hndl = adapter.cq,
        .cap = {.max_oust_wr_sq = shape->send_depth,
                .max_oust_wr_rq = shape->receive_depth,
                .max_sg_size_sq = SCATTER_ENTRIES,
                .max_sg_size_rq = 1},
        .sq_sig_type = VAPI_SIGNAL_REQ_WR,
        .rq_sig_type = VAPI_SIGNAL_ALL_WR,
        .pd_hndl = adapter.pd,
        .ts_type = VAPI_TS_RC,
    };
    VAPI_qp_hndl_t *qp = &adapter.qps[adapter.qp_count++];
    VAPI_qp_prop_t granted;
    CALL(VAPI_create_qp, adapter.hca, &request, qp, &granted);
    adapter.inline_size = LESSER(shape->inline_size, granted.cap.max_inline_data_sq);
    VAPI_qp_attr_t init = {.port = PORT,
                           .remote_atomic_flags = VAPI_EN_REM_WRITE | VAPI_EN_REM_READ};
    move_qp(*qp, &init, VAPI_INIT, QP_ATTR_PKEY_IX | QP_ATTR_PORT | QP_ATTR_REMOTE_ATOMIC_FLAGS);
    return granted.qp_num;
}

static void connect_qp(uint32_t qp, const struct rdma_address *peer, uint32_t peer_number)
{
    VAPI_qp_attr_t path = {
        .av = {.dlid = peer->lid, .grh_flag = TRUE, .hop_limit = GRH_HOP_LIMIT, .port = PORT},
        .path_mtu = MTU4096,
        .dest_qp_num = peer_number,
        .qp_ous_rd_atom = READ_DEPTH,
        .ous_dst_rd_atom = READ_DEPTH,
        .min_rnr_timer = QP_RNR_TIMER,
        .timeout = QP_TIMEOUT,
        .retry_count = QP_RETRIES,
        .rnr_retry = QP_RETRIES,
    };
    memcpy(path.av.dgid, peer->gid, GID_SIZE);
    move_qp(adapter.qps[qp], &path, VAPI_RTR,
            QP_ATTR_AV | QP_ATTR_PATH_MTU | QP_ATTR_DEST_QP_NUM | QP_ATTR_RQ_PSN |
                QP_ATTR_QP_OUS_RD_ATOM | QP_ATTR_MIN_RNR_TIMER);
    move_qp(adapter.qps[qp], &path, VAPI_RTS,
            QP_ATTR_SQ_PSN | QP_ATTR_TIMEOUT | QP_ATTR_RETRY_COUNT | QP_ATTR_RNR_RETRY |
                QP_ATTR_OUS_DST_RD_ATOM);
    adapter.peer = *peer;
}

static void post_send(uint32_t qp, enum operation operation, bool is_signalled)
{
    static const VAPI_wr_opcode_t opcodes[] = {VAPI_SEND, VAPI_RDMA_WRITE, VAPI_RDMA_READ};
    const bool reads = operation == OP_READ;
    VAPI_sr_desc_t request = {
        .id = request_id(qp, false),
        .opcode = opcodes[operation],
        .comp_type = is_signalled ? VAPI_SIGNALED : VAPI_UNSIGNALED,
        .sg_lst_p = reads ? &adapter.in : &adapter.out,
        .sg_lst_len = adapter.out.len > 0,
        .remote_addr = reads ? adapter.peer.out : adapter.peer.in,
        .r_key = adapter.peer.rkey,
    };
    if (!reads && adapter.out.len <= adapter.inline_size)
        CALL(EVAPI_post_inline_sr, adapter.hca, adapter.qps[qp], &request);
    else
        CALL(VAPI_post_sr, adapter.hca, adapter.qps[qp], &request);
}

static void post_receive(uint32_t qp)
{
    VAPI_rr_desc_t request = {
        .id = request_id(qp, true),
        .opcode = VAPI_RECEIVE,
        .comp_type = VAPI_SIGNALED,
        .sg_lst_p = &adapter.in,
        .sg_lst_len = adapter.in.len > 0,
    };
    CALL(VAPI_post_rr, adapter.hca, adapter.qps[qp], &request);
}

static size_t poll_cq(struct completion completions[POLL_BATCH])
{
    VAPI_wc_desc_t entry;
    const VAPI_ret_t result = VAPI_poll_cq(adapter.hca, adapter.cq, &entry);
    if (result == VAPI_CQ_EMPTY)
        return 0;
    check(result, "VAPI_poll_cq");
    if (entry.status != VAPI_SUCCESS)
        fail_case("a request failed: %s", VAPI_wc_status_sym(entry.status));
    completions[0] = completion_of(entry.id);
    if (completions[0].is_receive && entry.byte_len != adapter.in.len)
        fail_case("a message of %u bytes came as %u", adapter.in.len, entry.byte_len);
    return 1;
}

const struct rdma_api vapi_api = {open_adapter, create_qp,    connect_qp,
                                  post_send,    post_receive, poll_cq};
