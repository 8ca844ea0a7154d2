/* One message at a time: every kind, size and alignment. */
#include "support/work.h"

#include <stdlib.h>

static void transfer_each_kind(struct test_end *end, size_t offset, size_t length)
{
    for (size_t i = 0; i < TEST_DATA_OPCODES; i++)
        test_transfer(end, test_data_opcodes[i], offset, length);
}

static void transfer_around(struct test_end *end, size_t boundary)
{
    for (size_t length = boundary - 1; length <= boundary + 1; length++)
        transfer_each_kind(end, length % 13, length);
}

static void expect_nothing_more(struct test_end *end)
{
    test_barrier(end->side);
    test_expect_no_completion(end);
    test_expect_no_event(end);
    test_verify_untouched(end->memory);
}

static void every_kind_arrives_at_every_size(struct test_side *side)
{
    static const size_t boundaries[] = {1, 8, 64, 1024, 1472, 4096, 32768, 65536, 200000};
    struct test_end *end = test_connect(side, NULL);
    for (size_t i = 0; i < TEST_COUNT(boundaries); i++)
        transfer_around(end, boundaries[i]);
    expect_nothing_more(end);
}

static void messages_larger_than_any_window_arrive(struct test_side *side)
{
    struct test_options options = test_defaults();
    options.memory_bytes = (side->link ? 2 : 9) * TEST_MIB;
    struct test_end *end = test_connect(side, &options);
    transfer_each_kind(end, 3, options.memory_bytes - 3);
    expect_nothing_more(end);
}

/* Wherever the headers make a frame end, this passes over it. */
static void sizes_around_a_full_frame_arrive(struct test_side *side)
{
    struct test_end *end = test_connect(side, NULL);
    for (size_t length = 1300; length <= 1520; length++)
        test_transfer(end, test_data_opcodes[length % TEST_DATA_OPCODES], 0, length);
    for (size_t length = 1300; length <= 1520; length++)
        test_transfer(end, IBV_WR_SEND, 0, length);
    expect_nothing_more(end);
}

static void sizes_around_fragment_boundaries_arrive(struct test_side *side)
{
    enum {
        FRAGMENT = 5000
    };
    CHECK_SYS(setenv("ANYVERBS_FRAGMENT_SIZE", "5000", 1));
    struct test_end *end = test_connect(side, NULL);
    for (size_t fragments = 1; fragments <= 3; fragments++)
        transfer_around(end, fragments * FRAGMENT);
    expect_nothing_more(end);
}

static void sides_may_differ_in_fragment_size(struct test_side *side)
{
    CHECK_SYS(setenv("ANYVERBS_FRAGMENT_SIZE", side->is_requester ? "256" : "70001", 1));
    struct test_end *end = test_connect(side, NULL);
    transfer_around(end, 512);
    transfer_around(end, 140002);
    expect_nothing_more(end);
}

static void any_alignment_works(struct test_side *side)
{
    struct test_end *end = test_connect(side, NULL);
    for (size_t offset = 0; offset <= 16; offset++)
        transfer_each_kind(end, offset, 3000 + offset * 3);
    transfer_each_kind(end, end->memory.size - 1, 1);
    transfer_each_kind(end, 0, end->memory.size);
    expect_nothing_more(end);
}

static void every_path_mtu_works(struct test_side *side)
{
    struct test_options options = test_defaults();
    for (enum ibv_mtu mtu = IBV_MTU_256; mtu <= IBV_MTU_4096; mtu++) {
        options.attr.path_mtu = mtu;
        struct test_end *end = test_connect(side, &options);
        transfer_around(end, (size_t)128 << mtu);
        transfer_each_kind(end, 0, 20000);
    }
}

static uint32_t next_send_psn(struct test_end *end)
{
    struct ibv_qp_attr attr;
    struct ibv_qp_init_attr init;
    CHECK_EQ(ibv_query_qp(end->qp, &attr, IBV_QP_SQ_PSN, &init), 0);
    return attr.sq_psn;
}

static void empty_rdma_checks_no_key_and_uses_one_psn(struct test_side *side)
{
    test_need_the_responder();
    static const enum ibv_wr_opcode opcodes[] = {IBV_WR_RDMA_WRITE, IBV_WR_RDMA_READ};
    struct test_end *end = test_connect(side, NULL);
    for (size_t i = 0; i < 2 * TEST_COUNT(opcodes) && side->is_requester; i++) {
        uint32_t psn = next_send_psn(end);
        struct test_request request;
        test_prepare(&request, end, opcodes[i / 2], i, 0, 0);
        request.wr.num_sge = (int)(i % 2);
        test_set_target(&request, 0xdead0000, 0x12345678);
        test_submit(end, &request);
        test_expect_done(end, opcodes[i / 2], i, 0);
        CHECK_EQ(next_send_psn(end), (psn + 1) & 0xffffff);
    }
    test_ping(end);
    expect_nothing_more(end);
}

static void receive_without_entries_carries_the_immediate(struct test_side *side)
{
    enum {
        LENGTH = 5000
    };
    struct test_end *end = test_connect(side, NULL);
    if (side->is_requester) {
        test_fill(end->memory.bytes, LENGTH, 1);
        test_post(end, IBV_WR_RDMA_WRITE_WITH_IMM, 1, 0, LENGTH);
        test_post(end, IBV_WR_SEND_WITH_IMM, 2, 0, 0);
        test_expect_done(end, IBV_WR_RDMA_WRITE_WITH_IMM, 1, LENGTH);
        test_expect_done(end, IBV_WR_SEND_WITH_IMM, 2, 0);
    } else {
        test_post_scatter(end, 1, NULL, 0);
        test_post_scatter(end, 2, NULL, 0);
        test_expect_arrival(end, IBV_WR_RDMA_WRITE_WITH_IMM, 1, LENGTH);
        test_expect_arrival(end, IBV_WR_SEND_WITH_IMM, 2, 0);
    }
    test_consume(end->memory.bytes, LENGTH, 1);
    expect_nothing_more(end);
}

static void write_with_immediate_leaves_the_receive_buffer_alone(struct test_side *side)
{
    enum {
        LENGTH = 300,
        ELSEWHERE = 10000
    };
    struct test_end *end = test_connect(side, NULL);
    if (side->is_requester) {
        test_fill(end->memory.bytes, LENGTH, 1);
        test_post(end, IBV_WR_RDMA_WRITE_WITH_IMM, 1, 0, LENGTH);
        test_expect_done(end, IBV_WR_RDMA_WRITE_WITH_IMM, 1, LENGTH);
    } else {
        test_post_receive(end, 1, ELSEWHERE, LENGTH / 2);
        test_expect_arrival(end, IBV_WR_RDMA_WRITE_WITH_IMM, 1, LENGTH);
    }
    test_consume(end->memory.bytes, LENGTH, 1);
    expect_nothing_more(end);
}

static void qp_can_be_its_own_peer(struct test_side *side)
{
    enum {
        LENGTH = 100000
    };
    struct test_end *end = test_connect(side, NULL);
    test_ping(end);
    struct test_request request;
    test_fill(end->memory.bytes, LENGTH, 1);
    test_prepare(&request, end, IBV_WR_RDMA_WRITE, 1, 0, LENGTH);
    test_set_target(&request, end->peer.address + LENGTH, end->peer.rkey);
    test_submit(end, &request);
    test_expect_done(end, IBV_WR_RDMA_WRITE, 1, LENGTH);
    test_consume(end->memory.bytes, LENGTH, 1);
    test_consume(end->memory.bytes + LENGTH, LENGTH, 1);
    expect_nothing_more(end);
}

static const struct test_scenario scenarios[] = {
    TEST_SCENARIO(every_kind_arrives_at_every_size, TEST_GOOD_LINKS | TEST_EVERY_PROGRESS),
    TEST_SCENARIO(every_kind_arrives_at_every_size, TEST_RELAY | TEST_BAD_LINK),
    TEST_SCENARIO(messages_larger_than_any_window_arrive, TEST_EVERYWHERE),
    TEST_SCENARIO(sizes_around_a_full_frame_arrive, TEST_TWO_HOSTS | TEST_RELAY),
    TEST_SCENARIO(sizes_around_fragment_boundaries_arrive, TEST_TWO_PROCESSES | TEST_BAD_LINK),
    TEST_SCENARIO(sides_may_differ_in_fragment_size, TEST_TWO_HOSTS | TEST_RELAY),
    TEST_SCENARIO(any_alignment_works, TEST_GOOD_LINKS),
    TEST_SCENARIO(every_path_mtu_works, TEST_TWO_HOSTS),
    TEST_SCENARIO(empty_rdma_checks_no_key_and_uses_one_psn, TEST_GOOD_LINKS),
    TEST_SCENARIO(receive_without_entries_carries_the_immediate, TEST_GOOD_LINKS),
    TEST_SCENARIO(write_with_immediate_leaves_the_receive_buffer_alone, TEST_TWO_HOSTS),
    TEST_SCENARIO(qp_can_be_its_own_peer, TEST_ALONE | TEST_EVERY_PROGRESS),
};

TEST_MAIN(scenarios)
