/* Sleeping in a poll. A missed wake-up would only cost a millisecond, so this program stands
 * between the library and the kernel, and takes the time limit off one sleep. */
#include "support/process.h"
#include "support/work.h"

#include <dlfcn.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    BOUND_NS = 1000 * 1000,
    SHORTEST_NS = 20 * 1000,
    FLAG_AT = 64,
    /* After these, the library trusts the program to watch the sockets. */
    WARM_UP_PINGS = 50,
};

static _Thread_local struct {
    uint64_t sleeps, long_sleeps;
    void (*before_endless_sleep)(void *argument);
    void *argument;
    bool was_woken;
} poller;

static long sleep_in_ppoll(long (*kernel)(long, ...), long *words)
{
    const struct timespec *limit = (const struct timespec *)words[2];
    const bool is_doze = limit && (limit->tv_sec > 0 || limit->tv_nsec > 0);
    poller.sleeps += is_doze;
    poller.long_sleeps += is_doze && limit->tv_nsec > SHORTEST_NS;
    CHECK(!is_doze || (limit->tv_sec == 0 && limit->tv_nsec <= BOUND_NS));
    if (!is_doze || limit->tv_nsec < BOUND_NS || !poller.before_endless_sleep)
        return kernel(SYS_ppoll, words[0], words[1], words[2], words[3], words[4]);
    poller.before_endless_sleep(poller.argument);
    poller.before_endless_sleep = NULL;
    struct timespec hang = {.tv_sec = (test_deadline() - test_now_ns()) / 1000000000};
    const long ready = kernel(SYS_ppoll, words[0], words[1], &hang, words[3], words[4]);
    poller.was_woken = ready > 0;
    return ready;
}

__attribute__((no_sanitize("address"))) long syscall(long number, ...)
{
    static long (*_Atomic kernel)(long, ...);
    long words[6];
    va_list arguments;
    va_start(arguments, number);
    for (size_t i = 0; i < TEST_COUNT(words); i++)
        words[i] = va_arg(arguments, long);
    va_end(arguments);
    if (!kernel)
        kernel = (long (*)(long, ...))dlsym(RTLD_NEXT, "syscall");
    if (number == SYS_ppoll)
        return sleep_in_ppoll(kernel, words);
    return kernel(number, words[0], words[1], words[2], words[3], words[4], words[5]);
}

static void needs_quick_polls(void)
{
    if (TEST_UNDER_TSAN)
        test_skip("under ThreadSanitizer, the time between two polls looks like work");
}

static struct test_end *connect_waiting(struct test_side *side, const char *mode)
{
    setenv("ANYVERBS_WAIT", mode, 1);
    return test_connect(side, NULL);
}

/* Polls both CQs, and looks at the flag in memory. Returns whether either brought anything. */
static bool spin_a_little(const struct test_end *end, struct ibv_wc *wc)
{
    const uint8_t *flag = (const uint8_t *)end->mr->addr + FLAG_AT;
    const uint8_t blank = __atomic_load_n(flag + 1, __ATOMIC_RELAXED);
    for (int i = 0; i < 100; i++)
        if (ibv_poll_cq(end->send_cq, 1, wc) || ibv_poll_cq(end->recv_cq, 1, wc) ||
            __atomic_load_n(flag, __ATOMIC_RELAXED) != blank)
            return true;
    return false;
}

static void sleep_until_news(const struct test_end *end, void (*give_cue)(void *), void *argument)
{
    struct ibv_wc wc;
    poller.before_endless_sleep = give_cue;
    poller.argument = argument;
    poller.was_woken = false;
    for (const int64_t deadline = test_deadline(); !spin_a_little(end, &wc);)
        CHECK(test_now_ns() < deadline || poller.was_woken);
    CHECK(poller.was_woken);
}

static void cue_peer(void *side)
{
    test_tell(side, "", 1);
}

static void expect_wake_up(struct test_end *end, enum ibv_wr_opcode opcode)
{
    struct test_side *side = end->side;
    uint8_t *flag = (uint8_t *)end->mr->addr + FLAG_AT;
    char cue;
    test_note("%s", test_opcode_name(opcode));
    if (side->is_responder) {
        flag[0] = flag[1];
        if (test_takes_receive(opcode))
            test_post_receive(end, 1, 0, 1);
        sleep_until_news(end, cue_peer, side);
    } else {
        flag[0] = (uint8_t)~flag[1];
        test_hear(side, &cue, 1);
        test_post(end, opcode, 1, FLAG_AT, 1);
        test_expect_send(end, 1, IBV_WC_SUCCESS);
    }
    test_barrier(side);
}

static void ping_tightly(struct test_end *end)
{
    struct ibv_wc wc;
    for (uint64_t id = 0; id < WARM_UP_PINGS; id++) {
        test_post_receive(end, id, 0, 1);
        test_post(end, IBV_WR_SEND, id, 1, 1);
        for (int done = 0; done < 2;)
            done += ibv_poll_cq(end->send_cq, 1, &wc) + ibv_poll_cq(end->recv_cq, 1, &wc);
    }
    test_barrier(end->side);
}

static void message_wakes_the_sleeper(struct test_side *side)
{
    needs_quick_polls();
    struct test_end *end = connect_waiting(side, "sleep");
    expect_wake_up(end, IBV_WR_SEND);
    expect_wake_up(end, IBV_WR_RDMA_WRITE);
    for (int round = 0; round < 3; round++) {
        ping_tightly(end);
        expect_wake_up(end, IBV_WR_SEND);
        expect_wake_up(end, IBV_WR_RDMA_WRITE);
    }
}

static void *fail_qp(void *end)
{
    test_set_state(end, IBV_QPS_ERR);
    return NULL;
}

static void *post_receive(void *end)
{
    test_post_receive(end, 2, 0, 1);
    return NULL;
}

static void run_in_thread(void *(*body)(void *), void *end)
{
    pthread_t thread;
    CHECK_EQ(pthread_create(&thread, NULL, body, end), 0);
    CHECK_EQ(pthread_join(thread, NULL), 0);
}

static void fail_qp_from_another_thread(void *end)
{
    run_in_thread(fail_qp, end);
}

static void post_receive_from_another_thread(void *end)
{
    run_in_thread(post_receive, end);
}

static void another_thread_wakes_the_sleeper(struct test_side *side)
{
    needs_quick_polls();
    const size_t descriptors = test_count_descriptors();
    struct test_end *end = connect_waiting(side, "sleep");
    memset((uint8_t *)end->mr->addr + FLAG_AT, 0, 2);
    test_post_receive(end, 1, 0, 1);
    sleep_until_news(end, fail_qp_from_another_thread, end);
    sleep_until_news(end, post_receive_from_another_thread, end);
    test_close_all(side);
    CHECK_EQ(test_count_descriptors(), descriptors);
}

static void poll_in_vain(const struct test_end *end, int times, int64_t gap_ns)
{
    struct ibv_wc wc;
    while (times-- > 0) {
        CHECK_EQ(ibv_poll_cq(end->recv_cq, 1, &wc), 0);
        for (const int64_t next = gap_ns ? test_now_ns() + gap_ns : 0;
             next && test_now_ns() < next;)
            continue;
    }
}

/* A completion that lies in one of them would wake nobody. */
static void all_cqs_are_polled_before_each_sleep(struct test_side *side)
{
    enum {
        CQS = 100,
        SLEEPS = 20,
    };
    needs_quick_polls();
    setenv("ANYVERBS_WAIT", "sleep", 1);
    setenv("ANYVERBS_PROGRESS", "shared", 1);
    struct test_end *ends[CQS];
    test_connect_many(side, NULL, ends, CQS);
    uint64_t polls = 0;
    WAIT_WHILE(poller.long_sleeps < SLEEPS)
    for (size_t i = 0; i < 10 * CQS; i++, polls++)
        poll_in_vain(ends[i % CQS], 1, 0);
    CHECK_GE(polls, poller.long_sleeps * CQS);
}

static void program_that_works_between_polls_never_sleeps(struct test_side *side)
{
    poll_in_vain(connect_waiting(side, "sleep"), 5000, 2000);
    CHECK_EQ(poller.sleeps, 0);
}

/* Shares one core with a process that computes until it is killed. */
static pid_t start_hog(void)
{
    cpu_set_t core;
    CPU_ZERO(&core);
    CPU_SET((size_t)sched_getcpu(), &core);
    CHECK_SYS(sched_setaffinity(0, sizeof core, &core));
    const pid_t hog = test_fork();
    for (const int64_t end = test_deadline(); hog == 0;)
        if (test_now_ns() > end)
            _exit(0);
    return hog;
}

static void stop_hog(pid_t hog)
{
    CHECK_SYS(kill(hog, SIGKILL));
    CHECK_SYS(waitpid(hog, NULL, 0));
}

static void auto_sleeps_on_a_crowded_core(struct test_side *side)
{
    needs_quick_polls();
    if (access("/proc/thread-self/schedstat", R_OK) != 0)
        test_skip("the kernel doesn't say how long threads queue");
    const pid_t hog = start_hog();
    const struct test_end *end = connect_waiting(side, "auto");
    WAIT_WHILE(poller.sleeps == 0)
    poll_in_vain(end, 2000, 0);
    stop_hog(hog);
}

static void spin_never_sleeps(struct test_side *side)
{
    const pid_t hog = start_hog();
    poll_in_vain(connect_waiting(side, "spin"), 50000, 0);
    stop_hog(hog);
    CHECK_EQ(poller.sleeps, 0);
}

static const struct test_scenario scenarios[] = {
    TEST_SCENARIO(message_wakes_the_sleeper, TEST_APART | TEST_PER_QP | TEST_SHARED),
    TEST_SCENARIO(another_thread_wakes_the_sleeper, TEST_ALONE),
    TEST_SCENARIO(all_cqs_are_polled_before_each_sleep, TEST_ONCE),
    TEST_SCENARIO(program_that_works_between_polls_never_sleeps, TEST_ONCE),
    TEST_SCENARIO(auto_sleeps_on_a_crowded_core, TEST_ONCE),
    TEST_SCENARIO(spin_never_sleeps, TEST_ONCE),
};

TEST_MAIN(scenarios)
