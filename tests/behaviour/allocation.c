/* Nothing on the data path allocates, in the program's threads or in the daemons. */
#include "support/process.h"
#include "support/traffic.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

static atomic_size_t allocations;

#if TEST_UNDER_ASAN || TEST_UNDER_TSAN

/* The sanitizer owns malloc, and calls this for each allocation. */
void __sanitizer_malloc_hook(const volatile void *block, size_t size)
{
    (void)block;
    (void)size;
    allocations++;
}

#else

void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *block, size_t size);
void *__libc_memalign(size_t alignment, size_t size);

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

void *realloc(void *block, size_t size)
{
    allocations++;
    return __libc_realloc(block, size);
}

void *aligned_alloc(size_t alignment, size_t size)
{
    allocations++;
    return __libc_memalign(alignment, size);
}

int posix_memalign(void **block, size_t alignment, size_t size)
{
    *block = aligned_alloc(alignment, size);
    return *block ? 0 : ENOMEM;
}

#endif

static void take_events(struct test_end *end)
{
    struct ibv_cq *cq;
    void *cq_context;
    CHECK_EQ(ibv_req_notify_cq(end->recv_cq, 0), 0);
    test_ping(end);
    CHECK_SYS(ibv_get_cq_event(end->channel, &cq, &cq_context));
    ibv_ack_cq_events(cq, 1);
}

/* Starting a thread allocates, under a sanitizer also in the new thread. */
static void await_sleeping_daemons(void)
{
    struct test_threads threads;
    test_list_threads(&threads);
    for (size_t i = 0; i < threads.count; i++) {
        WAIT_WHILE(threads.ids[i] != gettid() && !test_thread_sleeps(threads.ids[i]))
        {
        }
    }
}

static void traffic_allocates_nothing(struct test_side *side)
{
    struct test_options options = test_traffic_options();
    options.with_channel = true;
    struct test_end *end = test_connect(side, &options);

    size_t before = allocations;
    struct ibv_pd *pd = ibv_alloc_pd(end->context);
    test_note("the device's allocations must be seen at all");
    CHECK(pd && allocations > before);
    CHECK_EQ(ibv_dealloc_pd(pd), 0);

    /* First contact may allocate, and in both directions it takes a moment to finish. */
    test_ping(end);
    test_let_settle();
    test_ping(end);
    await_sleeping_daemons();
    before = allocations;
    test_mixed_traffic(&end, 1, 8);
    take_events(end);
    test_note("counting what the traffic allocated");
    CHECK_EQ(allocations - before, 0);
}

static const struct test_scenario scenarios[] = {
    TEST_SCENARIO(traffic_allocates_nothing, TEST_TWO_HOSTS | TEST_EVERY_PROGRESS),
    TEST_SCENARIO(traffic_allocates_nothing, TEST_ONE_HOST | TEST_RELAY),
};

TEST_MAIN(scenarios)
