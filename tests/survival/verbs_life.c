/* Two ends in one process, with an object of every kind, and first traffic of every kind. */
#include "life.h"
#include "support/work.h"

#include <fcntl.h>
#include <stdio.h>

enum {
    ENDS = 2,
    LENGTH = 40000,
    DATAGRAM_LENGTH = 100,
    GROUP_LID = 0xc001,
    MULTICAST_QP = 0xffffff,
    DEPTH = 16,
    RESEND_NS = 20000000,
};

enum service {
    RC,
    UD,
    XRC,
    SERVICES
};

struct end {
    struct ibv_context *context;
    struct ibv_pd *pd;
    struct ibv_mr *mr;
    struct ibv_mw *window;
    struct ibv_dm *device_memory;
    struct ibv_comp_channel *channel;
    struct ibv_cq *send_cq, *recv_cq;
    struct ibv_xrcd *xrcd;
    struct ibv_srq *srq, *xrc_srq;
    struct ibv_qp *qps[SERVICES];
    struct ibv_ah *ah, *group_ah;
    bool is_attached;
    union ibv_gid gid;
    struct test_memory memory;
};

static const union ibv_gid group = {.raw = {0xff, 0x0e, [15] = 1}};

static bool furnish(struct end *end, struct ibv_device *device, int xrc_file)
{
    MAKE(end->context, ibv_open_device(device));
    DO(ibv_query_gid(end->context, TEST_PORT, 0, &end->gid));
    MAKE(end->pd, ibv_alloc_pd(end->context));
    MAKE(end->mr, ibv_reg_mr(end->pd, end->memory.bytes, end->memory.size, TEST_ALL_RIGHTS));
    MAKE(end->window, ibv_alloc_mw(end->pd, IBV_MW_TYPE_1));
    MAKE(end->device_memory, ibv_alloc_dm(end->context, &(struct ibv_alloc_dm_attr){.length = 64}));
    MAKE(end->channel, ibv_create_comp_channel(end->context));
    MAKE(end->send_cq, ibv_create_cq(end->context, DEPTH, NULL, NULL, 0));
    MAKE(end->recv_cq, ibv_create_cq(end->context, DEPTH, NULL, end->channel, 0));
    MAKE(end->srq, ibv_create_srq(end->pd, &(struct ibv_srq_init_attr){.attr = {DEPTH, 1, 0}}));
    struct ibv_xrcd_init_attr domain = {IBV_XRCD_INIT_ATTR_FD | IBV_XRCD_INIT_ATTR_OFLAGS, xrc_file,
                                        O_CREAT};
    MAKE(end->xrcd, ibv_open_xrcd(end->context, &domain));
    struct ibv_srq_init_attr_ex queue = {
        .attr = {DEPTH, 1, 0},
        .comp_mask = IBV_SRQ_INIT_ATTR_TYPE | IBV_SRQ_INIT_ATTR_PD | IBV_SRQ_INIT_ATTR_XRCD |
                     IBV_SRQ_INIT_ATTR_CQ,
        .srq_type = IBV_SRQT_XRC,
        .pd = end->pd,
        .xrcd = end->xrcd,
        .cq = end->recv_cq,
    };
    MAKE(end->xrc_srq, ibv_create_srq_ex(end->context, &queue));
    return true;
}

static bool make_qp(struct end *end, enum service service, enum ibv_qp_type type)
{
    struct ibv_qp_init_attr_ex wishes = {
        .send_cq = end->send_cq,
        .recv_cq = service == XRC ? NULL : end->recv_cq,
        .srq = service == RC ? end->srq : NULL,
        .cap = {DEPTH, DEPTH, 1, 1, 0},
        .qp_type = type,
        .comp_mask = type == IBV_QPT_XRC_RECV ? IBV_QP_INIT_ATTR_XRCD : IBV_QP_INIT_ATTR_PD,
        .pd = end->pd,
        .xrcd = end->xrcd,
    };
    MAKE(end->qps[service], ibv_create_qp_ex(end->context, &wishes));
    return true;
}

static struct ibv_ah_attr way_to(union ibv_gid gid, uint16_t lid)
{
    return (struct ibv_ah_attr){
        .grh = {.dgid = gid, .hop_limit = 1}, .dlid = lid, .is_global = 1, .port_num = TEST_PORT};
}

static bool bring_up(struct end *end, const struct end *peer, enum service service)
{
    struct ibv_qp *qp = end->qps[service];
    struct ibv_qp_attr attr = test_defaults().attr;
    attr.rq_psn = attr.sq_psn;
    attr.dest_qp_num = peer->qps[service]->qp_num;
    attr.ah_attr = way_to(peer->gid, 0);
    for (attr.qp_state = IBV_QPS_INIT; attr.qp_state <= IBV_QPS_RTS; attr.qp_state++)
        DO(ibv_modify_qp(qp, &attr, test_required_mask_for(qp->qp_type, attr.qp_state)));
    return true;
}

static bool join(struct end ends[ENDS], enum service service, enum ibv_qp_type first,
                 enum ibv_qp_type second)
{
    return make_qp(&ends[0], service, first) && make_qp(&ends[1], service, second) &&
           bring_up(&ends[0], &ends[1], service) && bring_up(&ends[1], &ends[0], service);
}

static bool has_completed(struct ibv_cq *cq)
{
    struct ibv_wc wc;
    bear_with_shortage();
    if (CHECK_SYS(ibv_poll_cq(cq, 1, &wc)) == 0)
        return false;
    if (wc.status != IBV_WC_SUCCESS)
        FAIL("a completion says \"%s\"", ibv_wc_status_str(wc.status));
    return true;
}

static void await_completion(struct ibv_cq *cq)
{
    WAIT_WHILE(!has_completed(cq))
    {
    }
}

static void perform(struct end *end, enum service service, struct ibv_send_wr request,
                    size_t length)
{
    struct ibv_sge part = test_entry(end->mr, 0, length);
    struct ibv_send_wr *refused;
    request.sg_list = &part;
    request.num_sge = 1;
    request.send_flags = IBV_SEND_SIGNALED;
    CHECK_EQ(ibv_post_send(end->qps[service], &request, &refused), 0);
    await_completion(end->send_cq);
}

static void offer(struct end *end, struct ibv_srq *srq)
{
    struct ibv_sge part = test_entry(end->mr, 0, LENGTH);
    struct ibv_recv_wr receive = {.sg_list = &part, .num_sge = 1};
    struct ibv_recv_wr *refused;
    test_blank(end->memory.bytes, LENGTH);
    CHECK_EQ(srq ? ibv_post_srq_recv(srq, &receive, &refused)
                 : ibv_post_recv(end->qps[UD], &receive, &refused),
             0);
}

static void pass_message(struct end *from, struct end *to, enum service service)
{
    struct ibv_send_wr request = {.opcode = IBV_WR_SEND};
    CHECK_EQ(ibv_get_srq_num(to->xrc_srq, &request.qp_type.xrc.remote_srqn), 0);
    offer(to, service == XRC ? to->xrc_srq : to->srq);
    test_fill(from->memory.bytes, LENGTH, service);
    perform(from, service, request, LENGTH);
    await_completion(to->recv_cq);
    test_verify(to->memory.bytes, LENGTH, service);
}

static void read_back(struct end *reader, const struct end *other)
{
    const struct ibv_send_wr request = {.opcode = IBV_WR_RDMA_READ,
                                        .wr.rdma = {(uintptr_t)other->mr->addr, other->mr->rkey}};
    test_fill(other->memory.bytes, LENGTH, 7);
    perform(reader, RC, request, LENGTH);
    test_verify(reader->memory.bytes, LENGTH, 7);
}

/* A shortage may cost a datagram, so that is sent again. */
static void pass_datagram(struct end *from, struct end *to, struct ibv_ah *ah, uint32_t number)
{
    const struct ibv_send_wr request = {.opcode = IBV_WR_SEND, .wr.ud = {ah, number, TEST_QKEY}};
    offer(to, NULL);
    test_fill(from->memory.bytes, DATAGRAM_LENGTH, UD);
    int64_t sent_at = 0;
    WAIT_WHILE(!has_completed(to->recv_cq))
    {
        if (!sent_at || (has_felt_shortage() && test_now_ns() > sent_at + RESEND_NS)) {
            perform(from, UD, request, DATAGRAM_LENGTH);
            sent_at = test_now_ns();
        }
    }
    test_verify(to->memory.bytes + sizeof(struct ibv_grh), DATAGRAM_LENGTH, UD);
}

static bool use_datagrams(struct end *from, struct end *to)
{
    struct ibv_ah_attr way = way_to(to->gid, 0);
    MAKE(from->ah, ibv_create_ah(from->pd, &way));
    pass_datagram(from, to, from->ah, to->qps[UD]->qp_num);
    way = way_to(group, GROUP_LID);
    MAKE(from->group_ah, ibv_create_ah(from->pd, &way));
    DO(ibv_attach_mcast(to->qps[UD], &group, GROUP_LID));
    to->is_attached = true;
    pass_datagram(from, to, from->group_ah, MULTICAST_QP);
    return true;
}

static bool live(struct end ends[ENDS], struct ibv_device ***list, int xrc_file)
{
    MAKE(*list, ibv_get_device_list(NULL));
    if (!furnish(&ends[0], **list, -1) || !furnish(&ends[1], **list, xrc_file) ||
        !join(ends, RC, IBV_QPT_RC, IBV_QPT_RC))
        return false;
    DO(ibv_req_notify_cq(ends[1].recv_cq, 0));
    pass_message(&ends[0], &ends[1], RC);
    read_back(&ends[1], &ends[0]);
    if (!join(ends, XRC, IBV_QPT_XRC_SEND, IBV_QPT_XRC_RECV))
        return false;
    pass_message(&ends[0], &ends[1], XRC);
    return join(ends, UD, IBV_QPT_UD, IBV_QPT_UD) && use_datagrams(&ends[0], &ends[1]);
}

#define RELEASE(function, object) ((object) ? CHECK_EQ(function(object), 0) : (void)0)

/* No shortage may keep an object from going. */
static void clear(struct end *end)
{
    if (end->is_attached)
        CHECK_EQ(ibv_detach_mcast(end->qps[UD], &group, GROUP_LID), 0);
    for (size_t i = 0; i < SERVICES; i++)
        RELEASE(ibv_destroy_qp, end->qps[i]);
    RELEASE(ibv_destroy_ah, end->ah);
    RELEASE(ibv_destroy_ah, end->group_ah);
    RELEASE(ibv_destroy_srq, end->xrc_srq);
    RELEASE(ibv_destroy_srq, end->srq);
    RELEASE(ibv_close_xrcd, end->xrcd);
    RELEASE(ibv_destroy_cq, end->recv_cq);
    RELEASE(ibv_destroy_cq, end->send_cq);
    RELEASE(ibv_destroy_comp_channel, end->channel);
    RELEASE(ibv_free_dm, end->device_memory);
    RELEASE(ibv_dealloc_mw, end->window);
    RELEASE(ibv_dereg_mr, end->mr);
    RELEASE(ibv_dealloc_pd, end->pd);
    RELEASE(ibv_close_device, end->context);
    test_memory_unmap(end->memory);
}

/* Any open file can name an XRC domain, and nobody else has the side's channel. */
bool live_with_verbs(const struct test_side *side)
{
    struct end ends[ENDS] = {{.memory = test_memory_map(LENGTH)},
                             {.memory = test_memory_map(LENGTH)}};
    struct ibv_device **list = NULL;
    const bool is_whole = live(ends, &list, side->channel);
    clear(&ends[0]);
    clear(&ends[1]);
    if (list)
        ibv_free_device_list(list);
    return is_whole;
}
