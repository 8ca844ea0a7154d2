/* What a program sees of each injected fault. The sides are two processes, each with its own
 * faults. */
#include "support/message.h"
#include "support/objects.h"
#include "support/process.h"

#include <anyverbs/anyverbs.h>
#include <fcntl.h>
#include <stdlib.h>

static void inject(const char *spec)
{
    char why[ANYVERBS_REASON_SIZE];
    if (anyverbs_inject(spec, why, sizeof why) != 0)
        FAIL("%s", why);
}

/* Both sides call it. */
static void inject_at(struct test_side *side, int victim, const char *spec)
{
    if (side->is_responder == victim)
        inject(spec);
    test_barrier(side);
}

static struct test_end *connect_with_timeout(struct test_side *side, uint8_t timeout)
{
    struct test_options options = test_defaults();
    options.attr.timeout = timeout;
    return test_connect(side, &options);
}

static void expect_port(struct ibv_context *context, enum ibv_event_type type,
                        enum ibv_port_state state)
{
    const struct ibv_async_event event = test_next_event(context);
    struct ibv_port_attr port;
    CHECK_EQ(event.event_type, type);
    CHECK_EQ(event.element.port_num, TEST_PORT);
    CHECK_EQ(ibv_query_port(context, TEST_PORT, &port), 0);
    CHECK_EQ(port.state, state);
}

static void chosen_request_fails_and_leaves_no_trace(struct test_side *side)
{
    if (side->is_requester)
        CHECK_SYS(setenv("ANYVERBS_INJECT", "request=3:REM_ACCESS_ERR", 1));
    struct test_end *end = test_connect(side, NULL);
    if (side->is_requester) {
        for (unsigned id = 1; id <= 4; id++) {
            test_fill(test_slot(end, id), 100, id);
            test_post(end, IBV_WR_RDMA_WRITE, id, id * TEST_SLOT_BYTES, 100);
        }
        test_expect_send(end, 1, IBV_WC_SUCCESS);
        test_expect_send(end, 2, IBV_WC_SUCCESS);
        test_expect_failure(end, 3, IBV_WC_REM_ACCESS_ERR);
        test_expect_send(end, 4, IBV_WC_WR_FLUSH_ERR);
        CHECK_EQ(anyverbs_injected("request"), 1);
    }
    test_barrier(side);
    if (side->is_responder) {
        test_consume(test_slot(end, 1), 100, 1);
        test_consume(test_slot(end, 2), 100, 2);
        test_verify_untouched(end->memory);
    }
}

static void chosen_calls_fail_and_change_nothing(struct test_side *side)
{
    struct test_end *end = test_connect(side, NULL);
    inject("ibv_reg_mr=2-3:EFAULT,ibv_destroy_qp=1,ibv_open_device=1+:EPERM,ibv_post_send=1");
    test_make_mr(end, end->memory.bytes, 8, 0);
    CHECK_REFUSED(ibv_reg_mr(end->pd, end->memory.bytes, 8, 0), EFAULT);
    CHECK_REFUSED(ibv_reg_mr_iova(end->pd, end->memory.bytes, 8, 0, 0), EFAULT);
    test_make_mr(end, end->memory.bytes, 8, 0);
    CHECK_EQ(ibv_destroy_qp(end->qp), EBUSY);
    CHECK_REFUSED(ibv_open_device(end->context->device), EPERM);
    CHECK_REFUSED(ibv_open_device(end->context->device), EPERM);

    struct test_request request;
    struct ibv_send_wr *refused = NULL;
    test_prepare(&request, end, IBV_WR_RDMA_WRITE, 1, 0, 8);
    CHECK_EQ(ibv_post_send(end->qp, &request.wr, &refused), ENOMEM);
    CHECK(refused == &request.wr);
    test_ping_locally(end, end);
    CHECK_EQ(anyverbs_injected("ibv_reg_mr"), 2);
}

static void variants_count_as_their_base(struct test_side *side)
{
    struct test_end *end = test_open(side, NULL);
    struct ibv_gid_entry entry;
    struct ibv_cq_ex *cq = ibv_create_cq_ex(end->context, &(struct ibv_cq_init_attr_ex){.cqe = 1});
    CHECK_MADE(cq);
    inject("ibv_poll_cq=2,ibv_query_gid=1-2:EPERM");
    CHECK_EQ(ibv_start_poll(cq, &(struct ibv_poll_cq_attr){0}), ENOENT);
    CHECK_EQ(ibv_start_poll(cq, &(struct ibv_poll_cq_attr){0}), EIO);
    CHECK_EQ(ibv_start_poll(cq, &(struct ibv_poll_cq_attr){0}), ENOENT);
    CHECK_EQ(ibv_query_gid_ex(end->context, TEST_PORT, 0, &entry, 0), EPERM);
    CHECK_EQ(ibv_query_gid_table(end->context, &entry, 1, 0), -EPERM);
    CHECK_EQ(ibv_query_gid_ex(end->context, TEST_PORT, 0, &entry, 0), 0);
    CHECK_EQ(ibv_destroy_cq(ibv_cq_ex_to_cq(cq)), 0);
}

static uint64_t pattern_of_refusals(struct ibv_context *context, const char *spec)
{
    uint64_t pattern = 0;
    struct ibv_device_attr attr;
    inject(spec);
    for (unsigned i = 0; i < 64; i++)
        pattern = pattern << 1 | (ibv_query_device(context, &attr) != 0);
    return pattern;
}

static void seed_decides_what_is_struck(struct test_side *side)
{
    struct ibv_context *context = test_open(side, NULL)->context;
    const uint64_t first = pattern_of_refusals(context, "ibv_query_device=50%,seed=7");
    CHECK(first != pattern_of_refusals(context, "ibv_query_device=50%,seed=8"));
    CHECK(first == pattern_of_refusals(context, "seed=7,ibv_query_device=50%"));
    CHECK(__builtin_popcountll(first) > 16 && __builtin_popcountll(first) < 48);
    CHECK(pattern_of_refusals(context, "off") == 0);
}

static void bad_spec_changes_nothing(struct test_side *side)
{
    char why[ANYVERBS_REASON_SIZE];
    struct ibv_context *context = test_open(side, NULL)->context;
    inject("ibv_alloc_pd=1");
    CHECK_EQ(anyverbs_inject("port-down,dorp=1%", why, sizeof why), -EINVAL);
    CHECK(strstr(why, "did you mean drop?"));
    CHECK_REFUSED(ibv_alloc_pd(context), ENOMEM);
    CHECK(!test_is_readable(context->async_fd));
    CHECK_EQ(anyverbs_injected("dorp"), -ENOENT);
}

static void rnr_uses_up_the_senders_retries(struct test_side *side)
{
    struct test_options options = test_defaults();
    options.attr.rnr_retry = 2;
    struct test_end *end = test_connect(side, &options);
    inject_at(side, TEST_RESPONDER, "rnr=1-2");
    test_transfer(end, IBV_WR_SEND, 0, 10000);
    CHECK_EQ(anyverbs_injected("rnr"), side->is_responder ? 2 : 0);
    if (side->is_responder)
        test_post_receive(end, 1, 0, 8);
    inject_at(side, TEST_RESPONDER, "rnr=100%");
    if (side->is_requester) {
        test_post(end, IBV_WR_RDMA_WRITE_WITH_IMM, 1, 0, 8);
        test_expect_failure(end, 1, IBV_WC_RNR_RETRY_EXC_ERR);
    }
    test_barrier(side);
    test_expect_no_completion(end);
}

static void only_the_chosen_message_is_lost(struct test_side *side)
{
    static const enum ibv_qp_type types[] = {IBV_QPT_UD, IBV_QPT_UC};
    for (size_t i = 0; i < TEST_COUNT(types); i++) {
        struct test_end *end = test_connect_as(side, types[i]);
        for (unsigned slot = 1; side->is_responder && slot <= 2; slot++)
            test_offer(end, slot);
        inject_at(side, TEST_REQUESTER, "lose=2");
        for (size_t length = 101; side->is_requester && length <= 103; length++)
            test_say(end, length);
        if (side->is_responder) {
            test_expect_message(end, 1, 101);
            test_expect_message(end, 2, 103);
        }
        test_barrier(side);
    }
}

static void multicast_is_lost_like_other_datagrams(struct test_side *side)
{
    const struct test_card group = {
        .gid.raw = {0xff, 0x0e, [15] = 0x42}, .lid = 0xc001, .qp_number = 0xffffff};
    struct test_end *end = test_connect_as(side, IBV_QPT_UD);
    CHECK_EQ(ibv_attach_mcast(end->qp, &group.gid, (uint16_t)group.lid), 0);
    test_offer(end, 1);
    test_aim(end, group);
    inject("lose=1,port-down=2");
    test_say(end, 101);
    test_say(end, 102);
    inject("port-up");
    test_say(end, 103);
    test_expect_message(end, 1, 103);
    CHECK_EQ(ibv_detach_mcast(end->qp, &group.gid, (uint16_t)group.lid), 0);
}

static void expect_total_loss_to_fail(struct test_side *side, int victim, const char *spec)
{
    CHECK_SYS(setenv("ANYVERBS_PATIENCE", "50ms", 1));
    struct test_end *end = connect_with_timeout(side, TEST_TIMEOUT_SHORT);
    inject_at(side, victim, spec);
    if (side->is_requester) {
        test_fill(end->memory.bytes, 100, 1);
        test_post(end, IBV_WR_RDMA_WRITE, 1, 0, 100);
        test_expect_failure(end, 1, IBV_WC_RETRY_EXC_ERR);
    }
    test_barrier(side);
    if (side->is_responder && victim == TEST_REQUESTER)
        test_verify_untouched(end->memory);
    test_barrier(side);
    inject("off");
}

static void request_fails_if_all_is_corrupted(struct test_side *side)
{
    expect_total_loss_to_fail(side, TEST_REQUESTER, "corrupt=100%");
}

static void request_fails_if_all_answers_are_dropped(struct test_side *side)
{
    test_need_the_responder();
    expect_total_loss_to_fail(side, TEST_RESPONDER, "drop=100%");
}

static void request_fails_if_the_port_stays_down(struct test_side *side)
{
    expect_total_loss_to_fail(side, TEST_REQUESTER, "port-down=1");
}

static void ack_that_a_break_lost_is_given_before_the_end(struct test_side *side)
{
    struct test_end *end = test_connect(side, NULL);
    test_ping(end);
    if (side->is_responder)
        test_post_receive(end, 1, 0, 8);
    inject_at(side, TEST_RESPONDER, "delay=10s");
    if (side->is_requester) {
        test_post(end, IBV_WR_SEND, 1, 0, 8);
        test_expect_send(end, 1, IBV_WC_SUCCESS);
    } else {
        test_expect_receive(end, 1, IBV_WC_SUCCESS);
        inject("break=1");
        test_post(end, IBV_WR_RDMA_WRITE, 2, 0, 0);
        test_close_all(side);
    }
}

static void nothing_passes_a_port_until_it_is_up_again(struct test_side *side)
{
    struct test_end *end = connect_with_timeout(side, TEST_TIMEOUT_HOURS);
    test_transfer(end, IBV_WR_RDMA_WRITE, 0, 100);
    for (int victim = TEST_REQUESTER; victim <= TEST_RESPONDER; victim++) {
        const bool is_victim = side->is_responder == victim;
        inject_at(side, victim, "port-down");
        if (is_victim)
            expect_port(end->context, IBV_EVENT_PORT_ERR, IBV_PORT_DOWN);
        if (side->is_requester) {
            test_fill(end->memory.bytes, 100, 1);
            test_post(end, IBV_WR_RDMA_WRITE, 1, 0, 100);
        }
        test_barrier(side);
        test_let_settle();
        test_expect_no_completion(end);
        if (side->is_responder)
            test_verify_untouched(end->memory);
        test_barrier(side);
        inject_at(side, victim, "port-up");
        if (is_victim)
            expect_port(end->context, IBV_EVENT_PORT_ACTIVE, IBV_PORT_ACTIVE);
        if (side->is_requester)
            test_expect_send(end, 1, IBV_WC_SUCCESS);
        test_barrier(side);
        test_consume(end->memory.bytes, 100, 1);
    }
}

static void timed_events_reach_every_context_and_leave_no_thread(struct test_side *side)
{
    (void)side;
    const size_t threads = test_count_threads();
    struct ibv_context *contexts[] = {test_open_device(), test_open_device()};
    inject("port-down=1ms,port-up=1ms,fatal=1h");
    for (size_t i = 0; i < TEST_COUNT(contexts); i++) {
        CHECK_EQ(test_next_event(contexts[i]).event_type, IBV_EVENT_PORT_ERR);
        expect_port(contexts[i], IBV_EVENT_PORT_ACTIVE, IBV_PORT_ACTIVE);
        CHECK_EQ(ibv_close_device(contexts[i]), 0);
    }
    WAIT_WHILE(test_count_threads() > threads)
    {
    }
}

static void fatal_error_flushes_all_and_ends_with_the_last_context(struct test_side *side)
{
    struct test_end *end = test_connect(side, NULL);
    struct test_end *idle = test_connect(side, NULL);
    test_post_receive(idle, 7, 0, 8);
    inject("fatal=1");
    test_post(end, IBV_WR_RDMA_WRITE, 1, 0, 8);
    test_expect_failure(end, 1, IBV_WC_WR_FLUSH_ERR);
    CHECK_EQ(test_next_event(end->context).event_type, IBV_EVENT_DEVICE_FATAL);
    CHECK_EQ(test_next_event(idle->context).event_type, IBV_EVENT_DEVICE_FATAL);
    test_expect_receive(idle, 7, IBV_WC_WR_FLUSH_ERR);
    CHECK_REFUSED(ibv_alloc_pd(end->context), EIO);
    CHECK_REFUSED(ibv_open_device(end->context->device), EIO);
    test_set_state(end, IBV_QPS_RESET);
    struct ibv_qp_attr attr = end->options.attr;
    attr.qp_state = IBV_QPS_INIT;
    CHECK_EQ(ibv_modify_qp(end->qp, &attr, test_required_mask(IBV_QPS_INIT)), EIO);
    test_close_all(side);
    end = test_connect(side, NULL);
    test_ping_locally(end, end);
}

static void dead_device_makes_nothing(struct test_side *side)
{
    struct test_end *end = test_open(side, NULL);
    struct ibv_context *context = end->context;
    struct ibv_alloc_dm_attr size = {.length = 16};
    struct ibv_dm *dm = test_keep_dm(end, ibv_alloc_dm(context, &size));
    struct ibv_srq *srq = test_make_srq(end, 1);
    struct ibv_qp_init_attr_ex target = {.qp_type = IBV_QPT_XRC_RECV,
                                         .comp_mask = IBV_QP_INIT_ATTR_XRCD,
                                         .xrcd = test_make_xrcd(end, -1)};
    struct ibv_qp_open_attr shared = {.comp_mask = IBV_QP_OPEN_ATTR_NUM | IBV_QP_OPEN_ATTR_XRCD |
                                                   IBV_QP_OPEN_ATTR_TYPE,
                                      .qp_num = end->qp->qp_num,
                                      .xrcd = target.xrcd,
                                      .qp_type = IBV_QPT_XRC_RECV};
    inject("fatal");
    CHECK_REFUSED(ibv_create_qp_ex(context, &target), EIO);
    CHECK_REFUSED(ibv_open_qp(context, &shared), EIO);
    CHECK_REFUSED(test_open_xrcd(context, -1, O_CREAT), EIO);
    CHECK_REFUSED(ibv_alloc_dm(context, &size), EIO);
    CHECK_REFUSED(ibv_reg_dm_mr(end->pd, dm, 0, 8, IBV_ACCESS_ZERO_BASED), EIO);
    CHECK_REFUSED(ibv_alloc_null_mr(end->pd), EIO);
    CHECK_REFUSED(ibv_alloc_td(context, &(struct ibv_td_init_attr){0}), EIO);
    CHECK_REFUSED(
        ibv_alloc_parent_domain(context, &(struct ibv_parent_domain_init_attr){.pd = end->pd}),
        EIO);
    CHECK_EQ(ibv_rereg_mr(end->mr, IBV_REREG_MR_CHANGE_ACCESS, NULL, NULL, 0, 0),
             IBV_REREG_MR_ERR_INPUT);
    CHECK_EQ(ibv_query_srq(srq, &(struct ibv_srq_attr){0}), EIO);
    CHECK_EQ(ibv_query_pkey(context, TEST_PORT, 0, &(__be16){0}), -1);
    CHECK_EQ(ibv_get_pkey_index(context, TEST_PORT, 0xffff), -1);
    CHECK_EQ(ibv_query_gid_ex(context, TEST_PORT, 0, &(struct ibv_gid_entry){0}, 0), EIO);
}

/* Each step comes sooner than another thread can wake. */
static void moment_of_a_request_is_neither_lost_nor_late(struct test_side *side)
{
    struct test_end *end = test_connect(side, NULL);
    inject("fatal=1");
    test_post(end, IBV_WR_RDMA_WRITE, 1, 0, 8);
    inject("off");
    CHECK_EQ(test_next_event(end->context).event_type, IBV_EVENT_DEVICE_FATAL);
    test_close_all(side);

    end = test_connect(side, NULL);
    inject("fatal=1");
    test_post(end, IBV_WR_RDMA_WRITE, 1, 0, 8);
    test_close_all(side);
    CHECK_EQ(anyverbs_injected("fatal"), 1);
}

static const struct test_scenario scenarios[] = {
    TEST_SCENARIO(chosen_request_fails_and_leaves_no_trace, TEST_APART),
    TEST_SCENARIO(chosen_calls_fail_and_change_nothing, TEST_ONCE),
    TEST_SCENARIO(variants_count_as_their_base, TEST_ONCE),
    TEST_SCENARIO(seed_decides_what_is_struck, TEST_ONCE),
    TEST_SCENARIO(bad_spec_changes_nothing, TEST_ONCE),
    TEST_SCENARIO(rnr_uses_up_the_senders_retries, TEST_APART),
    TEST_SCENARIO(only_the_chosen_message_is_lost, TEST_APART),
    TEST_SCENARIO(multicast_is_lost_like_other_datagrams, TEST_ONCE),
    TEST_SCENARIO(request_fails_if_all_is_corrupted, TEST_APART),
    TEST_SCENARIO(request_fails_if_all_answers_are_dropped, TEST_APART),
    TEST_SCENARIO(request_fails_if_the_port_stays_down, TEST_APART),
    TEST_SCENARIO(ack_that_a_break_lost_is_given_before_the_end, TEST_APART | TEST_ON_STREAMS),
    TEST_SCENARIO(nothing_passes_a_port_until_it_is_up_again, TEST_APART),
    TEST_SCENARIO(timed_events_reach_every_context_and_leave_no_thread, TEST_ONCE),
    TEST_SCENARIO(fatal_error_flushes_all_and_ends_with_the_last_context, TEST_ALONE),
    TEST_SCENARIO(dead_device_makes_nothing, TEST_ONCE),
    TEST_SCENARIO(moment_of_a_request_is_neither_lost_nor_late, TEST_ALONE),
};

TEST_MAIN(scenarios)
