/* The option itself: what each level shows, where the lines go, and how many there can be. */
#include "explain/log.h"
#include "support/host.h"
#include "support/process.h"
#include "support/work.h"

#include <anyverbs/anyverbs.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static void values(struct test_side *side)
{
    (void)side;
    static const struct {
        const char *value;
        const char *complaint; /* NULL for a good one */
    } rows[] = {
        {"off", NULL},
        {"None", NULL},
        {"WARN", NULL},
        {"warning", NULL},
        {"Trace", NULL},
        {" info\r", NULL},
        {"debug:/dev/null", NULL},
        {"info:/tmp/a:b c%%.%p", NULL},
        {"eror", "did you mean error?"},
        {"3", "use off, cause, error, info or debug"},
        {"/tmp/x.log", "LEVEL:FILE"},
        {":/tmp/x.log", "LEVEL:FILE"},
        {"info,x.log", "LEVEL:FILE"},
        {"info:", "name a file"},
        {"info:-", "name a file"},
        {"info:/tmp", "it is a folder"},
        {"info:/tmp/%d", "use %p for the process id"},
        {"info:/no/such/x.log", "can't write to /no/such/: No such file"},
        {"info:/dev/null/x.log", "Not a directory"},
    };
    for (size_t i = 0; i < TEST_COUNT(rows); i++) {
        char why[ANYVERBS_REASON_SIZE] = "";
        const int result = anyverbs_check_option("log", rows[i].value, why, sizeof why);
        test_note("%s: %s", rows[i].value, why);
        CHECK_EQ(result, rows[i].complaint ? -EINVAL : 0);
        CHECK(!rows[i].complaint || strstr(why, rows[i].complaint));
    }
}

static void refuse_a_call(struct ibv_context *context)
{
    CHECK_REFUSED(ibv_create_cq(context, 0, NULL, NULL, 0), EINVAL);
}

static void fail_qp(struct test_end *end)
{
    end->mr->lkey ^= 1;
    test_post(end, IBV_WR_SEND, 7, 0, 8);
    end->mr->lkey ^= 1;
    test_expect_failure(end, 7, IBV_WC_LOC_PROT_ERR);
}

/* Works, is refused, is flushed by the program, and fails once with more requests behind it. */
static void do_a_bit_of_everything(struct test_side *side)
{
    struct test_end *end = test_connect(side, NULL);
    test_post_receive(end, 1, 0, 64);
    test_post_receive(end, 2, 0, 64);
    test_post(end, IBV_WR_SEND, 3, 64, 8);
    test_expect_send(end, 3, IBV_WC_SUCCESS);
    test_expect_receive(end, 1, IBV_WC_SUCCESS);
    refuse_a_call(end->context);
    test_set_state(end, IBV_QPS_ERR);
    end = test_connect(side, NULL);
    test_post_receive(end, 4, 0, 64);
    fail_qp(end);
    test_post(end, IBV_WR_SEND, 8, 0, 8);
}

static size_t count_on_stderr(struct test_side *side)
{
    const int real = CHECK_SYS(dup(STDERR_FILENO));
    watch_log(test_capture_stderr());
    do_a_bit_of_everything(side);
    CHECK_SYS(dup2(real, STDERR_FILENO));
    CHECK_SYS(close(real));
    return count_lines("");
}

static void default_is_one_line(struct test_side *side)
{
    CHECK_SYS(unsetenv("ANYVERBS_LOG"));
    CHECK_EQ(count_on_stderr(side), 1);
    EXPECT_LINE("anyverbs: RC QP 0x* failed: SEND wr_id 0x7 *");
}

static void off_is_silent(struct test_side *side)
{
    CHECK_SYS(setenv("ANYVERBS_LOG", "off", 1));
    CHECK_EQ(count_on_stderr(side), 0);
}

static void debug_shows_everything(struct test_side *side)
{
    start_log("debug");
    do_a_bit_of_everything(side);
    EXPECT_LINE("[0-9].[0-9][0-9][0-9][0-9][0-9][0-9] anyverbs?%d? info: opened anyverbs0 with "
                "--backend tcp: *",
                getpid());
    EXPECT_LINE(
        "info: RC QP * goes from INIT to RTR: its peer is QP *, rq_psn 0xfffffd, path MTU 1024");
    EXPECT_LINE("info: RC QP * goes from RTS to ERR");
    EXPECT_LINE("debug: QP *: post receive wr_id 0x2, 64 bytes");
    EXPECT_LINE("debug: QP *: post SEND wr_id 0x3, 8 bytes, signalled");
    EXPECT_LINE("debug: QP *: polled receive wr_id 0x1, SUCCESS, 8 bytes");
    CHECK_EQ(count_lines("error: *"), 4);
    CHECK_EQ(count_lines("cause: *"), 1);
}

/* Each count is exact: what was printed, and what the last words say was left out. */
static void expect_bounded(void (*flood)(struct test_side *side), struct test_side *side,
                           const char *level, size_t total)
{
    start_log(level);
    const pid_t child = test_fork();
    if (child == 0) {
        flood(side);
        exit(EXIT_SUCCESS);
    }
    test_expect_success(child);
    const size_t notes = count_lines("left out *");
    const size_t printed = count_lines("") - notes;
    CHECK_LE(printed, total / 2);
    if (notes == 1)
        EXPECT_LINE("left out %zu more like this: *", total - printed);
    else
        CHECK_GE(notes, 2); /* it took so long that more lines were due */
}

static void fail_over_and_over(struct test_side *side)
{
    struct test_end *end = test_connect(side, NULL);
    for (int i = 0; i < 300; i++) {
        fail_qp(end);
        test_set_state(end, IBV_QPS_RESET);
        test_advance(end, IBV_QPS_RTS);
    }
    test_close_all(side);
}

static void spin_on_refusal(struct test_side *side)
{
    (void)side;
    struct ibv_context *context = test_open_device();
    for (int i = 0; i < 5000; i++)
        refuse_a_call(context);
    CHECK_EQ(ibv_query_gid(context, 2, 0, &(union ibv_gid){0}), -1);
    CHECK_EQ(count_lines("ibv_query_gid refused *"), 1);
    CHECK_EQ(ibv_close_device(context), 0);
}

static void floods_are_counted(struct test_side *side)
{
    expect_bounded(fail_over_and_over, side, "cause", 300);
    expect_bounded(spin_on_refusal, side, "error", 5001);
}

static void expect_file_of(int folder, pid_t process, size_t lines)
{
    char name[32];
    (void)snprintf(name, sizeof name, "%d%%.log", process);
    const int fd = CHECK_SYS(openat(folder, name, O_RDONLY));
    watch_log(fd);
    EXPECT_LINE("anyverbs?%d? error: ibv_open_device refused *", process);
    CHECK_EQ(count_lines(""), lines);
    CHECK_SYS(close(fd));
    CHECK_SYS(unlinkat(folder, name, 0));
}

static void file_for_each_process(struct test_side *side)
{
    (void)side;
    char path[] = "/tmp/anyverbs-log-XXXXXX";
    CHECK(mkdtemp(path));
    CHECK_SYS(chdir(path));
    const int folder = CHECK_SYS(open(".", O_PATH));
    CHECK_SYS(setenv("ANYVERBS_LOG", "error:%p%%.log", 1));
    const size_t descriptors = test_count_descriptors();
    CHECK_REFUSED(ibv_open_device(NULL), ENODEV);
    CHECK_SYS(chdir("/"));
    const pid_t child = test_fork();
    CHECK_REFUSED(ibv_open_device(NULL), ENODEV);
    if (child == 0)
        exit(EXIT_SUCCESS);
    test_expect_success(child);
    CHECK_EQ(test_count_descriptors(), descriptors);
    expect_file_of(folder, getpid(), 2);
    expect_file_of(folder, child, 1);

    CHECK_SYS(rmdir(path));
    watch_log(test_capture_stderr());
    CHECK_REFUSED(ibv_open_device(NULL), ENODEV);
    EXPECT_LINE("anyverbs: can't write to %s/*, so its lines come here: No such file*", path);
    EXPECT_LINE("anyverbs: ibv_open_device refused *");
}

static void bad_value_is_one_line(struct test_side *side)
{
    (void)side;
    CHECK_SYS(setenv("ANYVERBS_LOG", "in\nfo\x1b", 1));
    watch_log(test_capture_stderr());
    CHECK_REFUSED(ibv_get_device_list(NULL), EINVAL);
    EXPECT_LINE("anyverbs: bad ANYVERBS_LOG='in[?]fo[?]': use off, *");
    CHECK_EQ(count_lines(""), 1);
}

static const struct test_scenario scenarios[] = {
    TEST_SCENARIO(values, TEST_ONCE),
    TEST_SCENARIO(default_is_one_line, TEST_ONCE),
    TEST_SCENARIO(off_is_silent, TEST_ONCE),
    TEST_SCENARIO(debug_shows_everything, TEST_ONCE),
    TEST_SCENARIO(floods_are_counted, TEST_ONCE),
    TEST_SCENARIO(file_for_each_process, TEST_ONCE),
    TEST_SCENARIO(bad_value_is_one_line, TEST_ONCE),
};

TEST_MAIN(scenarios)
