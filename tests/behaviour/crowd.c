/* Many processes on a host, and many QPs in a process. */
#include "support/process.h"
#include "support/work.h"

#include <stdlib.h>
#include <sys/sysinfo.h>
#include <unistd.h>

enum {
    PROCESSES = 256,
    LENGTH = 100
};

static struct test_options small_options(void)
{
    struct test_options options = test_defaults();
    options.cap = (struct ibv_qp_cap){2, 2, 1, 1, 0};
    options.memory_bytes = 4 * LENGTH;
    return options;
}

static void swap_greetings(struct test_end *end, unsigned number)
{
    test_post_receive(end, number, LENGTH, LENGTH);
    test_fill(end->memory.bytes, LENGTH, 2 * number + end->side->is_requester);
    test_post(end, IBV_WR_SEND_WITH_IMM, number, 0, LENGTH);
}

static void expect_greetings(struct test_end *end, unsigned number)
{
    test_expect_done(end, IBV_WR_SEND_WITH_IMM, number, LENGTH);
    test_expect_arrival(end, IBV_WR_SEND_WITH_IMM, number, LENGTH);
    test_verify(end->memory.bytes + LENGTH, LENGTH, 2 * number + end->side->is_responder);
}

/* Members take turns on the side's channel, and all stay until the hub has heard from each. */
static void host_the_members(struct test_side *side)
{
    pid_t members[PROCESSES];
    int connected[2];
    int dismissed[2];
    char token = 0;
    CHECK_SYS(pipe(dismissed));
    for (unsigned i = 0; i < PROCESSES; i++) {
        CHECK_SYS(pipe(connected));
        members[i] = test_fork();
        if (members[i] == 0) {
            struct test_options options = small_options();
            close(dismissed[1]);
            struct test_end *end = test_connect(side, &options);
            swap_greetings(end, i);
            CHECK_EQ(write(connected[1], &token, 1), 1);
            CHECK_EQ(read(dismissed[0], &token, 1), 0);
            expect_greetings(end, i);
            test_close_all(side);
            _exit(EXIT_SUCCESS);
        }
        close(connected[1]);
        CHECK_EQ(read(connected[0], &token, 1), 1);
        close(connected[0]);
    }
    test_barrier(side);
    close(dismissed[1]);
    for (unsigned i = 0; i < PROCESSES; i++)
        test_expect_success(members[i]);
}

static void host_serves_256_processes(struct test_side *side)
{
    if (side->is_responder) {
        host_the_members(side);
        return;
    }
    struct test_options options = small_options();
    struct test_end *ends[PROCESSES];
    for (unsigned i = 0; i < PROCESSES; i++) {
        ends[i] = test_connect(side, &options);
        options.sibling = ends[0];
        swap_greetings(ends[i], i);
    }
    for (unsigned i = 0; i < PROCESSES; i++)
        expect_greetings(ends[i], i);
    test_barrier(side);
}

static void ten_thousand_qps_need_few_threads(struct test_side *side)
{
    enum {
        QPS = 10000
    };
    static struct test_end *ends[QPS];
    size_t threads = test_count_threads();
    struct test_options options = small_options();
    for (unsigned i = 0; i < QPS; i++) {
        ends[i] = test_open(side, &options);
        options.sibling = ends[0];
        test_meet(ends[i]);
        test_advance(ends[i], IBV_QPS_RTS);
    }
    test_barrier(side);
    for (unsigned i = 0; i < QPS; i++)
        swap_greetings(ends[i], i);
    for (unsigned i = 0; i < QPS; i++)
        expect_greetings(ends[i], i);
    CHECK_LE(test_count_threads(), threads + 2 * (size_t)get_nprocs() + 2);
}

static const struct test_scenario scenarios[] = {
    TEST_SCENARIO(host_serves_256_processes, TEST_TWO_HOSTS | TEST_AUTO | TEST_LONG),
    TEST_SCENARIO(ten_thousand_qps_need_few_threads, TEST_TWO_HOSTS | TEST_AUTO | TEST_LONG),
};

TEST_MAIN(scenarios)
