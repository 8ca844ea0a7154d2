/* The order of requests on one QP, fences, and which requests complete visibly. */
#include "support/work.h"

enum {
    LONG = 100000,
    SHORT = 16,
    WORD = 8
};

static void short_message_never_overtakes_a_long_one(struct test_side *side)
{
    enum {
        MESSAGES = 20,
        SLOT = 12000
    };
    struct test_end *end = test_connect(side, NULL);
    for (size_t i = 0; i < MESSAGES; i++) {
        if (side->is_responder) {
            test_post_receive(end, i, i * SLOT, SLOT);
        } else {
            test_fill(end->memory.bytes + i * SLOT, i % 2 ? SHORT : SLOT, i);
            test_post(end, IBV_WR_SEND_WITH_IMM, i, i * SLOT, i % 2 ? SHORT : SLOT);
        }
    }
    for (size_t i = 0; i < MESSAGES; i++) {
        size_t length = i % 2 ? SHORT : SLOT;
        if (side->is_responder)
            test_expect_arrival(end, IBV_WR_SEND_WITH_IMM, i, length);
        else
            test_expect_done(end, IBV_WR_SEND_WITH_IMM, i, length);
        test_consume(end->memory.bytes + i * SLOT, length, i);
    }
    test_verify_untouched(end->memory);
}

static void send_vouches_for_the_write_before_it(struct test_side *side)
{
    struct test_end *end = test_connect(side, NULL);
    for (unsigned round = 0; round < 10; round++) {
        test_barrier(side);
        if (side->is_requester) {
            test_fill(end->memory.bytes, LONG, round);
            test_post_flagged(end, IBV_WR_RDMA_WRITE, 0, 0, LONG, 0);
            test_post(end, IBV_WR_SEND, round, 0, 0);
            test_expect_done(end, IBV_WR_SEND, round, 0);
        } else {
            test_post_receive(end, round, 0, 0);
            test_expect_arrival(end, IBV_WR_SEND, round, 0);
        }
        test_consume(end->memory.bytes, LONG, round);
    }
}

/* Posts a request from one offset of the requester's memory to another of the responder's. */
static void post_across(struct test_end *end, enum ibv_wr_opcode opcode, size_t local,
                        size_t remote, size_t length, unsigned flags)
{
    struct test_request request;
    test_prepare(&request, end, opcode, opcode, local, length);
    test_set_target(&request, end->peer.address + remote, end->peer.rkey);
    request.wr.send_flags = flags;
    test_submit(end, &request);
}

static void read_sees_the_later_of_two_writes(struct test_side *side)
{
    enum {
        LENGTH = 70000
    };
    struct test_end *end = test_connect(side, NULL);
    if (side->is_responder)
        return;
    uint8_t *result = end->memory.bytes + 2 * LENGTH;
    test_fill(end->memory.bytes, LENGTH, 1);
    test_fill(end->memory.bytes + LENGTH, SHORT, 2);
    post_across(end, IBV_WR_RDMA_WRITE, 0, 0, LENGTH, 0);
    post_across(end, IBV_WR_RDMA_WRITE, LENGTH, 0, SHORT, 0);
    post_across(end, IBV_WR_RDMA_READ, 2 * LENGTH, 0, LENGTH, IBV_SEND_SIGNALED);
    test_expect_done(end, IBV_WR_RDMA_READ, IBV_WR_RDMA_READ, LENGTH);
    test_verify(result, SHORT, 2);
    test_verify_piece(result + SHORT, LENGTH - SHORT, 1, SHORT);
}

static void fenced_write_sends_what_the_read_fetched(struct test_side *side)
{
    struct test_end *end = test_connect(side, NULL);
    if (side->is_responder)
        test_fill(end->memory.bytes, LONG, 1);
    test_barrier(side);
    if (side->is_requester) {
        post_across(end, IBV_WR_RDMA_READ, 0, 0, LONG, 0);
        post_across(end, IBV_WR_RDMA_WRITE, 0, LONG, LONG, IBV_SEND_FENCE | IBV_SEND_SIGNALED);
        test_expect_done(end, IBV_WR_RDMA_WRITE, IBV_WR_RDMA_WRITE, LONG);
    }
    test_barrier(side);
    test_verify(end->memory.bytes + (side->is_responder ? LONG : 0), LONG, 1);
}

static void fenced_write_does_not_spoil_the_read_before_it(struct test_side *side)
{
    struct test_end *end = test_connect(side, NULL);
    test_fill(end->memory.bytes, LONG, side->is_responder ? 1 : 2);
    test_barrier(side);
    if (side->is_requester) {
        post_across(end, IBV_WR_RDMA_READ, LONG, 0, LONG, 0);
        post_across(end, IBV_WR_RDMA_WRITE, 0, 0, LONG, IBV_SEND_FENCE | IBV_SEND_SIGNALED);
        test_expect_done(end, IBV_WR_RDMA_WRITE, IBV_WR_RDMA_WRITE, LONG);
        test_verify(end->memory.bytes + LONG, LONG, 1);
    }
    test_barrier(side);
    test_verify(end->memory.bytes, LONG, 2);
}

static void fence_waits_for_an_atomic_too(struct test_side *side)
{
    struct test_end *end = test_connect(side, NULL);
    if (side->is_responder)
        test_store_word(end->memory.bytes, 77);
    test_barrier(side);
    if (side->is_requester) {
        post_across(end, IBV_WR_ATOMIC_FETCH_AND_ADD, 0, 0, WORD, 0);
        post_across(end, IBV_WR_RDMA_WRITE, 0, WORD, WORD, IBV_SEND_FENCE | IBV_SEND_SIGNALED);
        test_expect_done(end, IBV_WR_RDMA_WRITE, IBV_WR_RDMA_WRITE, WORD);
    }
    test_barrier(side);
    CHECK_EQ(test_load_word(end->memory.bytes + (side->is_responder ? WORD : 0)), 77);
}

static void reads_beyond_the_limit_wait_their_turn(struct test_side *side)
{
    enum {
        READS = 60,
        SLOT = 4000
    };
    struct test_options options = test_defaults();
    options.attr.max_rd_atomic = 1;
    options.attr.max_dest_rd_atomic = 1;
    struct test_end *end = test_connect(side, &options);
    if (side->is_responder)
        test_fill(end->memory.bytes, READS * SLOT, 1);
    test_barrier(side);
    if (side->is_responder)
        return;
    for (size_t i = 0; i < READS; i++)
        test_post(end, IBV_WR_RDMA_READ, i, i * SLOT, SLOT);
    for (size_t i = 0; i < READS; i++) {
        test_expect_done(end, IBV_WR_RDMA_READ, i, SLOT);
        test_verify_piece(end->memory.bytes + i * SLOT, SLOT, 1, i * SLOT);
    }
}

static void chain_of_mixed_requests_completes_in_order(struct test_side *side)
{
    enum {
        CHAIN = 30,
        SLOT = 8000
    };
    static const enum ibv_wr_opcode opcodes[] = {IBV_WR_RDMA_READ, IBV_WR_RDMA_WRITE,
                                                 IBV_WR_ATOMIC_FETCH_AND_ADD};
    static const size_t lengths[] = {SLOT, 1, WORD};
    struct test_end *end = test_connect(side, NULL);
    if (side->is_responder)
        return;
    struct test_request chain[CHAIN];
    for (size_t i = 0; i < CHAIN; i++) {
        test_prepare(&chain[i], end, opcodes[i % 3], i, i * SLOT, lengths[i % 3]);
        chain[i].wr.next = i + 1 < CHAIN ? &chain[i + 1].wr : NULL;
    }
    test_submit(end, chain);
    for (size_t i = 0; i < CHAIN; i++)
        test_expect_done(end, opcodes[i % 3], i, lengths[i % 3]);
}

static void write_with_some_signalled(struct test_side *side, bool signal_all)
{
    enum {
        WRITES = 400,
        EVERY = 8,
        SLOT = 100
    };
    struct test_options options = test_defaults();
    options.signal_all = signal_all;
    struct test_end *end = test_connect(side, &options);
    if (side->is_requester)
        test_fill(end->memory.bytes, WRITES * SLOT, 1);
    for (size_t first = 0; first < WRITES && side->is_requester; first += EVERY) {
        size_t last = first + EVERY - 1;
        for (size_t i = first; i <= last; i++)
            test_post_flagged(end, IBV_WR_RDMA_WRITE, i, i * SLOT, SLOT,
                              i == last ? IBV_SEND_SIGNALED : 0);
        for (size_t i = signal_all ? first : last; i <= last; i++)
            test_expect_done(end, IBV_WR_RDMA_WRITE, i, SLOT);
    }
    test_barrier(side);
    test_expect_no_completion(end);
    test_consume(end->memory.bytes, WRITES * SLOT, 1);
    test_verify_untouched(end->memory);
}

static void unsignalled_requests_leave_no_completion(struct test_side *side)
{
    write_with_some_signalled(side, false);
}

static void signal_all_overrides_the_flag(struct test_side *side)
{
    write_with_some_signalled(side, true);
}

static const struct test_scenario scenarios[] = {
    TEST_SCENARIO(short_message_never_overtakes_a_long_one, TEST_EVERYWHERE),
    TEST_SCENARIO(send_vouches_for_the_write_before_it, TEST_EVERYWHERE),
    TEST_SCENARIO(read_sees_the_later_of_two_writes, TEST_EVERYWHERE),
    TEST_SCENARIO(fenced_write_sends_what_the_read_fetched, TEST_EVERYWHERE),
    TEST_SCENARIO(fenced_write_does_not_spoil_the_read_before_it, TEST_EVERYWHERE),
    TEST_SCENARIO(fence_waits_for_an_atomic_too, TEST_GOOD_LINKS),
    TEST_SCENARIO(reads_beyond_the_limit_wait_their_turn, TEST_EVERYWHERE),
    TEST_SCENARIO(chain_of_mixed_requests_completes_in_order, TEST_EVERYWHERE),
    TEST_SCENARIO(unsignalled_requests_leave_no_completion, TEST_GOOD_LINKS),
    TEST_SCENARIO(signal_all_overrides_the_flag, TEST_TWO_HOSTS),
};

TEST_MAIN(scenarios)
