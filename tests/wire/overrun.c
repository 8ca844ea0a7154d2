/* The sender goes no faster than the link and the receiver can take. Counted, not timed. */
#include "support/process.h"
#include "wire/tracing.h"

#include <inttypes.h>
#include <signal.h>
#include <stdio.h>

static void send_over_a_slow_link(struct test_side *side, unsigned queue_frames)
{
    enum {
        LENGTH = 6 * TEST_MIB
    };
    struct test_end *end = trace_connect(side, LENGTH);
    struct test_faults slow = {.bytes_per_second = 10 * TEST_MIB, .queue_frames = queue_frames};
    test_link_set_faults(side->link, TEST_REQUESTER, &slow);
    test_transfer(end, IBV_WR_RDMA_WRITE, 0, LENGTH);
    if (side->is_responder)
        return;
    struct test_link_counts counts = test_link_counts(side->link, TEST_REQUESTER);
    printf("%" PRIu64 " of %" PRIu64 " frames found the queue full\n", counts.overflowed,
           counts.frames);
    CHECK_LE(counts.overflowed, counts.frames / 10);
}

static void slow_link_with_a_short_queue_is_not_overrun(struct test_side *side)
{
    send_over_a_slow_link(side, 64);
}

static void queue_shorter_than_a_batch_is_not_overrun(struct test_side *side)
{
    send_over_a_slow_link(side, 16);
}

/* What the receiver's kernel had to drop would have to be sent again. */
static void stopped_receiver_is_not_overrun(struct test_side *side)
{
    enum {
        LENGTH = 24 * TEST_MIB
    };
    struct test_end *end = trace_connect(side, LENGTH);
    pid_t responder = test_other_process(side);
    /* Opens the congestion window, so that only the receiver's can hold the sender back. */
    test_transfer(end, IBV_WR_RDMA_WRITE, 0, LENGTH);
    test_barrier(side);
    if (side->is_requester) {
        struct test_link_counts once = test_link_counts(side->link, TEST_REQUESTER);
        test_fill(end->memory.bytes, LENGTH, 1);
        test_stop_process(responder);
        test_post(end, IBV_WR_RDMA_WRITE, 1, 0, LENGTH);
        test_sleep_ms(500);
        uint64_t meanwhile = test_link_counts(side->link, TEST_REQUESTER).bytes - once.bytes;
        CHECK_SYS(kill(responder, SIGCONT));
        test_expect_done(end, IBV_WR_RDMA_WRITE, 1, LENGTH);
        uint64_t in_all = test_link_counts(side->link, TEST_REQUESTER).bytes - once.bytes;
        printf("%d bytes took %" PRIu64 ", %" PRIu64 " of them during the stop\n", LENGTH, in_all,
               meanwhile);
        CHECK_LE(meanwhile, LENGTH / 3);
        /* Headers take about half of this allowance. */
        CHECK_LE(in_all, LENGTH + LENGTH / 8);
    }
    test_barrier(side);
    test_verify(end->memory.bytes, LENGTH, 1);
}

static const struct test_scenario scenarios[] = {
    TEST_SCENARIO(slow_link_with_a_short_queue_is_not_overrun, TEST_RELAY | TEST_ON_FRAMES),
    TEST_SCENARIO(queue_shorter_than_a_batch_is_not_overrun, TEST_RELAY | TEST_ON_FRAMES),
    TEST_SCENARIO(stopped_receiver_is_not_overrun, TEST_RELAY | TEST_ON_FRAMES),
};

TEST_MAIN(scenarios)
