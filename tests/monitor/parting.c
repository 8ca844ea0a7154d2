/* Ranks that share a core part. They really have one core here, and are told of three. */
#include "support/process.h"
#include "support/work.h"

#include <sched.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    OWN_CORE = 1,
    ALLOWED = 0x7,
    STEPS_PER_LOOK = 200,
};

static _Thread_local struct {
    bool is_deceived;
    unsigned count;
    unsigned sets[2]; /* the last two */
} asked;

int sched_getcpu(void)
{
    return OWN_CORE;
}

int sched_getaffinity(pid_t pid, size_t size, cpu_set_t *cores)
{
    CPU_ZERO_S(size, cores);
    if (!asked.is_deceived)
        return syscall(SYS_sched_getaffinity, pid, size, cores) < 0 ? -1 : 0;
    for (size_t core = 0; ALLOWED >> core; core++)
        CPU_SET_S(core, size, cores);
    return 0;
}

int sched_setaffinity(pid_t pid, size_t size, const cpu_set_t *cores)
{
    if (!asked.is_deceived)
        return (int)syscall(SYS_sched_setaffinity, pid, size, cores);
    unsigned bits = 0;
    for (size_t core = 0; core < 8; core++)
        bits |= CPU_ISSET_S(core, size, cores) ? 1U << core : 0;
    asked.sets[asked.count++ % 2] = bits;
    return 0;
}

static void share_one_core(struct test_side *side)
{
    unsigned own = 0;
    unsigned others;
    CHECK_SYS(syscall(SYS_getcpu, &own, NULL, NULL));
    test_exchange(side, &own, &others, sizeof own);
    cpu_set_t core;
    CPU_ZERO(&core);
    CPU_SET(side->is_requester ? own : others, &core);
    CHECK_SYS(sched_setaffinity(0, sizeof core, &core));
    asked.is_deceived = true;
}

/* Returns whether either side has moved. */
static bool take_steps(struct test_end *end)
{
    struct ibv_wc wc;
    for (uint64_t step = 0; step < STEPS_PER_LOOK; step++) {
        test_post_receive(end, step, 0, 1);
        test_post(end, IBV_WR_SEND, step, 1, 1);
        for (int done = 0; done < 2;)
            done += ibv_poll_cq(end->send_cq, 1, &wc) + ibv_poll_cq(end->recv_cq, 1, &wc);
    }
    unsigned others;
    test_exchange(end->side, &asked.count, &others, sizeof others);
    return asked.count + others > 0;
}

static void rank_leaves_its_peers_core_and_keeps_its_affinity(struct test_side *side)
{
    if (TEST_UNDER_TSAN)
        test_skip("under ThreadSanitizer, the time between two polls looks like work");
    if (access("/proc/thread-self/schedstat", R_OK) != 0)
        test_skip("the kernel doesn't say how long threads queue");
    setenv("ANYVERBS_WAIT", "auto", 1);
    struct test_end *end = test_connect(side, NULL);
    share_one_core(side);
    WAIT_WHILE(!take_steps(end))
    continue;
    CHECK_EQ(asked.count % 2, 0);
    if (asked.count > 0) {
        CHECK_EQ(asked.sets[0], ALLOWED & ~(1U << OWN_CORE));
        CHECK_EQ(asked.sets[1], ALLOWED);
    }
}

static const struct test_scenario scenarios[] = {
    TEST_SCENARIO(rank_leaves_its_peers_core_and_keeps_its_affinity, TEST_ONE_HOST | TEST_ON_SHM),
};

TEST_MAIN(scenarios)
