/* Fetch-and-add and compare-and-swap. Misuse is in remote_errors.c and local_errors.c. */
#include "support/work.h"

enum {
    WORD = 8,
    TARGET = 40
};

struct step {
    enum ibv_wr_opcode opcode;
    uint64_t compare_or_add;
    uint64_t swap;
    uint64_t after;
};

static void run_steps(struct test_side *side, uint64_t value, const struct step *steps,
                      size_t count)
{
    struct test_end *end = test_connect(side, NULL);
    uint8_t *word = end->memory.bytes + TARGET;
    if (side->is_responder)
        test_store_word(word, value);
    for (size_t i = 0; i < count; value = steps[i++].after) {
        test_note("step %zu", i);
        test_barrier(side);
        if (side->is_requester) {
            struct test_request request;
            test_prepare(&request, end, steps[i].opcode, i, TARGET, WORD);
            request.wr.wr.atomic.compare_add = steps[i].compare_or_add;
            request.wr.wr.atomic.swap = steps[i].swap;
            test_submit(end, &request);
            test_expect_done(end, steps[i].opcode, i, WORD);
        }
        test_barrier(side);
        CHECK_EQ(test_load_word(word), side->is_requester ? value : steps[i].after);
    }
    test_blank(word, WORD);
    test_verify_untouched(end->memory);
}

static void fetch_and_add_returns_the_old_value(struct test_side *side)
{
    static const struct step steps[] = {
        {IBV_WR_ATOMIC_FETCH_AND_ADD, 0, 0, 0xffffffff},
        {IBV_WR_ATOMIC_FETCH_AND_ADD, 1, 0, 0x100000000},
        {IBV_WR_ATOMIC_FETCH_AND_ADD, 0x0102030405060708, 99, 0x0102030505060708},
        {IBV_WR_ATOMIC_FETCH_AND_ADD, (uint64_t)-0x0102030505060709, 0, UINT64_MAX},
        {IBV_WR_ATOMIC_FETCH_AND_ADD, 3, 0, 2},
    };
    run_steps(side, 0xffffffff, steps, TEST_COUNT(steps));
}

static void compare_and_swap_swaps_only_on_a_match(struct test_side *side)
{
    static const struct step steps[] = {
        {IBV_WR_ATOMIC_CMP_AND_SWP, 6, 9, 7},
        {IBV_WR_ATOMIC_CMP_AND_SWP, 0x100000007, 9, 7},
        {IBV_WR_ATOMIC_CMP_AND_SWP, 7, 0x0102030405060708, 0x0102030405060708},
        {IBV_WR_ATOMIC_CMP_AND_SWP, 0x0807060504030201, 1, 0x0102030405060708},
        {IBV_WR_ATOMIC_CMP_AND_SWP, 0x0102030405060708, 0, 0},
    };
    run_steps(side, 7, steps, TEST_COUNT(steps));
}

static void result_may_land_at_any_address(struct test_side *side)
{
    struct test_end *end = test_connect(side, NULL);
    if (side->is_responder)
        test_store_word(end->memory.bytes, 1000);
    test_barrier(side);
    for (size_t offset = 0; offset < WORD && side->is_requester; offset++) {
        struct test_request request;
        test_prepare(&request, end, IBV_WR_ATOMIC_FETCH_AND_ADD, offset, 0, WORD);
        request.sge.addr += offset;
        test_submit(end, &request);
        test_expect_done(end, IBV_WR_ATOMIC_FETCH_AND_ADD, offset, WORD);
        CHECK_EQ(test_load_word(end->memory.bytes + offset), 1000 + offset);
        test_blank(end->memory.bytes + offset, WORD);
        test_verify_untouched(end->memory);
    }
}

enum {
    QPS = 4,
    BURST = 50,
    BURSTS = 10,
    TICKETS = QPS * BURST * BURSTS
};

static void draw_tickets(struct test_end **ends, bool drawn[TICKETS])
{
    for (size_t i = 0; i < QPS * BURST; i++) {
        struct test_request request;
        test_prepare(&request, ends[i % QPS], IBV_WR_ATOMIC_FETCH_AND_ADD, i, i * WORD, WORD);
        test_set_target(&request, ends[0]->peer.address, ends[0]->peer.rkey);
        test_submit(ends[i % QPS], &request);
    }
    for (size_t i = 0; i < QPS * BURST; i++) {
        test_expect_done(ends[i % QPS], IBV_WR_ATOMIC_FETCH_AND_ADD, i, WORD);
        uint64_t ticket = test_load_word(ends[i % QPS]->memory.bytes + i * WORD);
        CHECK(ticket < TICKETS && !drawn[ticket]);
        drawn[ticket] = true;
    }
}

/* On a bad link this also shows that a repeated request isn't carried out twice. */
static void contending_qps_never_draw_the_same_ticket(struct test_side *side)
{
    struct test_end *ends[QPS];
    test_connect_many(side, NULL, ends, QPS);
    if (side->is_responder)
        test_store_word(ends[0]->memory.bytes, 0);
    test_barrier(side);
    bool drawn[TICKETS] = {false};
    for (int burst = 0; burst < BURSTS && side->is_requester; burst++)
        draw_tickets(ends, drawn);
    test_barrier(side);
    if (side->is_responder)
        CHECK_EQ(test_load_word(ends[0]->memory.bytes), TICKETS);
}

static void one_of_several_contenders_wins_a_swap(struct test_side *side)
{
    enum {
        ROUNDS = 100
    };
    struct test_end *ends[QPS];
    test_connect_many(side, NULL, ends, QPS);
    if (side->is_responder)
        test_store_word(ends[0]->memory.bytes, 0);
    test_barrier(side);
    for (uint64_t round = 0; round < ROUNDS && side->is_requester; round++) {
        for (size_t i = 0; i < QPS; i++) {
            struct test_request request;
            test_prepare(&request, ends[i], IBV_WR_ATOMIC_CMP_AND_SWP, round, 0, WORD);
            test_set_target(&request, ends[0]->peer.address, ends[0]->peer.rkey);
            request.wr.wr.atomic.compare_add = round;
            request.wr.wr.atomic.swap = round + 1;
            test_submit(ends[i], &request);
        }
        int winners = 0;
        for (size_t i = 0; i < QPS; i++) {
            test_expect_done(ends[i], IBV_WR_ATOMIC_CMP_AND_SWP, round, WORD);
            uint64_t seen = test_load_word(ends[i]->memory.bytes);
            CHECK(seen == round || seen == round + 1);
            winners += seen == round;
        }
        CHECK_EQ(winners, 1);
    }
}

static const struct test_scenario scenarios[] = {
    TEST_SCENARIO(fetch_and_add_returns_the_old_value, TEST_GOOD_LINKS),
    TEST_SCENARIO(compare_and_swap_swaps_only_on_a_match, TEST_GOOD_LINKS),
    TEST_SCENARIO(result_may_land_at_any_address, TEST_TWO_HOSTS),
    TEST_SCENARIO(contending_qps_never_draw_the_same_ticket, TEST_TWO_HOSTS | TEST_EVERY_PROGRESS),
    TEST_SCENARIO(contending_qps_never_draw_the_same_ticket, TEST_ONE_PROCESS | TEST_BAD_LINK),
    TEST_SCENARIO(one_of_several_contenders_wins_a_swap, TEST_GOOD_LINKS),
};

TEST_MAIN(scenarios)
