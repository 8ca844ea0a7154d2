/* Completion channels: arming a CQ, and the ways to wait for its event. */
#include "support/work.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/epoll.h>
#include <unistd.h>

enum {
    LENGTH = 3000,
    ANY = 0,
    SOLICITED_ONLY = 1
};

static struct test_end *connect_with_channel(struct test_side *side)
{
    struct test_options options = test_defaults();
    options.with_channel = true;
    return test_connect(side, &options);
}

static void arm(struct ibv_cq *cq, int which)
{
    CHECK_EQ(ibv_req_notify_cq(cq, which), 0);
}

static struct ibv_cq *take_event(struct test_end *end)
{
    struct ibv_cq *cq;
    void *cq_context;
    CHECK_SYS(ibv_get_cq_event(end->channel, &cq, &cq_context));
    CHECK(cq_context == end);
    ibv_ack_cq_events(cq, 1);
    return cq;
}

static void expect_quiet(struct test_end *end)
{
    CHECK(!test_is_readable(end->channel->fd));
}

static void wait_in_the_call(int fd)
{
    (void)fd;
}

static void wait_in_poll(int fd)
{
    CHECK_EQ(poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, -1), 1);
}

static void wait_in_epoll(int fd)
{
    struct epoll_event event = {.events = EPOLLIN | EPOLLET};
    int set = CHECK_SYS(epoll_create1(EPOLL_CLOEXEC));
    CHECK_SYS(epoll_ctl(set, EPOLL_CTL_ADD, fd, &event));
    CHECK_EQ(epoll_wait(set, &event, 1, -1), 1);
    close(set);
}

/* The completion must be there by the time of its event: programs poll once, and sleep again. */
static void sleep_for_completion(struct test_end *end, struct ibv_cq *cq, uint64_t id,
                                 void (*wait)(int fd))
{
    struct ibv_wc completion;
    wait(end->channel->fd);
    CHECK(take_event(end) == cq);
    CHECK_EQ(ibv_poll_cq(cq, 1, &completion), 1);
    CHECK_EQ(completion.status, IBV_WC_SUCCESS);
    CHECK_EQ(completion.wr_id, id);
    expect_quiet(end);
}

static void converse_asleep(struct test_end *end, void (*wait)(int fd))
{
    struct test_side *side = end->side;
    for (unsigned round = 0; round < 40; round++) {
        bool sends = side->is_requester == round % 2;
        struct ibv_cq *cq = sends ? end->send_cq : end->recv_cq;
        arm(cq, ANY);
        if (sends) {
            test_fill(end->memory.bytes, LENGTH, round);
            test_post(end, IBV_WR_SEND, round, 0, LENGTH);
        } else {
            test_post_receive(end, round, 0, LENGTH);
        }
        sleep_for_completion(end, cq, round, wait);
        test_consume(end->memory.bytes, LENGTH, round);
    }
}

static void blocking_call_wakes_for_each_completion(struct test_side *side)
{
    converse_asleep(connect_with_channel(side), wait_in_the_call);
}

static struct test_end *connect_without_blocking(struct test_side *side)
{
    struct test_end *end = connect_with_channel(side);
    CHECK_SYS(fcntl(end->channel->fd, F_SETFL, O_NONBLOCK));
    return end;
}

static void poll_wakes_for_each_completion(struct test_side *side)
{
    converse_asleep(connect_without_blocking(side), wait_in_poll);
}

static void epoll_wakes_for_each_completion(struct test_side *side)
{
    converse_asleep(connect_without_blocking(side), wait_in_epoll);
}

static void empty_channels_that_do_not_block_say_eagain(struct test_side *side)
{
    struct test_end *end = connect_without_blocking(side);
    struct ibv_cq *cq;
    void *cq_context;
    arm(end->send_cq, ANY);
    CHECK_EQ(ibv_get_cq_event(end->channel, &cq, &cq_context), -1);
    CHECK_EQ(errno, EAGAIN);

    struct ibv_async_event event;
    CHECK_SYS(fcntl(end->context->async_fd, F_SETFL, O_NONBLOCK));
    CHECK_EQ(ibv_get_async_event(end->context, &event), -1);
    CHECK_EQ(errno, EAGAIN);
}

static void arming_is_good_for_one_event(struct test_side *side)
{
    struct test_end *end = connect_with_channel(side);
    test_ping(end);
    expect_quiet(end);
    arm(end->recv_cq, ANY);
    arm(end->recv_cq, ANY);
    test_ping(end);
    test_ping(end);
    CHECK(take_event(end) == end->recv_cq);
    test_ping(end);
    expect_quiet(end);
}

static void one_channel_serves_two_cqs(struct test_side *side)
{
    struct test_end *end = connect_with_channel(side);
    arm(end->send_cq, ANY);
    arm(end->recv_cq, ANY);
    test_ping(end);
    struct ibv_cq *first = take_event(end);
    wait_in_poll(end->channel->fd);
    CHECK(take_event(end) == (first == end->send_cq ? end->recv_cq : end->send_cq));
    expect_quiet(end);
}

static void deliver(struct test_end *end, enum ibv_wr_opcode opcode, size_t length, unsigned flags)
{
    test_barrier(end->side);
    if (end->side->is_requester) {
        test_post_flagged(end, opcode, 1, 0, length, flags | IBV_SEND_SIGNALED);
        test_expect_done(end, opcode, 1, length);
    } else {
        test_post_receive(end, 1, 0, length);
        test_expect_arrival(end, opcode, 1, length);
    }
}

static void solicited_arming_waits_for_a_solicited_message(struct test_side *side)
{
    static const enum ibv_wr_opcode opcodes[] = {IBV_WR_SEND, IBV_WR_RDMA_WRITE_WITH_IMM};
    struct test_end *end = connect_with_channel(side);
    for (size_t i = 0; i < 2 * TEST_COUNT(opcodes); i++) {
        size_t length = i % 2 ? 100000 : 8;
        arm(side->is_requester ? end->send_cq : end->recv_cq, SOLICITED_ONLY);
        deliver(end, opcodes[i / 2], length, 0);
        expect_quiet(end);
        deliver(end, opcodes[i / 2], length, IBV_SEND_SOLICITED);
        if (side->is_responder)
            CHECK(take_event(end) == end->recv_cq);
        expect_quiet(end);
    }
}

static void errors_count_as_solicited(struct test_side *side)
{
    struct test_end *end = connect_with_channel(side);
    test_post_receive(end, 1, 0, 0);
    arm(end->recv_cq, SOLICITED_ONLY);
    test_set_state(end, IBV_QPS_ERR);
    CHECK(take_event(end) == end->recv_cq);
    test_expect_receive(end, 1, IBV_WC_WR_FLUSH_ERR);
}

static void solicited_arming_does_not_narrow_an_earlier_one(struct test_side *side)
{
    struct test_end *end = connect_with_channel(side);
    arm(end->recv_cq, ANY);
    arm(end->recv_cq, SOLICITED_ONLY);
    test_ping(end);
    CHECK(take_event(end) == end->recv_cq);
}

static void destroyed_cq_takes_its_unread_event_along(struct test_side *side)
{
    struct test_end *end = connect_with_channel(side);
    arm(end->recv_cq, ANY);
    test_ping(end);
    wait_in_poll(end->channel->fd);
    test_destroy_qp(end);
    CHECK_EQ(ibv_destroy_cq(end->recv_cq), 0);
    end->recv_cq = NULL;
    expect_quiet(end);
}

static const struct test_scenario scenarios[] = {
    TEST_SCENARIO(blocking_call_wakes_for_each_completion, TEST_EVERYWHERE),
    TEST_SCENARIO(poll_wakes_for_each_completion, TEST_GOOD_LINKS),
    TEST_SCENARIO(epoll_wakes_for_each_completion, TEST_TWO_HOSTS),
    TEST_SCENARIO(empty_channels_that_do_not_block_say_eagain, TEST_ALONE),
    TEST_SCENARIO(arming_is_good_for_one_event, TEST_TWO_HOSTS),
    TEST_SCENARIO(one_channel_serves_two_cqs, TEST_TWO_HOSTS),
    TEST_SCENARIO(solicited_arming_waits_for_a_solicited_message, TEST_GOOD_LINKS),
    TEST_SCENARIO(errors_count_as_solicited, TEST_ALONE),
    TEST_SCENARIO(solicited_arming_does_not_narrow_an_earlier_one, TEST_ALONE),
    TEST_SCENARIO(destroyed_cq_takes_its_unread_event_along, TEST_ALONE),
};

TEST_MAIN(scenarios)
