/* How a segment's time is split. The bounds are in CPU time, or only get easier on a busy host. */
#include "core/system.h"
#include "own_trace.h"
#include "support/process.h"

#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>

enum {
    STRETCH_MS = 40
};

#define STRETCH (STRETCH_MS * AV_MILLISECOND)
#define SLACK (STRETCH / 4)

static av_time cpu_time(void)
{
    return av_read_clock(CLOCK_THREAD_CPUTIME_ID);
}

static void compute(void)
{
    for (const av_time end = cpu_time() + STRETCH; cpu_time() < end;)
        continue;
}

/* `used` is the CPU time of a stretch that includes the event's segment. */
static void expect_computing(const struct av_trace_event *event, av_time used)
{
    const av_time cpu = event->work.elapsed - event->work.kept_off - event->work.asleep;
    CHECK_GE(cpu, STRETCH - SLACK);
    CHECK_LE(cpu, used + SLACK);
}

static void write_once(struct test_end *end)
{
    test_post(end, IBV_WR_RDMA_WRITE, 1, 0, 0);
    test_expect_send(end, 1, IBV_WC_SUCCESS);
}

static const struct av_trace_event *next_write(struct trace *trace)
{
    const struct av_trace_event *request = expect_event(trace, AV_TRACE_REQUEST);
    expect_event(trace, AV_TRACE_COMPLETION);
    return request;
}

static struct trace *finish_alone(struct test_side *side)
{
    struct trace *trace = finish_trace(side);
    expect_event(trace, AV_TRACE_QP);
    next_write(trace);
    return trace;
}

static struct test_end *start_alone(struct test_side *side)
{
    start_tracing();
    struct test_end *end = test_connect(side, NULL);
    write_once(end);
    return end;
}

static void computing_and_sleep_are_told_apart(struct test_side *side)
{
    struct test_end *end = start_alone(side);
    av_time used = cpu_time();
    compute();
    test_sleep_ms(STRETCH_MS);
    write_once(end);
    used = cpu_time() - used;
    av_time used_last = cpu_time();
    compute();
    test_destroy_qp(end);
    used_last = cpu_time() - used_last;
    compute(); /* after the end */

    struct trace *trace = finish_alone(side);
    const struct av_trace_event *request = next_write(trace);
    expect_computing(request, used);
    CHECK_GE(request->work.asleep, STRETCH - SLACK);
    expect_computing(expect_event(trace, AV_TRACE_END), used_last);
}

static void a_rival_keeps_it_off_the_core(struct test_side *side)
{
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET((size_t)CHECK_SYS(sched_getcpu()), &one);
    CHECK_SYS(sched_setaffinity(0, sizeof one, &one));
    const pid_t rival = test_fork();
    if (rival == 0) {
        for (;;)
            compute();
    }
    struct test_end *end = start_alone(side);
    av_time elapsed = av_clock();
    av_time used = cpu_time();
    compute();
    const av_time computed = cpu_time() - used;
    elapsed = av_clock() - elapsed;
    write_once(end);
    used = cpu_time() - used;
    CHECK_SYS(kill(rival, SIGKILL));
    CHECK_SYS(waitpid(rival, NULL, 0));

    const struct av_trace_event *request = next_write(finish_alone(side));
    expect_computing(request, used);
    CHECK_GE(request->work.kept_off + SLACK + computed, elapsed);
    CHECK_LE(request->work.asleep, SLACK);
}

enum way {
    BY_POLLING,
    IN_GET_CQ_EVENT,
    ON_THE_CHANNEL,
};

/* Only a thread that takes its event promptly counts as having waited on the channel. */
static bool wait_for_message(struct test_end *end, enum way way)
{
    bool was_prompt = true;
    struct ibv_cq *cq;
    void *context;
    if (way == ON_THE_CHANNEL) {
        av_time sent_at;
        CHECK_EQ(poll(&(struct pollfd){end->channel->fd, POLLIN, 0}, 1, -1), 1);
        CHECK_EQ(ibv_get_cq_event(end->channel, &cq, &context), 0);
        const av_time taken_at = av_clock();
        test_hear(end->side, &sent_at, sizeof sent_at);
        was_prompt = taken_at - sent_at < 4 * AV_MILLISECOND;
    } else if (way == IN_GET_CQ_EVENT) {
        CHECK_EQ(ibv_get_cq_event(end->channel, &cq, &context), 0);
    }
    if (way != BY_POLLING)
        ibv_ack_cq_events(cq, 1);
    test_expect_receive(end, 1, IBV_WC_SUCCESS);
    return was_prompt;
}

static void wait_after_computing(struct test_side *side, enum way way)
{
    start_tracing();
    struct test_options options = test_defaults();
    options.with_channel = true;
    struct test_end *end = test_connect(side, &options);
    test_ping(end);
    if (side->is_requester) {
        char ready;
        test_hear(side, &ready, 1);
        test_sleep_ms(2 * STRETCH_MS);
        const av_time sent_at = av_clock();
        if (way == ON_THE_CHANNEL)
            test_tell(side, &sent_at, sizeof sent_at);
        test_post(end, IBV_WR_SEND, 1, 0, 0);
        test_expect_send(end, 1, IBV_WC_SUCCESS);
        finish_trace(side);
        return;
    }
    test_post_receive(end, 1, 0, 0);
    const av_time cpu_before = cpu_time();
    compute();
    const av_time computed = cpu_time() - cpu_before;
    if (way != BY_POLLING)
        CHECK_EQ(ibv_req_notify_cq(end->recv_cq, 0), 0);
    test_tell(side, "", 1);
    const bool was_prompt = wait_for_message(end, way);

    const struct trace *trace = finish_trace(side);
    const struct av_trace_event *arrival = &trace->events[trace->count - 2];
    CHECK_EQ(arrival->kind, AV_TRACE_ARRIVAL);
    expect_computing(arrival, computed + SLACK);
    if (was_prompt)
        CHECK_LE(arrival->work.asleep, SLACK);
}

static void polling_is_waiting(struct test_side *side)
{
    wait_after_computing(side, BY_POLLING);
}

static void so_is_blocking_for_an_event(struct test_side *side)
{
    wait_after_computing(side, IN_GET_CQ_EVENT);
}

static void so_is_poll_on_the_channel(struct test_side *side)
{
    wait_after_computing(side, ON_THE_CHANNEL);
}

static void the_end_has_the_cpu_time_of_waits(struct test_side *side)
{
    setenv("ANYVERBS_WAIT", "spin", 1);
    av_time used = cpu_time();
    struct test_end *end = start_alone(side);
    struct ibv_wc wc;
    compute();
    for (const av_time until = cpu_time() + STRETCH; cpu_time() < until;)
        for (int i = 0; i < 1000; i++)
            CHECK_EQ(ibv_poll_cq(end->recv_cq, 1, &wc), 0);
    const struct av_trace_event *last = expect_event(finish_alone(side), AV_TRACE_END);
    used = cpu_time() - used;
    CHECK_GE(last->end.waiting_cpu, STRETCH / 2);
    CHECK_LE(last->end.waiting_cpu, used - STRETCH + SLACK);
}

static const struct test_scenario scenarios[] = {
    TEST_SCENARIO(computing_and_sleep_are_told_apart, TEST_ALONE),
    TEST_SCENARIO(a_rival_keeps_it_off_the_core, TEST_ALONE),
    TEST_SCENARIO(polling_is_waiting, TEST_ONE_HOST),
    TEST_SCENARIO(so_is_blocking_for_an_event, TEST_ONE_HOST),
    TEST_SCENARIO(so_is_poll_on_the_channel, TEST_ONE_HOST),
    TEST_SCENARIO(the_end_has_the_cpu_time_of_waits, TEST_ALONE),
};

TEST_MAIN(scenarios)
