/* A sweep of calls that libibverbs refuses. Each leaves one line, with its name and its reason. */
#include "explain/log.h"
#include "support/builder.h"
#include "support/objects.h"
#include "support/window.h"

#include <sys/mman.h>

#define REFUSED(failed, ...)                                \
    do {                                                    \
        const size_t before = count_lines("error: *");      \
        CHECK(failed);                                      \
        CHECK_EQ(count_lines("error: *"), before + 1);      \
        CHECK_EQ(count_lines("no reason was recorded"), 0); \
        EXPECT_LINE("error: " __VA_ARGS__);                 \
    } while (0)

static struct test_end *open_end(struct test_side *side, const struct test_options *options)
{
    start_log("error");
    struct test_end *end = test_open(side, options);
    test_aim(end, test_card_of(end));
    return end;
}

static void transitions(struct test_side *side)
{
    struct test_end *end = open_end(side, NULL);
    struct ibv_qp *qp = end->qp;
    struct ibv_qp_attr attr = end->options.attr;
    attr.qp_state = IBV_QPS_RTS;
    REFUSED(ibv_modify_qp(qp, &attr, IBV_QP_STATE),
            "ibv_modify_qp refused with EINVAL: RC QP %#x from RESET to RTS: from there it can go "
            "only to RESET, INIT",
            qp->qp_num);
    test_advance(end, IBV_QPS_INIT);
    attr.qp_state = IBV_QPS_RTR;
    const int mask = test_required_mask(IBV_QPS_RTR);
    REFUSED(ibv_modify_qp(qp, &attr, mask & ~(IBV_QP_RQ_PSN | IBV_QP_MIN_RNR_TIMER)),
            "* from INIT to RTR: the mask lacks IBV_QP_RQ_PSN | IBV_QP_MIN_RNR_TIMER");
    REFUSED(ibv_modify_qp(qp, &attr, mask | IBV_QP_QKEY), "*: the mask may not have IBV_QP_QKEY");
    REFUSED(ibv_modify_qp(qp, &attr, (mask & ~IBV_QP_AV) | IBV_QP_SQ_PSN),
            "*: the mask lacks IBV_QP_AV, and may not have IBV_QP_SQ_PSN");
    REFUSED(ibv_modify_qp(qp, &attr, mask | IBV_QP_ALT_PATH),
            "* EOPNOTSUPP: * no alternate paths*");
    attr.min_rnr_timer = 32;
    REFUSED(ibv_modify_qp(qp, &attr, mask) == EINVAL && errno == EINVAL,
            "*: min_rnr_timer (IBV_QP_MIN_RNR_TIMER) is 32, and must be from 0 to 31");
}

static void creations(struct test_side *side)
{
    struct test_end *end = open_end(side, NULL);
    struct ibv_context *context = end->context;
    struct ibv_pd *pd = end->pd;
    struct ibv_qp_init_attr init = {
        .send_cq = end->send_cq, .qp_type = IBV_QPT_RC, .cap.max_send_sge = 33};
    REFUSED(!ibv_create_qp(pd, &init), "ibv_create_qp refused with EINVAL: recv_cq is NULL");
    init.recv_cq = end->recv_cq;
    REFUSED(!ibv_create_qp(pd, &init), "*: cap.max_send_sge is 33, and must be from 0 to 32");
    init.qp_type = IBV_QPT_RAW_PACKET;
    REFUSED(!ibv_create_qp(pd, &init), "* EOPNOTSUPP: this device has no QPs of type RAW_PACKET");
    REFUSED(!ibv_create_qp_ex(context, &(struct ibv_qp_init_attr_ex){.qp_type = IBV_QPT_RC}),
            "ibv_create_qp_ex refused with EINVAL: pd is not in comp_mask*");
    REFUSED(!ibv_open_qp(context, &(struct ibv_qp_open_attr){0}),
            "ibv_open_qp *: it needs an xrcd*");
    REFUSED(!ibv_qp_to_qp_ex(end->qp), "ibv_qp_to_qp_ex * without IBV_QP_INIT_ATTR_SEND_OPS_FLAGS");
    REFUSED(!ibv_create_cq(context, -1, NULL, NULL, 0),
            "ibv_create_cq *: cqe is -1, and must be from 1 to 4194304");
    REFUSED(!ibv_create_cq(context, 1, NULL, NULL, 2), "*: comp_vector is 2, and must be 0");
    REFUSED(!ibv_create_cq_ex(context, &(struct ibv_cq_init_attr_ex){.cqe = 1, .comp_mask = 64}),
            "ibv_create_cq_ex *: comp_mask is 0x40*");
    REFUSED(ibv_resize_cq(end->send_cq, 0), "ibv_resize_cq *: cqe is 0*");
    REFUSED(!ibv_create_srq(pd, &(struct ibv_srq_init_attr){0}), "ibv_create_srq *: max_wr is 0*");
    struct ibv_srq *srq = test_make_srq(end, 4);
    REFUSED(ibv_modify_srq(srq, &(struct ibv_srq_attr){.srq_limit = 5}, IBV_SRQ_LIMIT),
            "ibv_modify_srq *: srq_limit is 5, and max_wr only 4");
    REFUSED(ibv_get_srq_num(srq, &(uint32_t){0}),
            "ibv_get_srq_num *: only an XRC SRQ has a number");
    REFUSED(!ibv_create_ah(pd, &(struct ibv_ah_attr){0}),
            "ibv_create_ah *: port_num is 0, and must be 1");
    REFUSED(!ibv_alloc_mw(pd, 3), "ibv_alloc_mw *: type is 3, and must be from 1 to 2");
    REFUSED(!ibv_alloc_dm(context, &(struct ibv_alloc_dm_attr){0}), "ibv_alloc_dm *: length is 0*");
    REFUSED(!ibv_alloc_td(context, &(struct ibv_td_init_attr){1}),
            "ibv_alloc_td *: comp_mask is 1*");
    REFUSED(!ibv_alloc_parent_domain(context, &(struct ibv_parent_domain_init_attr){0}),
            "ibv_alloc_parent_domain *: pd is NULL*");
    REFUSED(!test_open_xrcd(context, -1, 0),
            "ibv_open_xrcd *: with no file, oflags must have O_CREAT");
    REFUSED(!ibv_import_pd(context, 1),
            "ibv_import_pd refused with EOPNOTSUPP: this device doesn't have*");
    REFUSED(!ibv_open_device(NULL), "ibv_open_device refused with ENODEV: *");
}

static void queries_and_memory(struct test_side *side)
{
    struct test_end *end = open_end(side, NULL);
    struct ibv_context *context = end->context;
    union ibv_gid gid = {.raw = {0xff, 0x0e}};
    REFUSED(ibv_query_port(context, 2, &(struct ibv_port_attr){0}),
            "ibv_query_port *: port_num is 2, and must be 1");
    REFUSED(ibv_query_gid(context, 1, 3, &gid), "ibv_query_gid *: index is 3, and must be 0");
    REFUSED(ibv_query_gid_ex(context, 1, 0, &(struct ibv_gid_entry){0}, 4),
            "ibv_query_gid_ex refused with EINVAL: flags is 4*");
    REFUSED(ibv_get_pkey_index(context, 1, 0x0101) < 0,
            "* ENOENT: the only P_Key is 0xffff, not 0x101");
    REFUSED(ibv_attach_mcast(end->qp, &gid, 0), "ibv_attach_mcast *: QP * is of type RC, not UD");
    REFUSED(ibv_detach_mcast(end->qp, &gid, 0),
            "ibv_detach_mcast *: QP * is not attached to ff0e::");

    uint8_t *page = test_map_pages(4096, PROT_READ);
    REFUSED(
        !ibv_reg_mr(end->pd, page, 8, IBV_ACCESS_REMOTE_WRITE),
        "ibv_reg_mr refused with EINVAL: IBV_ACCESS_REMOTE_WRITE needs IBV_ACCESS_LOCAL_WRITE too");
    REFUSED(!ibv_reg_mr(end->pd, page, 8, IBV_ACCESS_LOCAL_WRITE),
            "* EFAULT: the 8 bytes at %p are not all writable*", (void *)page);
    CHECK_SYS(munmap(page, 4096));
    REFUSED(!ibv_reg_mr(end->pd, (void *)64, 8, 0),
            "*: the 8 bytes at 0x40 are not all mapped and readable");
    REFUSED(ibv_rereg_mr(end->mr, IBV_REREG_MR_CHANGE_PD, NULL, NULL, 0, 0),
            "ibv_rereg_mr * and pd is NULL");
    struct ibv_sge entry = test_entry(end->mr, 0, 8);
    REFUSED(ibv_advise_mr(end->pd, IBV_ADVISE_MR_ADVICE_PREFETCH, 0, &entry, 1),
            "ibv_advise_mr * lacks IBV_ACCESS_ON_DEMAND");
    struct ibv_dm *dm =
        test_keep_dm(end, ibv_alloc_dm(context, &(struct ibv_alloc_dm_attr){.length = 16}));
    REFUSED(ibv_memcpy_to_dm(dm, 12, &gid, 8),
            "ibv_memcpy_to_dm *: 8 bytes at offset 12 * the memory's 16");
    REFUSED(!ibv_reg_dm_mr(end->pd, dm, 0, 8, 0),
            "ibv_reg_dm_mr * must have IBV_ACCESS_ZERO_BASED*");
}

static void busy_objects(struct test_side *side)
{
    struct test_options options = test_defaults();
    options.with_channel = true;
    struct test_end *end = open_end(side, &options);
    test_advance(end, IBV_QPS_RTS);
    options = test_defaults();
    options.sibling = end;
    options.srq = test_make_srq(end, 4);
    const uint32_t first = end->qp->qp_num;
    const uint32_t second = test_open(side, &options)->qp->qp_num;
    struct ibv_mw *window = test_make_window(end, IBV_MW_TYPE_1);
    struct ibv_mr *mr = test_make_bindable(end);
    (void)test_bind(end, window, test_span(mr, 0, 8));
    REFUSED(ibv_dealloc_pd(end->pd),
            "ibv_dealloc_pd refused with EBUSY: the domain is still used by 2 QPs (%#x %#x), 1 "
            "SRQ, 3 regions (key %#x ...), 1 window (key *)",
            first, second, end->mr->lkey);
    REFUSED(ibv_destroy_cq(end->send_cq), "ibv_destroy_cq *: the CQ is still used by 1 QP (%#x)",
            first);
    REFUSED(ibv_destroy_srq(options.srq), "ibv_destroy_srq *: the SRQ is still used by 1 QP (%#x)",
            second);
    REFUSED(ibv_destroy_comp_channel(end->channel), "*: the channel is still used by 2 CQs");
    REFUSED(ibv_dereg_mr(mr),
            "ibv_dereg_mr *: the region of key %#x still has 1 windows bound to it", mr->lkey);
    (void)test_bind(end, window, (struct ibv_mw_bind_info){0});
}

static void posts(struct test_side *side)
{
    struct test_options options = test_defaults();
    options.cap.max_send_wr = options.cap.max_recv_wr = 1;
    options.send_ops = test_all_send_ops(IBV_QPT_RC);
    struct test_end *end = open_end(side, &options);
    struct ibv_qp *qp = end->qp;
    struct ibv_send_wr *bad;
    struct ibv_recv_wr *bad_receive;
    struct ibv_recv_wr receive = {.wr_id = 9};
    struct test_request request;
    test_prepare(&request, end, IBV_WR_RDMA_WRITE, 7, 0, 65);
    struct ibv_send_wr *wr = &request.wr;
    REFUSED(ibv_post_recv(qp, &receive, &bad_receive),
            "ibv_post_recv refused with EINVAL: RC QP %#x, wr_id 0x9: the QP is in RESET*",
            qp->qp_num);
    REFUSED(
        ibv_post_send(qp, wr, &bad),
        "ibv_post_send refused with EINVAL: RC QP %#x, RDMA_WRITE wr_id 0x7: the QP is in RESET*",
        qp->qp_num);
    REFUSED(test_post_by_builder(qp, wr), "ibv_wr_complete * wr_id 0x7: the QP is in RESET*");
    REFUSED(
        ibv_bind_mw(qp, test_make_window(end, IBV_MW_TYPE_1), &(struct ibv_mw_bind){.wr_id = 5}),
        "ibv_bind_mw refused with EINVAL: * wr_id 0x5: the QP is in RESET*");
    test_advance(end, IBV_QPS_RTS);
    wr->send_flags = IBV_SEND_INLINE;
    REFUSED(ibv_post_send(qp, wr, &bad), "*: it has 65 inline bytes, and max_inline_data is 64");
    REFUSED(test_post_by_builder(qp, wr), "ibv_wr_complete * wr_id 0x7: it has 65 inline bytes*");
    wr->opcode = IBV_WR_RDMA_READ;
    REFUSED(ibv_post_send(qp, wr, &bad), "*: a READ or an atomic can't have IBV_SEND_INLINE");
    wr->num_sge = 3;
    REFUSED(ibv_post_send(qp, wr, &bad), "*: num_sge is 3, and max_send_sge is 2");
    wr->opcode = IBV_WR_TSO;
    REFUSED(ibv_post_send(qp, wr, &bad), "* TSO wr_id 0x7: this type of QP doesn't have opcode 10");
    *wr = (struct ibv_send_wr){.opcode = IBV_WR_RDMA_WRITE};
    CHECK_EQ(ibv_post_send(qp, wr, &bad), 0);
    REFUSED(ibv_post_send(qp, wr, &bad),
            "* ENOMEM: *: the send queue is full: max_send_wr is 1, * 0 of them are signalled");
    REFUSED(test_post_by_builder(qp, wr), "ibv_wr_complete refused with ENOMEM: * is full*");
    CHECK_EQ(ibv_post_recv(qp, &receive, &bad_receive), 0);
    REFUSED(ibv_post_recv(qp, &receive, &bad_receive),
            "*: the receive queue is full: max_recv_wr is 1*");
    struct ibv_srq *srq = test_make_srq(end, 1);
    CHECK_EQ(ibv_post_srq_recv(srq, &receive, &bad_receive), 0);
    REFUSED(ibv_post_srq_recv(srq, &receive, &bad_receive),
            "ibv_post_srq_recv *: wr_id 0x9: the SRQ is full: max_wr is 1");
    REFUSED(ibv_poll_cq(end->send_cq, -1, NULL) < 0, "ibv_poll_cq *: num_entries is -1*");
}

static const struct test_scenario scenarios[] = {
    TEST_SCENARIO(transitions, TEST_ONCE),
    TEST_SCENARIO(creations, TEST_ONCE),
    TEST_SCENARIO(queries_and_memory, TEST_ONCE),
    TEST_SCENARIO(busy_objects, TEST_ONCE),
    TEST_SCENARIO(posts, TEST_ONCE),
};

TEST_MAIN(scenarios)
