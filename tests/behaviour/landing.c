/* Programs that watch their memory and not their CQ. */
#include "support/work.h"

#include <stdlib.h>

static void await_last_byte(const uint8_t *bytes, size_t length)
{
    WAIT_WHILE(test_load_byte(bytes + length - 1) == TEST_BLANK)
    {
    }
}

/* More than sockets and windows hold, so that the post itself can't have sent it all. */
static void data_moves_while_neither_side_makes_a_call(struct test_side *side)
{
    struct test_options options = test_defaults();
    options.memory_bytes = (side->link ? 1 : 12) * TEST_MIB;
    struct test_end *end = test_connect(side, &options);
    static const enum ibv_wr_opcode opcodes[] = {IBV_WR_RDMA_WRITE, IBV_WR_SEND, IBV_WR_RDMA_READ};
    for (size_t i = 0; i < TEST_COUNT(opcodes); i++) {
        bool is_source = side->is_responder == (opcodes[i] == IBV_WR_RDMA_READ);
        test_note("%s", test_opcode_name(opcodes[i]));
        if (is_source)
            test_fill(end->memory.bytes, end->memory.size, i);
        if (side->is_responder && opcodes[i] == IBV_WR_SEND)
            test_post_receive(end, i, 0, end->memory.size);
        test_barrier(side);
        if (side->is_requester)
            test_post(end, opcodes[i], i, 0, end->memory.size);
        if (!is_source) {
            await_last_byte(end->memory.bytes, end->memory.size);
            test_consume(end->memory.bytes, end->memory.size, i);
        }
        test_barrier(side);
        if (side->is_requester)
            test_expect_send(end, i, IBV_WC_SUCCESS);
        if (is_source)
            test_blank(end->memory.bytes, end->memory.size);
    }
}

static void daemons_take_over_when_polling_stops(struct test_side *side)
{
    enum {
        LENGTH = 8,
        OFFSET = 1000
    };
    struct test_end *end = test_connect(side, NULL);
    for (unsigned round = 0; round < 5; round++) {
        test_ping(end);
        for (int i = 0; i < 2000; i++)
            test_expect_no_completion(end);
        test_barrier(side);
        if (side->is_requester) {
            test_fill(end->memory.bytes + OFFSET, LENGTH, round);
            test_post(end, IBV_WR_RDMA_WRITE, round, OFFSET, LENGTH);
            test_expect_send(end, round, IBV_WC_SUCCESS);
        } else {
            await_last_byte(end->memory.bytes + OFFSET, LENGTH);
        }
        test_consume(end->memory.bytes + OFFSET, LENGTH, round);
    }
}

/* The device may hold small requests back to share a frame, but not until the next call. */
static void burst_leaves_without_a_further_call(struct test_side *side)
{
    enum {
        BURST = 50,
        SLOT = 8
    };
    struct test_end *end = test_connect(side, NULL);
    test_ping(end);
    if (side->is_requester) {
        test_fill(end->memory.bytes, BURST * SLOT, 1);
        for (size_t i = 0; i < BURST; i++)
            test_post_flagged(end, IBV_WR_RDMA_WRITE, i, i * SLOT, SLOT, 0);
    } else {
        await_last_byte(end->memory.bytes, BURST * SLOT);
        test_verify(end->memory.bytes, BURST * SLOT, 1);
    }
}

/* Each side sees the last byte, verifies all the others and overwrites them, as NetPIPE does. A
 * byte stored too late fails the first step, and one stored again fails the next round. */
static void play_by_last_byte(struct test_side *side, enum ibv_wr_opcode opcode)
{
    enum {
        ROUNDS = 48,
        HALF = 128 * TEST_KIB
    };
    static const size_t lengths[] = {HALF, 1, 12000, 9, 1500, 65536, 5001};
    struct test_end *end = test_connect(side, NULL);
    size_t mine = side->is_requester ? 0 : HALF;
    uint8_t *inbox = end->memory.bytes + HALF - mine;
    for (size_t i = 0; i < ROUNDS / 2 && opcode == IBV_WR_SEND; i++)
        test_post_receive(end, i, HALF - mine, HALF);
    test_barrier(side);
    for (unsigned round = 0; round < ROUNDS; round++) {
        size_t length = lengths[round % TEST_COUNT(lengths)];
        test_note("round %u, %zu bytes", round, length);
        if (side->is_responder == round % 2) {
            test_verify_blank(inbox, HALF);
            test_fill(end->memory.bytes + mine, length, round);
            test_post_flagged(end, opcode, round, mine, length, 0);
        } else {
            await_last_byte(inbox, length);
            test_consume(inbox, length, round);
        }
    }
    test_barrier(side);
    test_let_settle();
    test_verify_blank(inbox, HALF);
}

static void last_byte_of_a_write_lands_last_and_once(struct test_side *side)
{
    play_by_last_byte(side, IBV_WR_RDMA_WRITE);
}

static void last_byte_of_a_send_lands_last_and_once(struct test_side *side)
{
    play_by_last_byte(side, IBV_WR_SEND);
}

static void last_byte_lands_last_of_many_fragments(struct test_side *side)
{
    CHECK_SYS(setenv("ANYVERBS_FRAGMENT_SIZE", "5000", 1));
    play_by_last_byte(side, IBV_WR_RDMA_WRITE);
}

static void nothing_is_stored_twice_when_every_frame_comes_twice(struct test_side *side)
{
    struct test_faults faults = {.seed = 1, .duplicate_percent = 100, .reorder_percent = 30};
    test_link_set_faults(side->link, side->is_responder, &faults);
    play_by_last_byte(side, IBV_WR_RDMA_WRITE);
    CHECK_GE(test_link_counts(side->link, side->is_responder).duplicated, 100);
}

/* With its confirmations lost, the requester sends again what the program has already used. */
static void nothing_is_stored_again_when_acknowledgements_are_lost(struct test_side *side)
{
    enum {
        LENGTH = 3000
    };
    struct test_end *end = test_connect(side, NULL);
    test_ping(end);
    if (side->is_responder)
        test_link_set_faults(side->link, TEST_RESPONDER,
                             &(struct test_faults){.drop_percent = 100});
    test_barrier(side);
    if (side->is_requester) {
        test_fill(end->memory.bytes, LENGTH, 1);
        test_post(end, IBV_WR_RDMA_WRITE, 1, 0, LENGTH);
        test_expect_send(end, 1, IBV_WC_SUCCESS);
    } else {
        await_last_byte(end->memory.bytes, LENGTH);
        uint64_t sent = test_link_counts(side->link, TEST_REQUESTER).frames;
        test_consume(end->memory.bytes, LENGTH, 1);
        WAIT_WHILE(test_link_counts(side->link, TEST_REQUESTER).frames == sent)
        {
        }
        test_link_set_faults(side->link, TEST_RESPONDER, &(struct test_faults){0});
    }
    test_barrier(side);
    if (side->is_responder)
        test_verify_untouched(end->memory);
}

static const struct test_scenario scenarios[] = {
    TEST_SCENARIO(data_moves_while_neither_side_makes_a_call, TEST_EVERYWHERE),
    TEST_SCENARIO(daemons_take_over_when_polling_stops, TEST_TWO_HOSTS | TEST_EVERY_PROGRESS),
    TEST_SCENARIO(burst_leaves_without_a_further_call, TEST_TWO_HOSTS | TEST_EVERY_PROGRESS),
    TEST_SCENARIO(last_byte_of_a_write_lands_last_and_once, TEST_EVERYWHERE),
    TEST_SCENARIO(last_byte_of_a_send_lands_last_and_once, TEST_EVERYWHERE),
    TEST_SCENARIO(last_byte_lands_last_of_many_fragments, TEST_TWO_HOSTS | TEST_BAD_LINK),
    TEST_SCENARIO(nothing_is_stored_twice_when_every_frame_comes_twice, TEST_RELAY),
    TEST_SCENARIO(nothing_is_stored_again_when_acknowledgements_are_lost, TEST_RELAY),
};

TEST_MAIN(scenarios)
