#include "support/end.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#define CHECK_MADE(object) ((object) ? (void)0 : FAIL("no %s: %s", #object, strerror(errno)))

enum {
    PSN_MASK = 0xffffff
};

struct test_options test_defaults(void)
{
    return (struct test_options){
        .cap = {.max_send_wr = 64,
                .max_recv_wr = 64,
                .max_send_sge = 2,
                .max_recv_sge = 2,
                .max_inline_data = 64},
        .attr.port_num = TEST_PORT,
        .attr.qp_access_flags = TEST_REMOTE_RIGHTS,
        .attr.path_mtu = IBV_MTU_1024,
        .attr.sq_psn = PSN_MASK - 2,
        .attr.max_rd_atomic = 16,
        .attr.max_dest_rd_atomic = 16,
        .attr.min_rnr_timer = 12,
        .attr.timeout = test_time_scale() > 1 ? 21 : 18,
        .attr.retry_cnt = 7,
        .attr.rnr_retry = TEST_RNR_FOREVER,
        .memory_bytes = 256 * TEST_KIB,
    };
}

static void forbid_single_copy(void)
{
    CHECK_SYS(setenv("ANYVERBS_SINGLE_COPY", "off", 1));
}

/* The two sides may be threads of one process. */
void test_need_the_responder(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    CHECK_EQ(pthread_once(&once, forbid_single_copy), 0);
}

struct ibv_context *test_open_device(void)
{
    struct ibv_device **devices = ibv_get_device_list(NULL);
    CHECK_MADE(devices);
    CHECK_MADE(devices[0]);
    struct ibv_context *context = ibv_open_device(devices[0]);
    CHECK_MADE(context);
    ibv_free_device_list(devices);
    return context;
}

struct ibv_device_attr test_device_limits(struct ibv_context *context)
{
    struct ibv_device_attr limits;
    CHECK_EQ(ibv_query_device(context, &limits), 0);
    return limits;
}

struct ibv_mr *test_register(struct ibv_pd *pd, void *bytes, size_t length, int rights)
{
    struct ibv_mr *mr = ibv_reg_mr(pd, bytes, length, rights);
    CHECK_MADE(mr);
    return mr;
}

static struct ibv_cq *make_cq(struct test_end *end, uint32_t queue_depth)
{
    int entries = end->options.cq_entries ? end->options.cq_entries : (int)queue_depth + 1;
    struct ibv_cq *cq = ibv_create_cq(end->context, entries, end, end->channel, 0);
    CHECK_MADE(cq);
    return cq;
}

struct test_end *test_open(struct test_side *side, const struct test_options *options)
{
    struct test_end *end = calloc(1, sizeof *end);
    CHECK_MADE(end);
    end->side = side;
    end->older = side->fixture;
    side->fixture = end;
    side->clean_up = test_close_all;
    end->options = options ? *options : test_defaults();
    end->options.attr.sq_psn -= side->is_responder;

    const struct test_end *sibling = end->options.sibling;
    end->context = sibling ? sibling->context : test_open_device();
    end->pd = sibling ? sibling->pd : ibv_alloc_pd(end->context);
    CHECK_MADE(end->pd);
    if (end->options.with_channel) {
        end->channel = ibv_create_comp_channel(end->context);
        CHECK_MADE(end->channel);
    }
    struct ibv_qp_cap cap = end->options.cap;
    bool shares = sibling && end->options.share_cqs;
    end->options.share_cqs = shares;
    end->send_cq = shares ? sibling->send_cq : make_cq(end, cap.max_send_wr);
    end->recv_cq = shares ? sibling->recv_cq : make_cq(end, cap.max_recv_wr);
    struct ibv_qp_init_attr wishes = {
        .qp_context = end,
        .send_cq = end->send_cq,
        .recv_cq = end->recv_cq,
        .cap = cap,
        .qp_type = IBV_QPT_RC,
        .sq_sig_all = end->options.signal_all,
    };
    end->qp = ibv_create_qp(end->pd, &wishes);
    CHECK_MADE(end->qp);
    end->options.cap = wishes.cap;
    end->memory = test_memory_map(end->options.memory_bytes);
    end->mr = test_register(end->pd, end->memory.bytes, end->memory.size, TEST_ALL_RIGHTS);
    return end;
}

struct test_card test_card_of(const struct test_end *end)
{
    struct ibv_port_attr port;
    CHECK_EQ(ibv_query_port(end->context, TEST_PORT, &port), 0);
    struct test_card card = {
        .address = (uintptr_t)end->mr->addr,
        .rkey = end->mr->rkey,
        .qp_number = end->qp->qp_num,
        .psn = end->options.attr.sq_psn,
        .lid = port.lid,
    };
    CHECK_EQ(ibv_query_gid(end->context, TEST_PORT, 0, &card.gid), 0);
    return card;
}

void test_aim(struct test_end *end, struct test_card peer)
{
    struct ibv_qp_attr *attr = &end->options.attr;
    end->peer = peer;
    attr->dest_qp_num = peer.qp_number;
    attr->rq_psn = peer.psn;
    attr->ah_attr = (struct ibv_ah_attr){.port_num = TEST_PORT};
    if (end->options.addressing != TEST_BY_GID)
        attr->ah_attr.dlid = (uint16_t)peer.lid;
    if (end->options.addressing != TEST_BY_LID) {
        attr->ah_attr.is_global = 1;
        attr->ah_attr.grh = (struct ibv_global_route){.dgid = peer.gid, .hop_limit = 1};
    }
}

void test_meet(struct test_end *end)
{
    struct test_card card = test_card_of(end);
    if (end->side->topology != TEST_ALONE)
        test_exchange(end->side, &card, &card, sizeof card);
    test_aim(end, card);
}

int test_required_mask(enum ibv_qp_state state)
{
    switch (state) {
    case IBV_QPS_INIT:
        return IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS;
    case IBV_QPS_RTR:
        return IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
               IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER;
    case IBV_QPS_RTS:
        return IBV_QP_STATE | IBV_QP_SQ_PSN | IBV_QP_MAX_QP_RD_ATOMIC | IBV_QP_RETRY_CNT |
               IBV_QP_RNR_RETRY | IBV_QP_TIMEOUT;
    default:
        return IBV_QP_STATE;
    }
}

void test_advance(struct test_end *end, enum ibv_qp_state goal)
{
    struct ibv_qp_attr attr = end->options.attr;
    attr.qp_state = end->qp->state;
    while (attr.qp_state < goal) {
        attr.qp_state++;
        CHECK_EQ(ibv_modify_qp(end->qp, &attr, test_required_mask(attr.qp_state)), 0);
    }
}

void test_set_state(struct test_end *end, enum ibv_qp_state state)
{
    CHECK_EQ(ibv_modify_qp(end->qp, &(struct ibv_qp_attr){.qp_state = state}, IBV_QP_STATE), 0);
}

static void bring_up(struct test_end *end)
{
    test_meet(end);
    test_advance(end, IBV_QPS_RTS);
    test_barrier(end->side);
}

struct test_end *test_connect(struct test_side *side, const struct test_options *options)
{
    struct test_end *end = test_open(side, options);
    bring_up(end);
    return end;
}

void test_connect_many(struct test_side *side, const struct test_options *options,
                       struct test_end **ends, size_t count)
{
    struct test_options each = options ? *options : test_defaults();
    for (size_t i = 0; i < count; i++) {
        ends[i] = test_connect(side, &each);
        each.sibling = ends[0];
    }
}

void test_join(struct test_end *a, struct test_end *b)
{
    test_aim(a, test_card_of(b));
    test_aim(b, test_card_of(a));
    test_advance(a, IBV_QPS_RTS);
    test_advance(b, IBV_QPS_RTS);
}

void test_reconnect(struct test_end *end)
{
    test_barrier(end->side);
    test_set_state(end, IBV_QPS_RESET);
    end->options.attr.sq_psn = (end->options.attr.sq_psn + 0x654321) & PSN_MASK;
    bring_up(end);
}

void test_advertise(struct test_end *end, const struct ibv_mr *mr)
{
    const struct ibv_mr *shown = mr ? mr : end->mr;
    struct test_card card = {.address = (uintptr_t)shown->addr, .rkey = shown->rkey};
    test_exchange(end->side, &card, &card, sizeof card);
    end->peer.address = card.address;
    end->peer.rkey = card.rkey;
}

void test_destroy_qp(struct test_end *end)
{
    CHECK_EQ(ibv_destroy_qp(end->qp), 0);
    end->qp = NULL;
}

static void close_end(struct test_end *end)
{
    if (end->qp)
        test_destroy_qp(end);
    if (end->mr)
        CHECK_EQ(ibv_dereg_mr(end->mr), 0);
    if (end->send_cq && !end->options.share_cqs)
        CHECK_EQ(ibv_destroy_cq(end->send_cq), 0);
    if (end->recv_cq && !end->options.share_cqs)
        CHECK_EQ(ibv_destroy_cq(end->recv_cq), 0);
    if (end->channel)
        CHECK_EQ(ibv_destroy_comp_channel(end->channel), 0);
    if (!end->options.sibling) {
        CHECK_EQ(ibv_dealloc_pd(end->pd), 0);
        CHECK_EQ(ibv_close_device(end->context), 0);
    }
    test_memory_unmap(end->memory);
    free(end);
}

void test_close_all(struct test_side *side)
{
    while (side->fixture) {
        struct test_end *end = side->fixture;
        side->fixture = end->older;
        close_end(end);
    }
}
