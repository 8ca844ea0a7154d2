/* Only what was lost is sent again. */
#include "wire/tracing.h"

#include <stdio.h>

enum {
    LENGTH = 4 * TEST_MIB
};

struct frame_counts {
    size_t lost;
    size_t repeated;
    size_t needless;
};

static struct frame_counts count_data_frames(const struct trace *trace)
{
    struct frame_counts counts = {0};
    const struct test_frame *previous = NULL;
    for (const struct trace_piece *piece = trace->pieces; piece < trace->pieces + trace->count;
         piece++) {
        if (piece->frame == previous)
            continue;
        previous = piece->frame;
        counts.lost += piece->frame->lost;
        counts.repeated += piece->is_repeat;
        counts.needless += piece->is_needless;
    }
    printf("data frames: %zu lost, %zu repeated, %zu of those needlessly\n", counts.lost,
           counts.repeated, counts.needless);
    return counts;
}

/* A sender can't tell a late answer from a loss, and may probe with a frame that did arrive. To
 * resend a fragment or a window for each loss would cost dozens. */
static void expect_selective_repeat(struct test_side *side, enum ibv_wr_opcode opcode,
                                    struct test_faults faults)
{
    struct test_end *end = trace_connect(side, LENGTH);
    test_link_set_faults(side->link, opcode == IBV_WR_RDMA_READ ? TEST_RESPONDER : TEST_REQUESTER,
                         &faults);
    const struct trace *trace = trace_message(end, opcode, LENGTH);
    if (!trace)
        return;
    struct frame_counts counts = count_data_frames(trace);
    CHECK_GE(counts.lost, 100);
    CHECK_GE(counts.repeated, counts.lost);
    CHECK_LE(counts.needless, counts.lost / 3);
}

static void only_lost_frames_of_a_write_are_repeated(struct test_side *side)
{
    expect_selective_repeat(side, IBV_WR_RDMA_WRITE,
                            (struct test_faults){.seed = 1, .drop_percent = 5});
}

static void only_lost_frames_of_a_read_are_repeated(struct test_side *side)
{
    expect_selective_repeat(side, IBV_WR_RDMA_READ,
                            (struct test_faults){.seed = 2, .drop_percent = 5});
}

static void only_corrupted_frames_of_a_send_are_repeated(struct test_side *side)
{
    expect_selective_repeat(side, IBV_WR_SEND,
                            (struct test_faults){.seed = 3, .corrupt_percent = 5});
}

static void lost_acknowledgements_cost_next_to_no_data(struct test_side *side)
{
    struct test_end *end = trace_connect(side, LENGTH);
    test_link_set_faults(side->link, TEST_RESPONDER,
                         &(struct test_faults){.seed = 4, .drop_percent = 30});
    const struct trace *trace = trace_message(end, IBV_WR_RDMA_WRITE, LENGTH);
    if (!trace)
        return;
    CHECK_GE(test_link_counts(side->link, TEST_RESPONDER).dropped, 1);
    CHECK_LE(count_data_frames(trace).needless, LENGTH / TEST_MAX_FRAME_BYTES / 20);
}

static const struct test_scenario scenarios[] = {
    TEST_SCENARIO(only_lost_frames_of_a_write_are_repeated, TEST_RELAY | TEST_ON_FRAMES),
    TEST_SCENARIO(only_lost_frames_of_a_read_are_repeated, TEST_RELAY | TEST_ON_FRAMES),
    TEST_SCENARIO(only_corrupted_frames_of_a_send_are_repeated, TEST_RELAY | TEST_ON_FRAMES),
    TEST_SCENARIO(lost_acknowledgements_cost_next_to_no_data, TEST_RELAY | TEST_ON_FRAMES),
};

TEST_MAIN(scenarios)
