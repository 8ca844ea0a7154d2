/* Living in a program's process: its threads, its forks, its descriptors and its heap. */
#include "end.h"

#include <pthread.h>
#include <unistd.h>

enum {
    THREADS = 3,
    MESSAGES_PER_THREAD = 1000
};

#if !TEST_UNDER_ASAN && !TEST_UNDER_TSAN
void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);

static _Thread_local unsigned allocations;

void *malloc(size_t size)
{
    allocations++;
    return __libc_malloc(size);
}

void *calloc(size_t count, size_t size)
{
    allocations++;
    return __libc_calloc(count, size);
}
#else
static const unsigned allocations; /* the sanitizer owns the heap */
#endif

static void exchange(struct end *a, struct end *b, unsigned seed)
{
    test_fill(a->bytes, 3000, seed);
    post_receive(b, seed, VAPI_SIGNALED, 0, 3000);
    post_send(a, seed, VAPI_SIGNALED, 0, 3000);
    await_receive(b, seed);
    await_send(a, seed);
    test_consume(b->bytes, 3000, seed);
}

static void on_event(VAPI_hca_hndl_t hca, VAPI_event_record_t *event, void *user)
{
    FAIL("event %d for %x, %p", event->type, hca, user);
}

/* With every thread of the library running. */
static void open_with_handlers(struct end *a, struct end *b)
{
    EVAPI_compl_handler_hndl_t completion_handle;
    EVAPI_async_handler_hndl_t event_handle;

    pair_open(a, b, (struct shape){0});
    OK(EVAPI_set_comp_eventh(b->hca, b->receive_cq, EVAPI_POLL_CQ_UNBLOCK_HANDLER, NULL,
                             &completion_handle));
    OK(EVAPI_set_async_event_handler(b->hca, on_event, NULL, &event_handle));
    exchange(a, b, 1);
}

static void nothing_is_there_before_or_after(struct test_side *side)
{
    size_t threads = test_count_threads();
    size_t descriptors = test_count_descriptors();

    (void)side;
    CHECK(TEST_UNDER_TSAN || threads == 1);
    for (int round = 0; round < 3; round++) {
        struct end a;
        struct end b;
        open_with_handlers(&a, &b);
        pair_close(&a, &b);
        CHECK_EQ(test_count_descriptors(), descriptors);
        /* A joined thread leaves /proc a moment later. */
        WAIT_WHILE(test_count_threads() > threads + TEST_UNDER_TSAN)
        continue;
    }
}

static void posting_and_polling_allocate_nothing(struct test_side *side)
{
    struct end a;
    struct end b;

    (void)side;
    if (TEST_UNDER_ASAN || TEST_UNDER_TSAN)
        test_skip("the sanitizer owns the heap");
    pair_open(&a, &b, (struct shape){0});
    exchange(&a, &b, 0);
    unsigned before = allocations;
    CHECK(before > 0);
    for (unsigned i = 0; i < 200; i++)
        exchange(&a, &b, i);
    CHECK_EQ(allocations, before);
    pair_close(&a, &b);
}

static void a_child_starts_afresh_and_the_parent_goes_on(struct test_side *side)
{
    struct end a;
    struct end b;

    (void)side;
    if (TEST_UNDER_TSAN)
        test_skip("ThreadSanitizer forbids threads in the child of a threaded process");
    open_with_handlers(&a, &b);
    pid_t child = test_fork();
    if (child == 0) {
        VAPI_wc_desc_t completion;
        EXPECT(VAPI_poll_cq(a.hca, a.send_cq, &completion), VAPI_EINVAL_HCA_HNDL);
        EXPECT(VAPI_destroy_qp(a.hca, a.qp), VAPI_EINVAL_HCA_HNDL);
        open_with_handlers(&a, &b);
        pair_close(&a, &b);
        _exit(0);
    }
    test_expect_success(child);
    exchange(&a, &b, 2);
    pair_close(&a, &b);
}

struct crowd {
    struct end a, b;
    atomic_uint next_id, sends_seen, receives_seen;
    atomic_uchar times_seen[THREADS * MESSAGES_PER_THREAD];
};

static void poll_both(struct crowd *crowd)
{
    VAPI_wc_desc_t completion;

    if (VAPI_poll_cq(crowd->a.hca, crowd->a.send_cq, &completion) == VAPI_OK) {
        CHECK_EQ(completion.status, VAPI_SUCCESS);
        CHECK_EQ(crowd->times_seen[completion.id]++, 0);
        crowd->sends_seen++;
    }
    if (VAPI_poll_cq(crowd->b.hca, crowd->b.receive_cq, &completion) == VAPI_OK) {
        CHECK_EQ(completion.status, VAPI_SUCCESS);
        test_verify(crowd->b.bytes + 16 * completion.imm_data, 16, completion.imm_data);
        crowd->receives_seen++;
    }
}

static void *post_and_poll(void *argument)
{
    struct crowd *crowd = argument;
    struct end a = crowd->a;

    for (int i = 0; i < MESSAGES_PER_THREAD; i++) {
        unsigned id = crowd->next_id++;
        VAPI_sr_desc_t request = send_request(&a, VAPI_RDMA_WRITE_WITH_IMM, id, 16 * id, 16);
        request.imm_data = id;
        test_fill(a.bytes + 16 * id, 16, id);
        WAIT_WHILE(VAPI_post_rr(a.hca, crowd->b.qp, &(VAPI_rr_desc_t){0}) != VAPI_OK)
        poll_both(crowd);
        WAIT_WHILE(VAPI_post_sr(a.hca, a.qp, &request) != VAPI_OK)
        poll_both(crowd);
    }
    WAIT_WHILE(crowd->sends_seen + crowd->receives_seen < 2 * THREADS * MESSAGES_PER_THREAD)
    poll_both(crowd);
    return NULL;
}

static void threads_share_a_qp_and_its_cqs(struct test_side *side)
{
    static struct crowd crowd;
    pthread_t threads[THREADS];

    (void)side;
    pair_open(&crowd.a, &crowd.b, (struct shape){0});
    for (int i = 0; i < THREADS; i++)
        CHECK_EQ(pthread_create(&threads[i], NULL, post_and_poll, &crowd), 0);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    pair_close(&crowd.a, &crowd.b);
}

static void *use_until_gone(void *argument)
{
    const struct end *end = argument;
    VAPI_wc_desc_t completion;

    WAIT_WHILE(VAPI_poll_cq(end->hca, end->receive_cq, &completion) != VAPI_EINVAL_HCA_HNDL)
    VAPI_post_rr(end->hca, end->qp, &(VAPI_rr_desc_t){0});
    return NULL;
}

static void objects_can_go_while_another_thread_uses_them(struct test_side *side)
{
    (void)side;
    for (int round = 0; round < 10; round++) {
        struct end end;
        pthread_t thread;

        end_open(&end, (struct shape){0});
        OK(end_move(&end, connection_attr(&end), VAPI_INIT, MASK_TO_INIT));
        end_set_state(&end, VAPI_ERR); /* each receive completes at once */
        CHECK_EQ(pthread_create(&thread, NULL, use_until_gone, &end), 0);
        test_sleep_ms(1);
        end_close(&end);
        pthread_join(thread, NULL);
    }
}

static const struct test_scenario scenarios[] = {
    TEST_SCENARIO(nothing_is_there_before_or_after, TEST_ALONE),
    TEST_SCENARIO(posting_and_polling_allocate_nothing, TEST_ALONE),
    TEST_SCENARIO(a_child_starts_afresh_and_the_parent_goes_on, TEST_ALONE),
    TEST_SCENARIO(threads_share_a_qp_and_its_cqs, TEST_ALONE),
    TEST_SCENARIO(objects_can_go_while_another_thread_uses_them, TEST_ALONE),
};

TEST_MAIN(scenarios)
