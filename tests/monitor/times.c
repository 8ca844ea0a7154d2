/* What counts as waiting. A sleep lasts at least as long as it was asked to, and the tests rest on
 * nothing else about time. */
#include "core/system.h"
#include "reading.h"
#include "support/process.h"
#include "support/work.h"

#include <anyverbs/anyverbs.h>
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    SPELL_MS = 40,
    SPELL = SPELL_MS * 1000 * 1000,
};

static struct anyverbs_figures figures_now(int region)
{
    struct anyverbs_figures *figures;
    CHECK_EQ(anyverbs_read_figures(region, &figures), 0);
    const struct anyverbs_figures copy = *figures;
    anyverbs_free_figures(figures);
    CHECK_EQ(copy.useful_ns + copy.waiting_ns, copy.timing ? copy.elapsed_ns : 0);
    return copy;
}

static struct anyverbs_figures whole_run(void)
{
    return figures_now(ANYVERBS_WHOLE_RUN);
}

static void poll_in_vain(const struct test_end *end, int times)
{
    struct ibv_wc wc;
    while (times-- > 0)
        CHECK_EQ(ibv_poll_cq(end->recv_cq, 1, &wc), 0);
}

/* By both clocks, since a virtual machine books CPU time in lumps. */
static void compute(av_time length)
{
    const av_time end = av_clock() + length;
    const av_time cpu_end = av_read_clock(CLOCK_THREAD_CPUTIME_ID) + length;
    while (av_read_clock(CLOCK_THREAD_CPUTIME_ID) < cpu_end || av_clock() < end)
        continue;
}

static void time_runs_from_the_first_connection_to_the_last_qp(struct test_side *side)
{
    struct test_end *end = test_open(side, NULL);
    test_sleep_ms(1);
    CHECK_EQ(whole_run().elapsed_ns, 0);
    test_join(end, test_open(side, NULL));
    compute(SPELL);
    CHECK_GE(whole_run().useful_ns, SPELL);
    CHECK_GE(whole_run().cpu_ns, SPELL);
    CHECK_EQ(whole_run().waiting_ns, 0);
    CHECK_EQ(whole_run().timing, ANYVERBS_TIMING_ESTIMATED);
    test_close_all(side);
    const uint64_t elapsed = whole_run().elapsed_ns;
    test_sleep_ms(1);
    CHECK_EQ(whole_run().elapsed_ns, elapsed);
}

static void polling_in_vain_is_waiting(struct test_side *side)
{
    const struct test_end *end = test_connect(side, NULL);
    WAIT_WHILE(whole_run().waiting_ns < SPELL)
    poll_in_vain(end, 1000);
}

static void sleeping_between_polls_is_waiting(struct test_side *side)
{
    const struct test_end *end = test_connect(side, NULL);
    poll_in_vain(end, 2);
    test_sleep_ms(SPELL_MS);
    poll_in_vain(end, 1);
    CHECK_GE(whole_run().waiting_ns, SPELL / 2);
}

static uint64_t useful_part_of_computing(const struct test_end *end)
{
    const uint64_t before = whole_run().useful_ns;
    for (int i = 0; i < 100; i++) {
        poll_in_vain(end, 2);
        compute(SPELL / 100);
    }
    poll_in_vain(end, 1);
    return whole_run().useful_ns - before;
}

/* A try fails if the machine's host takes the core away for long. */
static void computing_between_polls_is_useful(struct test_side *side)
{
    const struct test_end *end = test_connect(side, NULL);
    WAIT_WHILE(useful_part_of_computing(end) < SPELL * 9 / 10)
    continue;
}

static void what_follows_a_drain_or_precedes_a_post_is_useful(struct test_side *side)
{
    struct test_end *end = test_connect(side, NULL);
    poll_in_vain(end, 1);
    test_sleep_ms(SPELL_MS);
    poll_in_vain(end, 10);
    test_sleep_ms(SPELL_MS);
    test_post(end, IBV_WR_RDMA_WRITE, 1, 0, 1);
    test_expect_send(end, 1, IBV_WC_SUCCESS);
    CHECK_GE(whole_run().useful_ns, 2 * SPELL);
}

static struct test_end *connect_with_channel(struct test_side *side)
{
    struct test_options options = test_defaults();
    options.with_channel = true;
    return test_connect(side, &options);
}

static void take_event(const struct test_end *end)
{
    struct ibv_cq *cq;
    void *user;
    CHECK_SYS(ibv_get_cq_event(end->channel, &cq, &user));
    ibv_ack_cq_events(cq, 1);
}

static void others_see_a_wait_in_progress(struct test_side *side)
{
    struct test_end *end = connect_with_channel(side);
    const pid_t other = test_other_process(side);
    if (side->is_responder) {
        test_post_receive(end, 1, 0, 8);
        CHECK_EQ(ibv_req_notify_cq(end->recv_cq, 0), 0);
        take_event(end);
        test_expect_receive(end, 1, IBV_WC_SUCCESS);
        CHECK_GE(whole_run().waiting_ns, SPELL / 2);
    } else {
        WAIT_WHILE(figures_of(other)->waiting < SPELL)
        test_sleep_ms(1);
        test_post(end, IBV_WR_SEND, 1, 0, 8);
        test_expect_send(end, 1, IBV_WC_SUCCESS);
    }
}

static void sleeping_on_the_channels_descriptor_is_waiting(struct test_side *side)
{
    struct test_end *end = connect_with_channel(side);
    /* A try fails if the process is kept from its event for long. */
    WAIT_WHILE(whole_run().waiting_ns < SPELL / 2)
    {
        test_post_receive(end, 1, 0, 8);
        CHECK_EQ(ibv_req_notify_cq(end->recv_cq, 0), 0);
        CHECK_EQ(poll(&(struct pollfd){end->channel->fd, POLLIN, 0}, 1, SPELL_MS), 0);
        struct ibv_qp_attr attr = {.qp_state = IBV_QPS_ERR};
        CHECK_EQ(ibv_modify_qp(end->qp, &attr, IBV_QP_STATE), 0);
        take_event(end);
        test_expect_receive(end, 1, IBV_WC_WR_FLUSH_ERR);
        test_reconnect(end);
    }
}

static void *cause_and_take_event(void *end)
{
    test_set_state(end, IBV_QPS_ERR);
    take_event(end);
    return NULL;
}

static void time_before_a_threads_first_call_is_no_wait(struct test_side *side)
{
    struct test_end *end = connect_with_channel(side);
    pthread_t thread;
    test_post_receive(end, 1, 0, 8);
    CHECK_EQ(ibv_req_notify_cq(end->recv_cq, 0), 0);
    compute(SPELL);
    CHECK_EQ(pthread_create(&thread, NULL, cause_and_take_event, end), 0);
    CHECK_EQ(pthread_join(thread, NULL), 0);
    CHECK_GE(whole_run().useful_ns, SPELL);
}

static _Atomic bool has_caused_event;

static void *cause_event_later(void *end)
{
    test_sleep_ms(SPELL_MS);
    test_set_state(end, IBV_QPS_ERR);
    has_caused_event = true;
    return NULL;
}

static void sleep_that_no_event_would_end_is_useful(struct test_side *side)
{
    if (access("/proc/self/syscall", R_OK) != 0)
        test_skip("the kernel doesn't say what a thread is blocked in");
    struct test_end *end = connect_with_channel(side);
    pthread_t thread;
    test_post_receive(end, 1, 0, 8);
    CHECK_EQ(ibv_req_notify_cq(end->recv_cq, 0), 0);
    CHECK_EQ(pthread_create(&thread, NULL, cause_event_later, end), 0);
    while (!has_caused_event)
        test_sleep_ms(1);
    take_event(end);
    CHECK_EQ(pthread_join(thread, NULL), 0);
    CHECK_GE(whole_run().useful_ns, SPELL);
}

static void cost_of_short_sleeps_is_waiting_too(struct test_side *side)
{
    enum {
        NAPS = 20,
        LEAST_COST = 5000,
    };
    if (TEST_UNDER_TSAN)
        test_skip("under ThreadSanitizer, the time between two polls looks like work");
    const struct test_end *end = test_connect(side, NULL);
    const int naps = anyverbs_region("naps");
    uint64_t useful = UINT64_MAX;
    /* A try fails if the thread is often interrupted. */
    WAIT_WHILE(useful >= NAPS * LEAST_COST)
    {
        const uint64_t before = figures_now(naps).useful_ns;
        poll_in_vain(end, 2);
        CHECK_EQ(anyverbs_region_begin(naps), 0);
        for (int i = 0; i < NAPS; i++) {
            compute(LEAST_COST);
            usleep(100);
            poll_in_vain(end, 1);
        }
        CHECK_EQ(anyverbs_region_end(naps), 0);
        useful = figures_now(naps).useful_ns - before;
    }
}

static void *wait_a_spell(void *end)
{
    poll_in_vain(end, 2);
    test_sleep_ms(SPELL_MS);
    poll_in_vain(end, 1);
    return NULL;
}

static void threads_that_follow_each_other_add_up(struct test_side *side)
{
    struct test_end *end = test_connect(side, NULL);
    for (int i = 0; i < 3; i++) {
        pthread_t thread;
        CHECK_EQ(pthread_create(&thread, NULL, wait_a_spell, end), 0);
        CHECK_EQ(pthread_join(thread, NULL), 0);
    }
    CHECK_GE(whole_run().waiting_ns, 2 * SPELL);
}

static void regions_nest_and_add_up(struct test_side *side)
{
    struct test_end *end = test_connect(side, NULL);
    const int outer = anyverbs_region("step");
    const int inner = anyverbs_region("solve");
    CHECK_EQ(anyverbs_region("step"), outer);
    CHECK_EQ(figures_now(outer).visits, 0);
    for (int i = 0; i < 2; i++) {
        CHECK_EQ(anyverbs_region_begin(outer), 0);
        CHECK_EQ(anyverbs_region_begin(inner), 0);
        CHECK_EQ(anyverbs_region_begin(inner), 0);
        CHECK_EQ(anyverbs_region_end(inner), 0);
        test_sleep_ms(SPELL_MS);
        CHECK_EQ(anyverbs_region_end(inner), 0);
        test_post(end, IBV_WR_RDMA_WRITE, 1, 0, 1);
        test_expect_send(end, 1, IBV_WC_SUCCESS);
        wait_a_spell(end);
        test_ping_locally(end, end);
        CHECK_EQ(anyverbs_region_end(outer), 0);
    }
    CHECK_EQ(figures_now(inner).visits, 2);
    CHECK_EQ(figures_now(inner).waiting_ns, 0);
    CHECK_GE(figures_now(inner).useful_ns, 2 * SPELL);
    CHECK_GE(figures_now(outer).waiting_ns, SPELL);
    CHECK_GE(figures_now(outer).useful_ns, figures_now(inner).useful_ns);
    CHECK_EQ(own_figures()->region_count, 2);
    CHECK(strcmp(own_figures()->regions[1].name, "solve") == 0);
}

static void bad_regions_are_refused(struct test_side *side)
{
    (void)side;
    struct anyverbs_figures *figures;
    char name[AV_NAME_BYTES + 1] = "";
    CHECK_EQ(anyverbs_region(NULL), -EINVAL);
    CHECK_EQ(anyverbs_region(name), -EINVAL);
    memset(name, 'x', AV_NAME_BYTES);
    CHECK_EQ(anyverbs_region(name), -ENAMETOOLONG);
    CHECK_EQ(anyverbs_region(name + 1), 1);
    CHECK_EQ(anyverbs_region_end(1), -EINVAL);
    CHECK_EQ(anyverbs_region_begin(ANYVERBS_WHOLE_RUN), -EINVAL);
    CHECK_EQ(anyverbs_region_begin(2), -EINVAL);
    CHECK_EQ(anyverbs_read_figures(-ENOSPC, &figures), -EINVAL);
    for (int region = 2; region <= AV_MOST_REGIONS + 1; region++) {
        snprintf(name, sizeof name, "%d", region);
        CHECK_EQ(anyverbs_region(name), region <= AV_MOST_REGIONS ? region : -ENOSPC);
    }
    CHECK_EQ(anyverbs_region("2"), 2);
}

static void counts_alone_have_no_times(struct test_side *side)
{
    setenv("ANYVERBS_MONITOR", "counts", 1);
    struct test_end *end = test_connect(side, NULL);
    test_ping_locally(end, end);
    wait_a_spell(end);
    CHECK_EQ(whole_run().timing, ANYVERBS_TIMING_NONE);
    CHECK_EQ(whole_run().sent_messages, 1);
    CHECK_GE(whole_run().elapsed_ns, SPELL);
}

static const struct test_scenario scenarios[] = {
    TEST_SCENARIO(time_runs_from_the_first_connection_to_the_last_qp, TEST_ONCE),
    TEST_SCENARIO(polling_in_vain_is_waiting, TEST_ONCE),
    TEST_SCENARIO(sleeping_between_polls_is_waiting, TEST_ONCE),
    TEST_SCENARIO(computing_between_polls_is_useful, TEST_ONCE),
    TEST_SCENARIO(what_follows_a_drain_or_precedes_a_post_is_useful, TEST_ONCE),
    TEST_SCENARIO(others_see_a_wait_in_progress, TEST_APART),
    TEST_SCENARIO(sleeping_on_the_channels_descriptor_is_waiting, TEST_ONCE),
    TEST_SCENARIO(time_before_a_threads_first_call_is_no_wait, TEST_ONCE),
    TEST_SCENARIO(sleep_that_no_event_would_end_is_useful, TEST_ONCE),
    TEST_SCENARIO(cost_of_short_sleeps_is_waiting_too, TEST_ONCE),
    TEST_SCENARIO(threads_that_follow_each_other_add_up, TEST_ONCE),
    TEST_SCENARIO(regions_nest_and_add_up, TEST_ONCE),
    TEST_SCENARIO(bad_regions_are_refused, TEST_ONCE),
    TEST_SCENARIO(counts_alone_have_no_times, TEST_ONCE),
};

TEST_MAIN(scenarios)
