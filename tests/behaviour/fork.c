/* A program that forks while its QPs are at work. */
#include "support/process.h"
#include "support/work.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    LENGTH = 4 * TEST_MIB
};

/* Both sides run `meanwhile` with a long message on its way between them. */
static void amid_traffic(struct test_side *side, void (*meanwhile)(struct test_end *))
{
    struct test_options options = test_defaults();
    options.memory_bytes = LENGTH;
    options.with_channel = true;
    struct test_end *end = test_connect(side, &options);
    test_ping(end);
    struct ibv_cq *cq = side->is_requester ? end->send_cq : end->recv_cq;
    CHECK_EQ(ibv_req_notify_cq(cq, 0), 0);
    if (side->is_requester)
        test_fill(end->memory.bytes, LENGTH, 1);
    else
        test_post_receive(end, 1, 0, LENGTH);
    test_barrier(side);
    if (side->is_requester)
        test_post(end, IBV_WR_SEND, 1, 0, LENGTH);

    meanwhile(end);

    /* The child shares the channel's descriptor, and must not have taken its event. */
    WAIT_WHILE(!test_is_readable(end->channel->fd))
    {
    }
    CHECK_EQ(test_next_completion(cq).status, IBV_WC_SUCCESS);
    test_consume(end->memory.bytes, LENGTH, 1);
    test_ping(end);
    test_expect_no_event(end);
}

static void fork_and_exit(struct test_end *end)
{
    (void)end;
    pid_t child = test_fork();
    if (child == 0)
        exit(EXIT_SUCCESS);
    test_expect_success(child);
}

static void child_that_exits_harms_nothing(struct test_side *side)
{
    amid_traffic(side, fork_and_exit);
}

static void fork_and_destroy(struct test_end *end)
{
    WAIT_WHILE(end->side->is_responder && !test_is_readable(end->channel->fd))
    {
    }
    pid_t child = test_fork();
    if (child == 0) {
        test_close_all(end->side);
        _exit(EXIT_SUCCESS);
    }
    test_expect_success(child);
}

static void child_that_destroys_what_it_inherited_harms_nothing(struct test_side *side)
{
    amid_traffic(side, fork_and_destroy);
}

/* The two children connect to each other, over the channel that their parents leave idle. */
static void fork_and_connect(struct test_end *end)
{
    pid_t child = test_fork();
    if (child == 0) {
        struct test_side side = *end->side;
        side.fixture = NULL;
        struct test_end *own = test_connect(&side, NULL);
        CHECK(own->qp->qp_num != end->qp->qp_num);
        test_transfer(own, IBV_WR_RDMA_WRITE, 0, 100000);
        test_ping(own);
        test_close_all(&side);
        _exit(EXIT_SUCCESS);
    }
    test_expect_success(child);
}

static void child_can_open_its_own_device(struct test_side *side)
{
    if (TEST_UNDER_TSAN)
        test_skip("ThreadSanitizer can't start threads in the child of a threaded process");
    amid_traffic(side, fork_and_connect);
}

static void run_a_command(struct test_end *end)
{
    (void)end;
    CHECK_EQ(system("exit 3"), 3 << 8); /* NOLINT(cert-env33-c): the call under test */
}

static void system_harms_nothing(struct test_side *side)
{
    amid_traffic(side, run_a_command);
}

static size_t count_descriptors_that_survive_exec(void)
{
    size_t count = 0;
    for (int fd = 0; fd < 1024; fd++)
        count += fcntl(fd, F_GETFD) == 0;
    return count;
}

static void no_descriptor_survives_exec(struct test_side *side)
{
    size_t before = count_descriptors_that_survive_exec();
    struct test_options options = test_defaults();
    options.with_channel = true;
    test_ping(test_connect(side, &options));
    CHECK_EQ(count_descriptors_that_survive_exec(), before);
}

/* A child that held on to the sockets would make its dead parent look merely silent. */
static void living_child_does_not_hide_its_parents_death(struct test_side *side)
{
    CHECK_SYS(setenv("ANYVERBS_PATIENCE", "1h", 1));
    struct test_options options = test_defaults();
    options.attr.timeout = TEST_TIMEOUT_SHORT;
    struct test_end *end = test_connect(side, &options);
    pid_t responder = test_other_process(side);
    test_ping(end);
    if (side->is_responder) {
        if (CHECK_SYS(fork()) != 0)
            pause();
        test_barrier(side);
        test_await_departure(side);
        _exit(EXIT_SUCCESS);
    }
    test_barrier(side);
    test_stop_process(responder);
    CHECK_SYS(kill(responder, SIGKILL));
    test_post(end, IBV_WR_RDMA_WRITE, 1, 0, 8);
    test_expect_failure(end, 1, IBV_WC_RETRY_EXC_ERR);
}

static void second_fork_leaves_reused_descriptors_alone(struct test_side *side)
{
    const int number = test_open(side, NULL)->context->async_fd;
    pid_t child = test_fork();
    if (child != 0) {
        test_expect_success(child);
        return;
    }
    const int file = CHECK_SYS(open("/dev/zero", O_RDONLY | O_NONBLOCK));
    for (int fd = number; fd < number + 64; fd++)
        CHECK_SYS(dup2(file, fd));
    child = test_fork();
    if (child != 0)
        test_expect_success(child);
    char byte;
    for (int fd = number; fd < number + 64; fd++)
        CHECK_EQ(read(fd, &byte, 1), 1);
    _exit(EXIT_SUCCESS);
}

static void fork_needs_no_preparation(struct test_side *side)
{
    test_open(side, NULL);
    CHECK_EQ(ibv_fork_init(), 0);
    CHECK(ibv_is_fork_initialized() != IBV_FORK_DISABLED);
}

static const struct test_scenario scenarios[] = {
    TEST_SCENARIO(child_that_exits_harms_nothing, TEST_TWO_HOSTS | TEST_EVERY_PROGRESS),
    TEST_SCENARIO(child_that_destroys_what_it_inherited_harms_nothing,
                  TEST_TWO_HOSTS | TEST_EVERY_PROGRESS),
    TEST_SCENARIO(child_can_open_its_own_device, TEST_TWO_PROCESSES | TEST_EVERY_PROGRESS),
    TEST_SCENARIO(system_harms_nothing, TEST_TWO_HOSTS),
    TEST_SCENARIO(no_descriptor_survives_exec, TEST_TWO_HOSTS),
    TEST_SCENARIO(living_child_does_not_hide_its_parents_death,
                  TEST_TWO_HOSTS | TEST_RESPONDER_LEAVES),
    TEST_SCENARIO(second_fork_leaves_reused_descriptors_alone, TEST_ALONE),
    TEST_SCENARIO(fork_needs_no_preparation, TEST_ALONE),
};

TEST_MAIN(scenarios)
