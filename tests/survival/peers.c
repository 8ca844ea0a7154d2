/* What can befall a peer, or the way to it, in the middle of traffic. An hour's patience turns the
 * mistake of waiting for a peer that is known to be gone into a hang. */
#include "flow.h"
#include "support/host.h"
#include "support/process.h"

#include <signal.h>

enum {
    ROUNDS = 4,
    BEYOND_OWN_LIMIT_MS = 50,
    /* A link gives its session up after 10 s, and the kernel a neighbour after 3 s. */
    BEYOND_EVERY_TIMER_MS = 12000,
};

static struct flow start(struct test_side *side, const char *patience)
{
    const struct test_options options = flow_options(patience);
    struct flow flow = flow_start(test_connect(side, &options), 1);
    flow_run(&flow, ROUNDS);
    flow_meet(&flow);
    return flow;
}

static void finish(struct flow *flow)
{
    flow_run(flow, ROUNDS);
    flow_finish(flow);
    test_expect_no_event(flow->end);
}

static void killed_peer_fails_what_is_open(struct test_side *side)
{
    const pid_t other = test_other_process(side);
    struct flow flow = start(side, "1h");
    while (side->is_responder)
        flow_run(&flow, 1);
    flow_run(&flow, 1);
    CHECK_SYS(kill(other, SIGKILL));
    CHECK_EQ(flow_await_failure(&flow), IBV_WC_RETRY_EXC_ERR);
}

static void stop_for(struct test_side *side, unsigned milliseconds)
{
    const pid_t other = test_other_process(side);
    struct flow flow = start(side, "1h");
    if (side->is_requester) {
        test_stop_process(other);
        flow_run_for(&flow, milliseconds);
        CHECK_SYS(kill(other, SIGCONT));
    }
    finish(&flow);
}

static void stopped_peer_continues(struct test_side *side)
{
    stop_for(side, BEYOND_OWN_LIMIT_MS);
}

static void slow_stopped_peer_continues(struct test_side *side)
{
    stop_for(side, BEYOND_EVERY_TIMER_MS);
}

/* By the relay if there is one, else by taking the interface down. */
static void set_cut(struct test_side *side, bool is_cut)
{
    if (!side->link) {
        test_configure(side, "ip link set eth0 %s", is_cut ? "down" : "up");
        return;
    }
    const struct test_faults faults = {.drop_percent = is_cut ? 100 : 0};
    test_link_set_faults(side->link, TEST_REQUESTER, &faults);
    test_link_set_faults(side->link, TEST_RESPONDER, &faults);
}

static void cut_for(struct test_side *side, unsigned milliseconds)
{
    struct flow flow = start(side, "1h");
    if (side->is_requester) {
        set_cut(side, true);
        flow_run_for(&flow, milliseconds);
        set_cut(side, false);
    }
    finish(&flow);
}

static void cut_link_loses_nothing(struct test_side *side)
{
    cut_for(side, BEYOND_OWN_LIMIT_MS);
}

static void slow_interface_that_was_down_loses_nothing(struct test_side *side)
{
    cut_for(side, BEYOND_OWN_LIMIT_MS);
}

static void slow_cut_link_loses_nothing(struct test_side *side)
{
    cut_for(side, BEYOND_EVERY_TIMER_MS);
}

/* What the failed QPs left on its way must not reach their next life. */
static void slow_lasting_cut_fails_both_ends_until_they_reconnect(struct test_side *side)
{
    struct flow flow = start(side, test_time_scale() > 1 ? "8s" : "3s");
    if (side->is_requester)
        set_cut(side, true);
    CHECK_EQ(flow_await_failure(&flow), IBV_WC_RETRY_EXC_ERR);
    flow.end->options.attr.timeout = TEST_TIMEOUT_HOURS;
    test_reconnect(flow.end);
    flow = flow_start(flow.end, 2);
    if (side->is_requester)
        set_cut(side, false);
    finish(&flow);
}

/* On shm only the end that dialled can be told from the test's own sockets. */
static void break_often(struct test_side *side, unsigned times)
{
    struct flow flow = start(side, "1h");
    unsigned broken = 0;
    for (unsigned i = 0; i < times; i++) {
        broken += break_connections();
        flow_run(&flow, 1 + i % 3);
    }
    finish(&flow);
    unsigned broken_by_other;
    test_exchange(side, &broken, &broken_by_other, sizeof broken);
    CHECK_GE(broken + broken_by_other, 2);
}

static void broken_connection_is_remade(struct test_side *side)
{
    break_often(side, 12);
}

static void slow_broken_connection_is_remade(struct test_side *side)
{
    break_often(side, 1000);
}

enum {
    CONNECTED = TEST_APART | TEST_ON_TCP | TEST_ON_SHM
};

static const struct test_scenario scenarios[] = {
    TEST_SCENARIO(killed_peer_fails_what_is_open, TEST_APART | TEST_RESPONDER_LEAVES),
    TEST_SCENARIO(stopped_peer_continues, TEST_APART),
    TEST_SCENARIO(cut_link_loses_nothing, TEST_RELAY),
    TEST_SCENARIO(broken_connection_is_remade, CONNECTED),
    TEST_SCENARIO(broken_connection_is_remade, TEST_ONE_HOST | TEST_ON_AUTO),
    TEST_SCENARIO(slow_stopped_peer_continues, TEST_APART),
    TEST_SCENARIO(slow_interface_that_was_down_loses_nothing, TEST_TWO_HOSTS),
    TEST_SCENARIO(slow_cut_link_loses_nothing, TEST_TWO_HOSTS | TEST_RELAY),
    TEST_SCENARIO(slow_lasting_cut_fails_both_ends_until_they_reconnect,
                  TEST_TWO_HOSTS | TEST_RELAY),
    TEST_SCENARIO(slow_broken_connection_is_remade, CONNECTED | TEST_EVERY_PROGRESS),
};

TEST_MAIN(scenarios)
