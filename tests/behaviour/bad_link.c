/* Mixed traffic over links that lose, repeat, reorder and corrupt frames. */
#include "support/traffic.h"

enum {
    QPS = 3
};

/* With a timeout of hours, recovery that waited for it would hang. */
static void run_traffic(struct test_side *side, unsigned rounds)
{
    struct test_options options = test_traffic_options();
    options.attr.timeout = TEST_TIMEOUT_HOURS;
    struct test_end *ends[QPS];
    test_connect_many(side, &options, ends, QPS);
    test_mixed_traffic(ends, QPS, rounds);
}

static struct test_link_counts run_with_faults(struct test_side *side, struct test_faults faults)
{
    faults.seed = 1 + side->is_responder;
    test_link_set_faults(side->link, side->is_responder, &faults);
    run_traffic(side, 3);
    return test_link_counts(side->link, side->is_responder);
}

static void mixed_traffic_arrives_over_a_good_link(struct test_side *side)
{
    run_traffic(side, 20);
}

static void mixed_traffic_survives_every_fault_at_once(struct test_side *side)
{
    run_traffic(side, 5);
    struct test_link_counts counts = test_link_counts(side->link, side->is_responder);
    CHECK(counts.dropped && counts.duplicated && counts.reordered && counts.corrupted);
}

static void mixed_traffic_survives_heavy_loss(struct test_side *side)
{
    CHECK_GE(run_with_faults(side, (struct test_faults){.drop_percent = 15}).dropped, 50);
}

static void mixed_traffic_survives_heavy_corruption(struct test_side *side)
{
    CHECK_GE(run_with_faults(side, (struct test_faults){.corrupt_percent = 10}).corrupted, 50);
}

static void mixed_traffic_survives_heavy_reordering(struct test_side *side)
{
    CHECK_GE(run_with_faults(side, (struct test_faults){.reorder_percent = 50}).reordered, 50);
}

/* No later frame shows the gap, whether in the first contact, a request or an answer. */
static void lone_lost_frame_is_sent_again_long_before_the_timeout(struct test_side *side)
{
    struct test_options options = test_defaults();
    options.attr.timeout = TEST_TIMEOUT_HOURS;
    struct test_end *end = test_connect(side, &options);
    for (int from = TEST_REQUESTER; from <= TEST_RESPONDER; from++) {
        for (size_t i = 0; i < 2; i++) {
            test_let_settle();
            test_barrier(side);
            if (side->is_requester)
                test_link_set_faults(side->link, from, &(struct test_faults){.drop_next = 1});
            test_transfer(end, i ? IBV_WR_RDMA_READ : IBV_WR_RDMA_WRITE, 0, 100);
        }
        CHECK_EQ(test_link_counts(side->link, from).dropped, 2);
    }
}

static const struct test_scenario scenarios[] = {
    TEST_SCENARIO(mixed_traffic_arrives_over_a_good_link, TEST_GOOD_LINKS),
    TEST_SCENARIO(mixed_traffic_survives_every_fault_at_once, TEST_BAD_LINK | TEST_EVERY_PROGRESS),
    /* Over tcp, these would only test the kernel, and slowly. */
    TEST_SCENARIO(mixed_traffic_survives_heavy_loss, TEST_RELAY | TEST_ON_FRAMES),
    TEST_SCENARIO(mixed_traffic_survives_heavy_corruption, TEST_RELAY | TEST_ON_FRAMES),
    TEST_SCENARIO(mixed_traffic_survives_heavy_reordering, TEST_RELAY | TEST_ON_FRAMES),
    TEST_SCENARIO(lone_lost_frame_is_sent_again_long_before_the_timeout, TEST_RELAY),
};

TEST_MAIN(scenarios)
