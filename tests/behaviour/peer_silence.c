/* A peer that doesn't answer: for a while, or ever again. */
#include "support/process.h"
#include "support/work.h"

#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    LENGTH = 200000
};

/* The QP's own limit is 32 ms. */
static struct test_end *connect_impatient(struct test_side *side, const char *patience)
{
    test_need_the_responder();
    if (patience)
        CHECK_SYS(setenv("ANYVERBS_PATIENCE", patience, 1));
    struct test_options options = test_defaults();
    options.attr.timeout = TEST_TIMEOUT_SHORT;
    return test_connect(side, &options);
}

static void write_to_stopped_peer(struct test_end *end)
{
    pid_t responder = test_other_process(end->side);
    if (end->side->is_requester) {
        test_fill(end->memory.bytes, LENGTH, 1);
        test_stop_process(responder);
        test_post(end, IBV_WR_RDMA_WRITE, 1, 0, LENGTH);
        test_sleep_ms(1000);
        test_expect_no_completion(end);
        CHECK_SYS(kill(responder, SIGCONT));
        test_expect_done(end, IBV_WR_RDMA_WRITE, 1, LENGTH);
    }
    test_barrier(end->side);
    test_verify(end->memory.bytes, LENGTH, 1);
}

static void peer_stopped_for_a_second_is_waited_for(struct test_side *side)
{
    struct test_end *end = connect_impatient(side, NULL);
    test_ping(end);
    write_to_stopped_peer(end);
}

static void peer_stopped_before_first_contact_is_waited_for(struct test_side *side)
{
    write_to_stopped_peer(connect_impatient(side, NULL));
}

static void expect_to_give_up(struct test_end *end)
{
    test_post_flagged(end, IBV_WR_RDMA_WRITE, 1, 0, LENGTH, 0);
    test_post(end, IBV_WR_SEND, 2, 0, 8);
    test_expect_failure(end, 1, IBV_WC_RETRY_EXC_ERR);
    test_expect_send(end, 2, IBV_WC_WR_FLUSH_ERR);
    test_expect_no_event(end);
}

static void cut_link(struct test_side *side)
{
    test_link_set_faults(side->link, TEST_REQUESTER, &(struct test_faults){.drop_percent = 100});
}

static void endless_silence_fails_after_the_patience(struct test_side *side)
{
    struct test_end *end = connect_impatient(side, "300ms");
    if (side->is_responder)
        return;
    cut_link(side);
    int64_t start = test_now_ns();
    expect_to_give_up(end);
    CHECK_GE((test_now_ns() - start) / 1000000, 300);
}

static void timeout_zero_outlasts_the_patience(struct test_side *side)
{
    CHECK_SYS(setenv("ANYVERBS_PATIENCE", "50ms", 1));
    struct test_options options = test_defaults();
    options.attr.timeout = 0;
    options.attr.retry_cnt = 0;
    struct test_end *end = test_connect(side, &options);
    test_ping(end);
    if (side->is_responder)
        return;
    cut_link(side);
    test_post(end, IBV_WR_RDMA_WRITE, 1, 0, 8);
    test_sleep_ms(250);
    test_expect_no_completion(end);
    test_link_set_faults(side->link, TEST_REQUESTER, &(struct test_faults){0});
    test_expect_done(end, IBV_WR_RDMA_WRITE, 1, 8);
}

static void slow_link_is_not_silence(struct test_side *side)
{
    struct test_end *end = connect_impatient(side, "1s");
    const struct test_faults slow = {.bytes_per_second = LENGTH / 2, .queue_frames = 256};
    test_link_set_faults(side->link, TEST_REQUESTER, &slow);
    test_transfer(end, IBV_WR_RDMA_WRITE, 0, LENGTH);
}

/* In the rest, an hour's patience turns the mistake of waiting for a dead peer into a hang. */
static void outlive_the_peer(struct test_side *side, bool after_contact)
{
    struct test_end *end = connect_impatient(side, "1h");
    /* Until it has ended, a kernel's device may still answer for it, with half its objects gone. */
    struct pollfd other = {(int)syscall(SYS_pidfd_open, test_other_process(side), 0), POLLIN, 0};
    if (after_contact)
        test_ping(end);
    if (side->is_responder)
        (void)raise(SIGKILL);
    test_await_departure(side);
    if (other.fd >= 0) {
        CHECK_SYS(poll(&other, 1, -1));
        close(other.fd);
    }
    expect_to_give_up(end);
}

static void killed_peer_gets_no_patience(struct test_side *side)
{
    outlive_the_peer(side, true);
}

static void peer_killed_before_first_contact_gets_no_patience(struct test_side *side)
{
    outlive_the_peer(side, false);
}

static void peer_killed_during_a_message_gets_no_patience(struct test_side *side)
{
    struct test_end *end = connect_impatient(side, "1h");
    pid_t responder = test_other_process(side);
    test_ping(end);
    if (side->is_responder)
        test_await_departure(side);
    test_stop_process(responder);
    test_post(end, IBV_WR_RDMA_READ, 1, 0, LENGTH);
    CHECK_SYS(kill(responder, SIGKILL));
    test_expect_failure(end, 1, IBV_WC_RETRY_EXC_ERR);
}

static void outlive_the_peers_qp(struct test_side *side, void (*end_qp)(struct test_end *))
{
    struct test_end *bystander = connect_impatient(side, "1h");
    struct test_end *end = connect_impatient(side, NULL);
    test_ping(end);
    if (side->is_responder)
        end_qp(end);
    test_barrier(side);
    if (side->is_requester)
        expect_to_give_up(end);
    test_ping(bystander);
    test_verify_untouched(end->memory);
}

static void destroyed_qp_gets_no_patience(struct test_side *side)
{
    outlive_the_peers_qp(side, test_destroy_qp);
}

static void fail_qp(struct test_end *end)
{
    test_set_state(end, IBV_QPS_ERR);
}

static void failed_qp_gets_no_patience(struct test_side *side)
{
    outlive_the_peers_qp(side, fail_qp);
}

enum {
    DIES = TEST_TWO_PROCESSES | TEST_RESPONDER_LEAVES
};

static const struct test_scenario scenarios[] = {
    TEST_SCENARIO(peer_stopped_for_a_second_is_waited_for, TEST_TWO_HOSTS),
    TEST_SCENARIO(peer_stopped_before_first_contact_is_waited_for, TEST_ONE_HOST),
    TEST_SCENARIO(endless_silence_fails_after_the_patience, TEST_RELAY),
    TEST_SCENARIO(timeout_zero_outlasts_the_patience, TEST_RELAY),
    TEST_SCENARIO(slow_link_is_not_silence, TEST_RELAY),
    TEST_SCENARIO(killed_peer_gets_no_patience, DIES),
    TEST_SCENARIO(peer_killed_before_first_contact_gets_no_patience, DIES),
    TEST_SCENARIO(peer_killed_during_a_message_gets_no_patience, DIES),
    TEST_SCENARIO(destroyed_qp_gets_no_patience,
                  TEST_TWO_HOSTS | TEST_EVERY_PROGRESS | TEST_ON_STREAMS),
    TEST_SCENARIO(failed_qp_gets_no_patience, TEST_TWO_PROCESSES | TEST_ON_STREAMS),
};

TEST_MAIN(scenarios)
