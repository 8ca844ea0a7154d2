/* What a pause means for the process and its peers, and when there is none. */
#include "support/host.h"
#include "support/message.h"
#include "support/process.h"
#include "tour.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>

static char why[ANYVERBS_REASON_SIZE];

/* Its peer would fail after a tenth of a second of silence. */
static struct test_end *connect_impatiently(struct test_side *side)
{
    struct test_options options = flow_options("100ms");
    options.attr.retry_cnt = 0;
    return test_connect(side, &options);
}

static void peers_wait_beyond_their_own_limits(struct test_side *side)
{
    struct test_end *end = connect_impatiently(side);
    if (side->is_responder) {
        test_offer(end, 1);
        tour_pause(0);
    }
    test_barrier(side);
    if (side->is_requester) {
        test_say(end, 100);
        struct anyverbs_figures *figures;
        CHECK_EQ(anyverbs_read_figures(ANYVERBS_WHOLE_RUN, &figures), 0);
        CHECK_EQ(figures->retries, 0);
        anyverbs_free_figures(figures);
    } else {
        test_sleep_ms(400);
        test_expect_no_completion(end);
        tour_stay();
        test_expect_message(end, 1, 100);
    }
}

static void peers_give_up_when_the_time_is_over(struct test_side *side)
{
    struct test_end *end = connect_impatiently(side);
    if (side->is_responder)
        CHECK_EQ(anyverbs_pause(1, 0, why, sizeof why), 0);
    test_barrier(side);
    if (side->is_requester) {
        const int said = test_capture_stderr();
        test_post(end, IBV_WR_RDMA_WRITE, 7, 0, 8);
        test_expect_failure(end, 7, IBV_WC_RETRY_EXC_ERR);
        CHECK(test_has_printed(said, "has paused, and has not come back in time"));
    }
    test_barrier(side);
}

static void a_peer_that_went_meanwhile_fails_requests(struct test_side *side)
{
    struct test_end *end = connect_impatiently(side);
    if (side->is_requester)
        tour_pause(0);
    test_barrier(side);
    if (side->is_responder)
        test_destroy_qp(end);
    test_barrier(side);
    if (side->is_requester) {
        test_post(end, IBV_WR_RDMA_WRITE, 7, 0, 8);
        tour_stay();
        test_expect_failure(end, 7, IBV_WC_RETRY_EXC_ERR);
    }
}

static void a_stopped_peer_prevents_the_pause(struct test_side *side)
{
    const pid_t other = test_other_process(side);
    const struct test_options options = flow_options("1h");
    struct flow flow = flow_start(test_connect(side, &options), 1);
    flow_run(&flow, 2);
    flow_meet(&flow);
    if (side->is_requester) {
        test_stop_process(other);
        CHECK_EQ(anyverbs_pause(600, 0, why, sizeof why), -ETIMEDOUT);
        CHECK(strstr(why, "doesn't answer"));
        CHECK_SYS(kill(other, SIGCONT));
    }
    flow_run(&flow, 4);
    flow_finish(&flow);
}

static void a_paused_peer_prevents_the_pause(struct test_side *side)
{
    struct test_end *end = test_connect(side, NULL);
    if (side->is_responder)
        tour_pause(0);
    test_barrier(side);
    if (side->is_requester)
        CHECK_EQ(anyverbs_pause(600, 0, why, sizeof why), -EBUSY);
    test_barrier(side);
    if (side->is_responder)
        tour_stay();
    test_ping(end);
}

/* The receiver has its message and ends, and the sender still needs the ACK. */
static void *destroy_it(void *end)
{
    test_destroy_qp(end);
    return NULL;
}

static void the_last_ack_outlasts_a_pause(struct test_side *side)
{
    struct test_end *end = test_connect(side, NULL);
    for (unsigned i = 0; i < 20; i++)
        test_ping(end);
    if (side->is_responder)
        test_offer(end, 1);
    test_barrier(side);
    if (side->is_requester) {
        test_say(end, 9);
        return;
    }
    pthread_t thread;
    test_expect_message(end, 1, 9);
    tour_pause(0);
    CHECK_EQ(pthread_create(&thread, NULL, destroy_it, end), 0);
    test_let_settle();
    CHECK_EQ(pthread_tryjoin_np(thread, NULL), EBUSY);
    tour_stay();
    CHECK_EQ(pthread_join(thread, NULL), 0);
}

static void qps_are_made_and_connected_during_a_pause(struct test_side *side)
{
    struct test_end *first = test_connect(side, NULL);
    if (side->is_requester)
        tour_pause(0);
    struct test_end *second = test_connect(side, NULL);
    if (side->is_requester)
        tour_stay();
    test_ping(second);
    test_ping(first);
}

static void a_failed_resume_leaves_it_paused(struct test_side *side)
{
    struct test_end *end = test_connect(side, NULL);
    CHECK_EQ(anyverbs_resume(NULL, NULL, why, sizeof why), -EINVAL);
    CHECK_EQ(anyverbs_pause(0, 0, why, sizeof why), -EINVAL);
    CHECK_EQ(anyverbs_pause(1, 2, NULL, 0), -EINVAL);
    tour_pause(0);
    CHECK_EQ(anyverbs_pause(1, 0, why, sizeof why), -EALREADY);
    CHECK(anyverbs_resume("none0", NULL, why, sizeof why) < 0 && strstr(why, "none0"));
    CHECK(anyverbs_resume(NULL, "pigeon", why, sizeof why) < 0 && strstr(why, "pigeon"));
    CHECK(anyverbs_resume(NULL, "roce", why, sizeof why) < 0 && strstr(why, "roce"));
    CHECK(anyverbs_expect("10.0.0.1 21000 10.0.0.2\n", why, sizeof why) == -EINVAL &&
          strstr(why, "'10.0.0.1 21000 10.0.0.2'"));
    tour_stay();
    test_ping_locally(end, end);
}

static void it_pauses_with_no_device(struct test_side *side)
{
    tour_pause(0);
    tour_stay();
    test_connect(side, NULL);
    tour_pause(0);
    test_close_all(side);
    tour_stay();
    struct test_end *end = test_connect(side, NULL);
    test_ping_locally(end, end);
}

static void a_shared_xrc_domain_prevents_the_pause(struct test_side *side)
{
    struct test_end *end = test_connect(side, NULL);
    struct ibv_xrcd_init_attr init = {IBV_XRCD_INIT_ATTR_FD | IBV_XRCD_INIT_ATTR_OFLAGS,
                                      CHECK_SYS(open("/proc/self/exe", O_RDONLY)), O_CREAT};
    struct ibv_xrcd *xrcd = ibv_open_xrcd(end->context, &init);
    CHECK(xrcd);
    CHECK(anyverbs_pause(1, 0, why, sizeof why) == -EOPNOTSUPP && strstr(why, "XRC"));
    CHECK_EQ(ibv_close_xrcd(xrcd), 0);
    tour_pause(0);
    tour_stay();
}

static void roce_does_not_pause(struct test_side *side)
{
    struct test_end *end = test_connect(side, NULL);
    CHECK_EQ(anyverbs_pause(1, 0, why, sizeof why), -EOPNOTSUPP);
    test_ping_locally(end, end);
}

static const struct test_scenario scenarios[] = {
    TEST_SCENARIO(peers_wait_beyond_their_own_limits, TEST_APART | TEST_ON_STREAMS),
    TEST_SCENARIO(peers_give_up_when_the_time_is_over, TEST_APART | TEST_ON_AUTO),
    TEST_SCENARIO(a_peer_that_went_meanwhile_fails_requests, TEST_APART | TEST_ON_STREAMS),
    TEST_SCENARIO(a_stopped_peer_prevents_the_pause, TEST_APART | TEST_ON_AUTO),
    TEST_SCENARIO(a_paused_peer_prevents_the_pause, TEST_APART | TEST_ON_STREAMS),
    TEST_SCENARIO(the_last_ack_outlasts_a_pause, TEST_APART | TEST_ON_STREAMS),
    TEST_SCENARIO(qps_are_made_and_connected_during_a_pause, TEST_APART | TEST_ON_STREAMS),
    TEST_SCENARIO(a_failed_resume_leaves_it_paused, TEST_ALONE | TEST_ON_STREAMS),
    TEST_SCENARIO(it_pauses_with_no_device, TEST_ONCE),
    TEST_SCENARIO(a_shared_xrc_domain_prevents_the_pause, TEST_ONCE),
    TEST_SCENARIO(roce_does_not_pause, TEST_ALONE | TEST_ON_ROCE),
};

TEST_MAIN(scenarios)
