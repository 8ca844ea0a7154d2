/* EVAPI_poll_cq_block, and every way in which its sleep ends. */
#include "end.h"

#include <pthread.h>
#include <signal.h>
#include <unistd.h>

struct sleeper {
    const struct end *end;
    pthread_t thread;
    _Atomic pid_t id;
    atomic_bool done;
    VAPI_ret_t result;
    VAPI_wc_desc_t completion;
};

static void allow_blocking(const struct end *end)
{
    EVAPI_compl_handler_hndl_t handle;

    OK(EVAPI_set_comp_eventh(end->hca, end->receive_cq, EVAPI_POLL_CQ_UNBLOCK_HANDLER, NULL,
                             &handle));
}

static void *sleep_on_cq(void *argument)
{
    struct sleeper *sleeper = argument;

    sleeper->id = gettid();
    sleeper->result =
        EVAPI_poll_cq_block(sleeper->end->hca, sleeper->end->receive_cq, 0, &sleeper->completion);
    sleeper->done = true;
    return NULL;
}

static void start_sleeper(struct sleeper *sleeper, const struct end *end)
{
    *sleeper = (struct sleeper){.end = end};
    CHECK_EQ(pthread_create(&sleeper->thread, NULL, sleep_on_cq, sleeper), 0);
    WAIT_WHILE(!sleeper->id || !test_thread_sleeps(sleeper->id))
    continue;
}

static VAPI_ret_t join_sleeper(struct sleeper *sleeper)
{
    pthread_join(sleeper->thread, NULL);
    return sleeper->result;
}

static void it_needs_its_handler_and_times_out(struct test_side *side)
{
    struct end end;
    VAPI_wc_desc_t completion;

    (void)side;
    end_open(&end, (struct shape){0});
    EXPECT(EVAPI_poll_cq_block(end.hca, end.receive_cq, 1, &completion), VAPI_EINVAL_PARAM);
    EXPECT(EVAPI_poll_cq_unblock(end.hca, end.receive_cq), VAPI_EINVAL_PARAM);
    allow_blocking(&end);
    int64_t start = test_now_ns();
    EXPECT(EVAPI_poll_cq_block(end.hca, end.receive_cq, 20000, &completion), VAPI_ETIMEOUT);
    CHECK_GE(test_now_ns() - start, 20000000); /* never early, however slow the machine */
    end_close(&end);
}

static void only_a_signalled_entry_ends_it(struct test_side *side)
{
    struct end a;
    struct end b;
    struct sleeper sleeper;

    (void)side;
    pair_open(&a, &b, (struct shape){0});
    allow_blocking(&b);
    start_sleeper(&sleeper, &b);
    deliver(&a, &b, 1, VAPI_UNSIGNALED);
    test_sleep_ms(20);
    deliver(&a, &b, 2, VAPI_SIGNALED);
    OK(join_sleeper(&sleeper));
    CHECK_EQ(sleeper.completion.id, 2);
    pair_close(&a, &b);
}

static void unblocking_is_never_lost(struct test_side *side)
{
    struct end end;
    struct sleeper sleeper;
    VAPI_wc_desc_t completion;

    (void)side;
    end_open(&end, (struct shape){0});
    allow_blocking(&end);
    start_sleeper(&sleeper, &end);
    OK(EVAPI_poll_cq_unblock(end.hca, end.receive_cq));
    EXPECT(join_sleeper(&sleeper), VAPI_CQ_EMPTY);
    for (int i = 0; i < 2; i++) /* these must leave no claim to a wake-up behind */
        EXPECT(EVAPI_poll_cq_block(end.hca, end.receive_cq, 1, &completion), VAPI_ETIMEOUT);

    OK(EVAPI_poll_cq_unblock(end.hca, end.receive_cq));
    EXPECT(EVAPI_poll_cq_block(end.hca, end.receive_cq, 0, &completion), VAPI_CQ_EMPTY);
    EXPECT(EVAPI_poll_cq_block(end.hca, end.receive_cq, 1, &completion), VAPI_ETIMEOUT);
    end_close(&end);
}

static void a_cq_with_a_sleeper_is_in_use(struct test_side *side)
{
    struct end end = {.hca = attach()};
    struct sleeper sleeper;

    (void)side;
    OK(VAPI_create_cq(end.hca, 1, &end.receive_cq, NULL));
    allow_blocking(&end);
    start_sleeper(&sleeper, &end);
    EXPECT(VAPI_destroy_cq(end.hca, end.receive_cq), VAPI_EBUSY);
    OK(EVAPI_poll_cq_unblock(end.hca, end.receive_cq));
    EXPECT(join_sleeper(&sleeper), VAPI_CQ_EMPTY);
    OK(VAPI_destroy_cq(end.hca, end.receive_cq));
    OK(EVAPI_release_hca_hndl(end.hca));
}

static void ignore_signal(int number)
{
    (void)number;
}

static void a_signal_ends_it(struct test_side *side)
{
    struct end end;
    struct sleeper sleeper;

    (void)side;
    CHECK_SYS(sigaction(SIGUSR1, &(struct sigaction){.sa_handler = ignore_signal}, NULL));
    end_open(&end, (struct shape){0});
    allow_blocking(&end);
    start_sleeper(&sleeper, &end);
    WAIT_WHILE(!sleeper.done)
    pthread_kill(sleeper.thread, SIGUSR1);
    EXPECT(join_sleeper(&sleeper), VAPI_EINTR);
    end_close(&end);
}

static void a_cancelled_sleeper_leaves_the_cq_usable(struct test_side *side)
{
    struct end a;
    struct end b;
    struct sleeper sleeper;

    (void)side;
    if (TEST_UNDER_TSAN)
        test_skip("ThreadSanitizer loses track of locks in a thread cancelled in sem_wait");
    pair_open(&a, &b, (struct shape){0});
    allow_blocking(&b);
    start_sleeper(&sleeper, &b);
    pthread_cancel(sleeper.thread);
    join_sleeper(&sleeper);
    CHECK(!sleeper.done);
    deliver(&a, &b, 1, VAPI_SIGNALED);
    await_receive(&b, 1);
    pair_close(&a, &b);
}

static void a_blocking_ping_pong_misses_no_wake_up(struct test_side *side)
{
    const unsigned rounds = 500;
    struct end end;
    VAPI_wc_desc_t completion;

    side_open(side, &end, (struct shape){.depth = rounds});
    allow_blocking(&end);
    test_fill(end.bytes, rounds, side->is_requester);
    for (unsigned i = 0; i < rounds; i++)
        post_receive(&end, i, VAPI_SIGNALED, rounds + i, 1);
    test_barrier(side);
    for (unsigned i = 0; i < rounds; i++) {
        if (side->is_requester)
            post_send(&end, i, VAPI_UNSIGNALED, i, 1);
        OK(EVAPI_poll_cq_block(end.hca, end.receive_cq, 0, &completion));
        CHECK_EQ(completion.id, i);
        if (side->is_responder)
            post_send(&end, i, VAPI_UNSIGNALED, i, 1);
    }
    test_verify(end.bytes + rounds, rounds, !side->is_requester);
    side_close(side, &end);
}

static const struct test_scenario scenarios[] = {
    TEST_SCENARIO(it_needs_its_handler_and_times_out, TEST_ALONE),
    TEST_SCENARIO(only_a_signalled_entry_ends_it, TEST_ALONE),
    TEST_SCENARIO(unblocking_is_never_lost, TEST_ALONE),
    TEST_SCENARIO(a_cq_with_a_sleeper_is_in_use, TEST_ALONE),
    TEST_SCENARIO(a_signal_ends_it, TEST_ALONE),
    TEST_SCENARIO(a_cancelled_sleeper_leaves_the_cq_usable, TEST_ALONE),
    TEST_SCENARIO(a_blocking_ping_pong_misses_no_wake_up, TEST_TWO_HOSTS),
};

TEST_MAIN(scenarios)
