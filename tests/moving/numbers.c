/* A numbered stream, while its sender changes its address and backend a hundred times. It prints
 * how long the receiver heard nothing around each move, and likewise with no move. */
#include "support/memory.h"
#include "tour.h"

#include <stdio.h>
#include <stdlib.h>

enum {
    MOVES = 100,
    BETWEEN_MOVES = 50,
    OPEN = 16,
    /* The first half has no moves. */
    MESSAGES = 2 * MOVES * BETWEEN_MOVES,
    WORD = 8,
};

static void send_numbers(struct test_end *end, struct tour *tour)
{
    for (uint64_t number = 0; number < MESSAGES + OPEN; number++) {
        if (number >= OPEN)
            test_expect_send(end, number - OPEN, IBV_WC_SUCCESS);
        if (number >= MESSAGES)
            continue;
        test_store_word(end->memory.bytes + number % OPEN * WORD, number);
        test_post(end, IBV_WR_SEND, number, number % OPEN * WORD, WORD);
        if (number >= MESSAGES / 2 && number % BETWEEN_MOVES == BETWEEN_MOVES / 2)
            tour_move(tour);
    }
    CHECK_EQ(tour->moves, MOVES);
}

static int by_size(const void *a, const void *b)
{
    return (*(const int64_t *)a > *(const int64_t *)b) -
           (*(const int64_t *)a < *(const int64_t *)b);
}

static void print_gaps(const char *name, int64_t *gaps)
{
    qsort(gaps, MOVES, sizeof *gaps, by_size);
    const int64_t median = gaps[MOVES / 2];
    printf("%s: median %.3f ms, longest %.3f ms\n", name, (double)median / 1e6,
           (double)gaps[MOVES - 1] / 1e6);
    fflush(stdout);
}

static void receive_numbers(struct test_end *end)
{
    int64_t gaps[2 * MOVES] = {0};
    int64_t last = 0;
    for (uint64_t number = 0; number < MESSAGES; number++) {
        const size_t offset = number % (2 * OPEN) * WORD;
        test_expect_receive(end, number, IBV_WC_SUCCESS);
        CHECK_EQ(test_load_word(end->memory.bytes + offset), number);
        test_post_receive(end, number + 2 * OPEN, offset, WORD);
        const int64_t now = test_now_ns();
        int64_t *gap = &gaps[number / BETWEEN_MOVES];
        *gap = last && now - last > *gap ? now - last : *gap;
        last = now;
    }
    print_gaps("staying", gaps);
    print_gaps("moving", gaps + MOVES);
}

static void numbers_arrive_once_and_in_order(struct test_side *side)
{
    struct tour tour = tour_plan(side);
    struct test_options options = test_defaults();
    options.attr.min_rnr_timer = 1;
    struct test_end *end = test_connect(side, &options);
    for (uint64_t number = 0; side->is_responder && number < 2 * OPEN; number++)
        test_post_receive(end, number, number * WORD, WORD);
    test_barrier(side);
    if (side->is_requester)
        send_numbers(end, &tour);
    else
        receive_numbers(end);
    test_barrier(side);
    test_expect_no_completion(end);
}

static const struct test_scenario scenarios[] = {
    TEST_SCENARIO(numbers_arrive_once_and_in_order, TEST_APART | TEST_AUTO | TEST_LONG),
};

TEST_MAIN(scenarios)
