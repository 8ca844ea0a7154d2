/* shm where a container takes something away: copies between processes, /dev/shm, process ids. */
#include "support/host.h"
#include "support/partner.h"
#include "support/process.h"
#include "support/traffic.h"

#include <dirent.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <unistd.h>

enum {
    LONG = 2 * TEST_MIB + 1
};

static struct test_end *connect_for_traffic(struct test_side *side)
{
    struct test_options options = test_traffic_options();
    return test_connect(side, &options);
}

static void exercise(struct test_end *end)
{
    for (size_t i = 0; i < TEST_DATA_OPCODES; i++)
        test_transfer(end, test_data_opcodes[i], 3, LONG);
    test_mixed_traffic(&end, 1, 6);
}

static void copies_forbidden_to_both(struct test_side *side)
{
    test_forbid_crossing();
    exercise(connect_for_traffic(side));
}

static void copies_forbidden_to_the_requester(struct test_side *side)
{
    if (side->is_requester)
        test_forbid_crossing();
    exercise(connect_for_traffic(side));
}

static void copies_forbidden_to_the_responder(struct test_side *side)
{
    if (side->is_responder)
        test_forbid_crossing();
    exercise(connect_for_traffic(side));
}

static void forbid_later(struct test_side *side, bool forbids, enum ibv_wr_opcode first)
{
    struct test_end *end = connect_for_traffic(side);
    exercise(end);
    if (forbids)
        test_forbid_crossing();
    test_transfer(end, first, 0, LONG);
    exercise(end);
}

static void copies_forbidden_later_to_both(struct test_side *side)
{
    forbid_later(side, true, IBV_WR_RDMA_WRITE);
}

static void copies_forbidden_later_to_the_requester(struct test_side *side)
{
    forbid_later(side, side->is_requester, IBV_WR_RDMA_READ);
}

static void copies_forbidden_later_to_the_responder(struct test_side *side)
{
    forbid_later(side, side->is_responder, IBV_WR_SEND);
}

static void single_copy_off_for_both(struct test_side *side)
{
    test_need_the_responder();
    exercise(connect_for_traffic(side));
}

static void single_copy_off_for_one(struct test_side *side)
{
    if (side->is_responder)
        test_need_the_responder();
    exercise(connect_for_traffic(side));
}

static void need_namespace(int kind)
{
    if (unshare(kind) != 0)
        test_skip("mount and pid namespaces are not allowed here");
}

static void mount_own_dev_shm(const char *options)
{
    need_namespace(CLONE_NEWNS);
    if (mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) != 0 ||
        mount("tmpfs", "/dev/shm", "tmpfs", 0, options) != 0)
        test_skip("can't mount a /dev/shm of our own");
}

/* Its one inode is its root. */
static void dev_shm_is_full(struct test_side *side)
{
    mount_own_dev_shm("size=4k,nr_inodes=1");
    exercise(connect_for_traffic(side));
}

static void connect_and_exercise(struct test_side *side)
{
    exercise(connect_for_traffic(side));
}

static void killed_peer_leaves_no_file(struct test_side *side)
{
    mount_own_dev_shm("size=64m");
    struct test_partner victim;
    test_start_partner(&victim, side, connect_and_exercise);
    connect_and_exercise(&victim.side);
    CHECK_EQ(test_count_shared_segments(), 1);
    test_kill_partner(&victim);
    DIR *directory = opendir("/dev/shm");
    CHECK(directory);
    size_t entries = 0;
    while (readdir(directory))
        entries++;
    closedir(directory);
    CHECK_EQ(entries, 2);
    test_expect_ways(0, 0);
}

/* Where both move, each is process 1, and a copy by that id would be to itself. */
static void exercise_in_pid_namespace(struct test_side *side, bool moves)
{
    if (TEST_UNDER_TSAN || TEST_UNDER_ASAN)
        test_skip("a sanitizer can't start its thread or process once the pid namespace has ended");
    if (!moves) {
        exercise(connect_for_traffic(side));
        return;
    }
    need_namespace(CLONE_NEWPID);
    pid_t child = CHECK_SYS(fork());
    if (child == 0) {
        CHECK_SYS(prctl(PR_SET_PDEATHSIG, SIGKILL));
        CHECK_EQ(getpid(), 1);
        exercise(connect_for_traffic(side));
        test_close_all(side);
        _exit(EXIT_SUCCESS);
    }
    test_expect_success(child);
}

static void both_in_pid_namespaces(struct test_side *side)
{
    exercise_in_pid_namespace(side, true);
}

static void requester_in_a_pid_namespace(struct test_side *side)
{
    exercise_in_pid_namespace(side, side->is_requester);
}

static void responder_in_a_pid_namespace(struct test_side *side)
{
    exercise_in_pid_namespace(side, side->is_responder);
}

static const struct test_scenario scenarios[] = {
    TEST_SCENARIO(copies_forbidden_to_both, TEST_ONE_HOST),
    TEST_SCENARIO(copies_forbidden_to_the_requester, TEST_ONE_HOST),
    TEST_SCENARIO(copies_forbidden_to_the_responder, TEST_ONE_HOST),
    TEST_SCENARIO(copies_forbidden_later_to_both, TEST_ONE_HOST | TEST_ONE_PROCESS),
    TEST_SCENARIO(copies_forbidden_later_to_the_requester, TEST_ONE_HOST),
    TEST_SCENARIO(copies_forbidden_later_to_the_responder, TEST_ONE_HOST),
    TEST_SCENARIO(single_copy_off_for_both, TEST_ONE_HOST),
    TEST_SCENARIO(single_copy_off_for_one, TEST_ONE_HOST),
    TEST_SCENARIO(dev_shm_is_full, TEST_ONE_HOST),
    TEST_SCENARIO(killed_peer_leaves_no_file, TEST_ALONE),
    TEST_SCENARIO(both_in_pid_namespaces, TEST_ONE_HOST),
    TEST_SCENARIO(requester_in_a_pid_namespace, TEST_ONE_HOST),
    TEST_SCENARIO(responder_in_a_pid_namespace, TEST_ONE_HOST),
};

TEST_MAIN(scenarios)
