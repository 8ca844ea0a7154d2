/* Counts on the mock stay exact while threads share a QP, and others come, go and fork. */
#include "fixture.h"

#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    ROUNDS = 20000,
    THREADS = 3,
    CROWD = 300,
};

static _Atomic int working;
static _Atomic uint32_t doomed_number;

static void *post_and_poll(void *cq)
{
    for (int i = 0; i < ROUNDS; i++) {
        rig_post(qp, IBV_WR_SEND, 2);
        rig_complete(cq, rig_arrival(qp, 3));
        rig_complete(cq, (struct ibv_wc){.status = IBV_WC_WR_FLUSH_ERR, .qp_num = doomed_number});
    }
    working--;
    return NULL;
}

/* It starts from nothing, and may use what it inherited. */
static bool child_counts_its_own(void)
{
    rig_post(qp, IBV_WR_SEND, 1000);
    rig_complete(rig.cq, rig_arrival(qp, 1000));
    struct ibv_qp *own = rig_ready_qp(&rig, IBV_QPT_RC, false);
    rig_post(qp, IBV_WR_SEND, 1000);
    rig_post(own, IBV_WR_SEND, 7);
    return ibv_destroy_qp(qp) == 0 && figures_now().sent_bytes == 7;
}

static void come_and_go(void)
{
    struct ibv_qp *crowd[CROWD];
    for (int i = 0; i < CROWD; i++)
        crowd[i] = rig_qp(&rig, IBV_QPT_RC, i % 2);
    for (int i = 0; i < CROWD; i++) {
        doomed_number = crowd[i]->qp_num;
        rig_post(crowd[i], IBV_WR_RDMA_READ, 0);
        MUST(ibv_destroy_qp(crowd[i]) == 0);
    }
}

static void counts_bear_threads(void **state)
{
    (void)state;
    pthread_t threads[THREADS];
    struct ibv_cq *cqs[THREADS];
    uint64_t reads = 0;
    working = THREADS;
    for (int i = 0; i < THREADS; i++) {
        cqs[i] = rig_cq(rig.context, 0);
        assert_int_equal(pthread_create(&threads[i], NULL, post_and_poll, cqs[i]), 0);
    }
    do {
        come_and_go();
        reads += CROWD;
    } while (working > 0);
    for (int i = 0; i < THREADS; i++) {
        pthread_join(threads[i], NULL);
        assert_int_equal(ibv_destroy_cq(cqs[i]), 0);
    }
    assert_volume(sent, THREADS * ROUNDS, 2 * THREADS * ROUNDS);
    assert_volume(received, THREADS * ROUNDS + reads, 3 * THREADS * ROUNDS);
}

static void *post_while_working(void *posts)
{
    for (; working; ++*(uint64_t *)posts)
        rig_post(qp, IBV_WR_SEND, 1);
    return NULL;
}

static void counts_bear_forks(void **state)
{
    (void)state;
    pthread_t thread;
    uint64_t posts = 0;
    int failures = 0;
    working = 1;
    assert_int_equal(pthread_create(&thread, NULL, post_while_working, &posts), 0);
    for (int i = 0; i < 20; i++) {
        const pid_t child = fork();
        if (child == 0)
            _exit(!child_counts_its_own());
        int status = -1;
        waitpid(child, &status, 0);
        failures += status != 0;
    }
    working = 0;
    pthread_join(thread, NULL);
    assert_int_equal(failures, 0);
    assert_volume(sent, posts, posts);
}

int main(void)
{
    const struct CMUnitTest tests[] = {TEST(counts_bear_threads), TEST(counts_bear_forks)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
