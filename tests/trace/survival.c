/* A trace's beginning and end, and what a program or its disk may do to it. */
#include "own_trace.h"
#include "support/process.h"

#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    /* Their events fill the buffer. */
    MANY = 40000,
    SMALL_FILE = 8192,
};

static void write_often(struct test_end *end, int count)
{
    for (int i = 0; i < count; i++) {
        test_post(end, IBV_WR_RDMA_WRITE, 1, 0, 8);
        test_expect_send(end, 1, IBV_WC_SUCCESS);
    }
}

static void it_lasts_from_the_first_connection_to_the_last_qp(struct test_side *side)
{
    start_tracing();
    struct test_end *end = test_open(side, NULL);
    test_advance(end, IBV_QPS_INIT);
    CHECK(!read_trace(getpid()));
    test_close_all(side);
    CHECK(!read_trace(getpid()));
    for (size_t round = 1; round <= 3; round++) {
        write_often(test_connect(side, NULL), 1);
        CHECK(!read_trace(getpid())->is_whole);
        test_close_all(side);
        const struct trace *trace = read_trace(getpid());
        CHECK(trace->is_whole);
        CHECK_EQ(trace->count, 3 * round + 1);
    }
    remove_traces();
}

static long peak_kib(void)
{
    struct rusage usage;
    CHECK_SYS(getrusage(RUSAGE_SELF, &usage));
    return usage.ru_maxrss;
}

static void memory_is_bounded(struct test_side *side)
{
    if (TEST_UNDER_ASAN || TEST_UNDER_TSAN)
        test_skip("a sanitizer's own memory grows");
    /* Else the kernel may fill a stack up to a huge page at any moment. */
    (void)prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
    start_tracing();
    struct test_end *end = test_connect(side, NULL);
    write_often(end, MANY);
    const long before = peak_kib();
    const size_t descriptors = test_count_descriptors();
    write_often(end, 5 * MANY);
    CHECK_LE(peak_kib() - before, 1024); /* the file has grown by twice that */
    CHECK_EQ(test_count_descriptors(), descriptors);
    CHECK_EQ(count_events(finish_trace(side), AV_TRACE_COMPLETION), 6 * MANY);
}

/* The device needs larger files than `most_bytes` in order to connect. */
static void expect_one_warning(struct test_side *side, rlim_t most_bytes, const char *cause)
{
    int ends[2];
    char text[1024] = "";
    const int saved = CHECK_SYS(dup(STDERR_FILENO));
    struct test_end *end = test_connect(side, NULL);
    CHECK_SYS(pipe(ends));
    CHECK_SYS(dup2(ends[1], STDERR_FILENO));
    write_often(end, 1);
    struct rlimit limit;
    CHECK_SYS(getrlimit(RLIMIT_FSIZE, &limit));
    if (most_bytes != RLIM_INFINITY)
        CHECK_SYS(setrlimit(RLIMIT_FSIZE, &(struct rlimit){most_bytes, limit.rlim_max}));
    write_often(end, MANY);
    CHECK_SYS(setrlimit(RLIMIT_FSIZE, &limit));
    test_close_all(side);
    write_often(test_connect(side, NULL), 1);
    test_close_all(side);
    CHECK_SYS(dup2(saved, STDERR_FILENO));
    CHECK_SYS(close(ends[1]));
    CHECK_GE(read(ends[0], text, sizeof text - 1), 1);
    test_note("%s", text);
    CHECK(strstr(text, "can't write the trace") && strstr(text, cause));
    CHECK(strchr(text, '\n') == strrchr(text, '\n'));
    CHECK(!read_trace(getpid())->is_whole);
}

static void a_limit_on_size_warns_once(struct test_side *side)
{
    start_tracing();
    expect_one_warning(side, SMALL_FILE, strerror(EFBIG));
    remove_traces();
}

static void a_full_disk_warns_once(struct test_side *side)
{
    const char *folder = start_tracing();
    if (unshare(CLONE_NEWNS) != 0 || mount("", "/", "", MS_REC | MS_PRIVATE, NULL) != 0 ||
        mount("small", folder, "tmpfs", 0, "size=8k") != 0) {
        remove_traces();
        test_skip("no file system can be mounted here");
    }
    expect_one_warning(side, RLIM_INFINITY, strerror(ENOSPC));
    CHECK_SYS(umount(folder));
    remove_traces();
}

static void a_child_has_its_own_trace_or_none(struct test_side *side)
{
    if (TEST_UNDER_TSAN)
        test_skip("ThreadSanitizer lets no child of a process with threads start any");
    start_tracing();
    struct test_end *end = test_connect(side, NULL);
    write_often(end, 1);
    for (int connects = 0; connects < 2; connects++) {
        const pid_t child = test_fork();
        if (child == 0) {
            if (connects)
                write_often(test_connect(side, NULL), 2);
            exit(0);
        }
        test_expect_success(child);
        const struct trace *trace = read_trace(child);
        CHECK(connects ? trace && trace->is_whole && trace->count == 6 : !trace);
    }
    CHECK_EQ(finish_trace(side)->count, 4);
}

static void a_kill_or_exec_leaves_it_cut_off(struct test_side *side)
{
    start_tracing();
    for (int is_killed = 0; is_killed < 2; is_killed++) {
        const pid_t child = test_fork();
        if (child == 0) {
            struct test_end *end = test_connect(side, NULL);
            if (!is_killed)
                CHECK_SYS(execlp("true", "true", NULL));
            write_often(end, 1);
            test_sleep_ms(1001); /* the next event flushes */
            write_often(end, 1);
            raise(SIGKILL);
        }
        CHECK_SYS(waitpid(child, NULL, 0));
        const struct trace *trace = read_trace(child);
        CHECK(trace && !trace->is_whole);
        CHECK_GE(count_events(trace, AV_TRACE_COMPLETION), is_killed);
    }
    remove_traces();
}

static void leave(int signal)
{
    (void)signal;
    exit(0); /* NOLINT(bugprone-signal-handler,cert-sig30-c): as programs do */
}

/* Whole, or cut off if the signal came amid an event; reading checks that it is nothing else. */
static void exit_from_a_signal_handler_spoils_nothing(struct test_side *side)
{
    if (TEST_UNDER_TSAN || TEST_UNDER_ASAN)
        test_skip("the sanitizers object to exit in a handler");
    start_tracing();
    const pid_t child = test_fork();
    if (child == 0) {
        struct test_end *end = test_connect(side, NULL);
        write_often(end, 1);
        signal(SIGALRM, leave);
        CHECK_SYS(setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 2000}, NULL));
        write_often(end, INT32_MAX);
    }
    test_expect_success(child);
    const struct trace *trace = read_trace(child);
    CHECK(trace && (!trace->is_whole || count_events(trace, AV_TRACE_COMPLETION) > 0));
    remove_traces();
}

static const struct test_scenario scenarios[] = {
    TEST_SCENARIO(it_lasts_from_the_first_connection_to_the_last_qp, TEST_ALONE),
    TEST_SCENARIO(memory_is_bounded, TEST_ALONE),
    TEST_SCENARIO(a_limit_on_size_warns_once, TEST_ALONE),
    TEST_SCENARIO(a_full_disk_warns_once, TEST_ALONE),
    TEST_SCENARIO(a_child_has_its_own_trace_or_none, TEST_ALONE),
    TEST_SCENARIO(a_kill_or_exec_leaves_it_cut_off, TEST_ALONE),
    TEST_SCENARIO(exit_from_a_signal_handler_spoils_nothing, TEST_ALONE),
};

TEST_MAIN(scenarios)
