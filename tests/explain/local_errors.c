/* Failures that a QP finds by itself, and the flushes that follow. */
#include "explain/log.h"
#include "support/objects.h"
#include "support/window.h"

#include <anyverbs/anyverbs.h>
#include <sys/mman.h>

static void expect_local(struct test_end *end, enum ibv_wr_opcode opcode, struct ibv_sge entry,
                         enum ibv_wc_status status)
{
    struct test_request request;
    test_prepare(&request, end, opcode, 7, 0, 8);
    request.sge = entry;
    test_submit(end, &request);
    test_expect_send(end, 7, status);
}

static struct test_end *reconnect(struct test_end *end)
{
    test_set_state(end, IBV_QPS_RESET);
    test_advance(end, IBV_QPS_RTS);
    return end;
}

static void scatter_lists(struct test_side *side)
{
    start_log("error");
    struct test_end *end = test_connect(side, NULL);
    test_post_receive(end, 0x21, 0, 8);
    struct ibv_sge entry = test_entry(end->mr, end->memory.size - 8, 8);
    entry.length = 16;
    expect_local(end, IBV_WR_SEND, entry, IBV_WC_LOC_PROT_ERR);
    EXPECT_LINE(
        "cause: RC QP %#x failed: SEND wr_id 0x7 (16 bytes) to * completes with LOC_PROT_ERR: "
        "sg_list?0? uses 16 bytes at %#" PRIx64 " with lkey %#x, and the range ends 8 bytes past *",
        end->qp->qp_num, (uint64_t)entry.addr, entry.lkey);
    EXPECT_LINE("error: RC QP *: receive wr_id 0x21 completes with WR_FLUSH_ERR, since a send had "
                "LOC_PROT_ERR (wr_id 0x7)");
    test_post(end, IBV_WR_RDMA_READ, 8, 0, 8);
    EXPECT_LINE("RDMA_READ wr_id 0x8 completes with WR_FLUSH_ERR, since a send had LOC_PROT_ERR "
                "(wr_id 0x7)");

    entry = test_entry(test_make_mr(end, end->memory.bytes, 64, 0), 0, 8);
    expect_local(reconnect(end), IBV_WR_RDMA_READ, entry, IBV_WC_LOC_PROT_ERR);
    EXPECT_LINE("cause: * the region of that key lacks IBV_ACCESS_LOCAL_WRITE");
    expect_local(reconnect(end), IBV_WR_ATOMIC_FETCH_AND_ADD, test_entry(end->mr, 0, 4),
                 IBV_WC_LOC_LEN_ERR);
    EXPECT_LINE("cause: * (4 bytes at * LOC_LEN_ERR: its scatter list must hold 8 bytes");

    uint8_t *page = test_map_pages(4096, PROT_READ);
    entry = test_entry(test_make_mr(end, page, 4096, IBV_ACCESS_ON_DEMAND), 0, 8);
    CHECK_SYS(mprotect(page, 4096, PROT_NONE));
    expect_local(reconnect(end), IBV_WR_RDMA_WRITE, entry, IBV_WC_LOC_PROT_ERR);
    EXPECT_LINE("cause: * the key is good, but the memory is no longer mapped and readable");
    CHECK_SYS(munmap(page, 4096));

    test_post_receive(reconnect(end), 0x22, 0, 8);
    test_set_state(end, IBV_QPS_ERR);
    EXPECT_LINE(
        "receive wr_id 0x22 completes with WR_FLUSH_ERR, since the program moved the QP to ERR");
    CHECK_EQ(count_lines("cause: *"), 4);
}

static void windows(struct test_side *side)
{
    start_log("cause");
    struct test_end *end = test_connect(side, NULL);
    struct ibv_mw *window = test_make_window(end, IBV_MW_TYPE_2);
    (void)test_post_bind(end, window, test_span(end->mr, 0, 64));
    EXPECT_LINE("BIND_MW wr_id * MW_BIND_ERR: it is to cover 64 bytes at %p of lkey %#x, and the "
                "region of that key lacks IBV_ACCESS_MW_BIND",
                (void *)end->memory.bytes, end->mr->lkey);
    test_expect_send(end, TEST_BIND_ID, IBV_WC_MW_BIND_ERR);
    CHECK_EQ(test_invalidate(reconnect(end), end->mr->rkey), IBV_WC_MW_BIND_ERR);
    EXPECT_LINE("LOCAL_INV wr_id * (key %#x) * that key is a region's, not a window's",
                end->mr->rkey);
}

static void only_the_first_halt_is_a_cause(struct test_side *side)
{
    start_log("error");
    struct test_end *end = test_connect_as(side, IBV_QPT_UD);
    for (int i = 0; i < 2; i++) {
        expect_local(end, IBV_WR_SEND, test_entry(end->mr, 0, 5000), IBV_WC_LOC_LEN_ERR);
        EXPECT_LINE("%s: UD QP * failed: SEND wr_id 0x7 (5000 bytes) * a datagram holds at most *",
                    i ? "error" : "cause");
        test_set_state(end, IBV_QPS_RTS);
    }
}

static void overflow(struct test_side *side)
{
    start_log("cause");
    struct test_options options = test_defaults();
    options.cq_entries = 3;
    struct test_end *end = test_connect(side, &options);
    for (uint64_t id = 0; id < 4; id++)
        test_post(end, IBV_WR_RDMA_WRITE, id, 0, 0);
    EXPECT_LINE("a completion queue of 3 entries overflowed*");
    EXPECT_LINE("cause: RC QP %#x failed: a completion was lost, since its CQ had overflowed",
                end->qp->qp_num);
}

static void injected_status(struct test_side *side)
{
    start_log("cause");
    struct test_end *end = test_connect(side, NULL);
    CHECK_EQ(anyverbs_inject("request=1:LOC_LEN_ERR", NULL, 0), 0);
    expect_local(end, IBV_WR_RDMA_WRITE, test_entry(end->mr, 0, 8), IBV_WC_LOC_LEN_ERR);
    EXPECT_LINE(
        "RDMA_WRITE wr_id 0x7 (8 bytes at * completes with LOC_LEN_ERR: the error was injected");
}

static const struct test_scenario scenarios[] = {
    TEST_SCENARIO(scatter_lists, TEST_ALONE),
    TEST_SCENARIO(windows, TEST_ALONE),
    TEST_SCENARIO(only_the_first_halt_is_a_cause, TEST_ALONE),
    TEST_SCENARIO(overflow, TEST_ALONE),
    TEST_SCENARIO(injected_status, TEST_ALONE),
};

TEST_MAIN(scenarios)
