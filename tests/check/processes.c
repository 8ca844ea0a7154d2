/* Leaks at exit, and the checker among threads, children and the loader. */
#include "cases.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    THREADS = 3,
    ROUNDS = 100,
};

static struct ibv_context *spare;

static void open_spare(void)
{
    spare = open_context();
    expect_report("leaks: at exit: context %p was never closed", (void *)spare);
}

__attribute__((destructor)) static void close_spare(void)
{
    CHECK(!spare || ibv_close_device(spare) == 0);
}

static void leak_context(struct pair *pair, bool is_guilty)
{
    (void)pair;
    open_spare();
    if (is_guilty)
        spare = NULL;
}

static void leak_and_fail(struct pair *pair, bool is_guilty)
{
    (void)pair;
    exit(is_guilty ? 3 : 256);
}

static void leak_by_dlsym(struct pair *pair, bool is_guilty)
{
    void *library = dlopen("libibverbs.so.1", RTLD_NOW);
    CHECK(library);
    __typeof__(ibv_open_device) *open_device = dlsym(library, "ibv_open_device");
    __typeof__(ibv_close_device) *close_device = dlsym(library, "ibv_close_device");
    struct ibv_context *context = open_device(pair->context->device);
    expect_report("leaks: at exit: context %p was never closed", (void *)context);
    CHECK(is_guilty || close_device(context) == 0);
}

static void leak_in_plugin(struct pair *pair, bool is_guilty)
{
    void *plugin = dlopen(PLUGIN, RTLD_LAZY | RTLD_DEEPBIND);
    CHECK(plugin);
    __typeof__(ibv_alloc_pd) *make_domain = dlsym(plugin, "make_domain");
    spare = open_context();
    struct ibv_pd *pd = make_domain(spare);
    expect_report("leaks: ibv_close_device: PD %p was never destroyed", (void *)pd);
    CHECK(pd && pd->context != pair->context);
    CHECK(is_guilty || ibv_dealloc_pd(pd) == 0);
}

static void overlap(struct pair *pair)
{
    post_receive(pair->far, 1, entry(pair->mr, pair->far_bytes, MESSAGE));
    post_receive(pair->far, 2, entry(pair->mr, pair->far_bytes, MESSAGE));
}

static void exit_at_once(struct pair *pair, bool is_guilty)
{
    if (is_guilty)
        overlap(pair);
    _exit(0);
}

/* The child has neither its parent's objects nor its reports to answer for. */
static void fork_child(struct pair *pair, bool is_guilty)
{
    int status;
    overlap(pair);
    const pid_t child = CHECK_SYS(fork());
    if (child == 0) {
        CHECK(!is_guilty || ibv_alloc_pd(pair->context));
        exit(0);
    }
    CHECK_SYS(waitpid(child, &status, 0));
    CHECK(WIFEXITED(status));
    CHECK_EQ(WEXITSTATUS(status), is_guilty ? 99 : 0);
}

static void *write_and_register(void *argument)
{
    struct pair *pair = argument;
    for (int round = 0; round < ROUNDS; round++) {
        char *block = calloc(1, MESSAGE);
        struct ibv_mr *mr = make_mr(pair, block, MESSAGE, RIGHTS);
        CHECK_EQ(ibv_dereg_mr(mr), 0);
        free(block);
        post(pair, IBV_WR_RDMA_WRITE, 7, entry(pair->mr, pair->near_bytes, MESSAGE),
             IBV_SEND_SIGNALED);
        await_completion(pair->near_cq, 7, IBV_WC_SUCCESS);
    }
    return NULL;
}

/* If a completion were missed, its request would still use the region in the end. */
static void share_among_threads(struct pair *pair, bool is_guilty)
{
    pthread_t threads[THREADS];
    for (size_t i = 0; i < THREADS; i++)
        CHECK_EQ(pthread_create(&threads[i], NULL, write_and_register, pair), 0);
    for (size_t i = 0; i < THREADS; i++)
        CHECK_EQ(pthread_join(threads[i], NULL), 0);
    if (is_guilty)
        post(pair, IBV_WR_RDMA_WRITE, 8, entry(pair->mr, pair->near_bytes, MESSAGE), 0);
    expect_report("stale-keys: ibv_dereg_mr: region with lkey %#x is still used by unsignalled "
                  "WRITE 0x8 of QP %#x",
                  pair->mr->lkey, pair->near->qp_num);
    CHECK_EQ(ibv_dereg_mr(pair->mr), 0);
    pair->mr = make_mr(pair, pair->near_bytes, MESSAGE, RIGHTS);
}

const struct test_case process_cases[] = {
    CASE(leak_context), CASE(leak_and_fail), CASE(leak_by_dlsym),       CASE(leak_in_plugin),
    CASE(exit_at_once), CASE(fork_child),    CASE(share_among_threads), {0},
};
