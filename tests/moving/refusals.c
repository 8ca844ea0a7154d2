/* When there is no pause, or no resume, and all stays as it was. */
#include "support/process.h"
#include "tour.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>

static char why[ANYVERBS_REASON_SIZE];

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
    TEST_SCENARIO(a_stopped_peer_prevents_the_pause, TEST_APART | TEST_ON_AUTO),
    TEST_SCENARIO(a_paused_peer_prevents_the_pause, TEST_APART | TEST_ON_STREAMS),
    TEST_SCENARIO(a_failed_resume_leaves_it_paused, TEST_ALONE | TEST_ON_STREAMS),
    TEST_SCENARIO(a_shared_xrc_domain_prevents_the_pause, TEST_ONCE),
    TEST_SCENARIO(roce_does_not_pause, TEST_ALONE | TEST_ON_ROCE),
};

TEST_MAIN(scenarios)
