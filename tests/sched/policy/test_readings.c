/* The real readings: of made-up cgroups, and of processes that this test starts. */
#include "core/system.h"
#include "sched/policy/readings.h"
#include "sched/policy/sensors/allowance.h"
#include "tool/arrays.h"
#include "tool/ending.h"
#include "tool/words.h"
#include "unit.h"

#include <fcntl.h>
#include <ftw.h>
#include <infiniband/verbs.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>

enum {
    MIB = 1 << 20,
    MOST_TRIES = 300,
};

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status, (void)kind, (void)place;
    return remove(path);
}

/* Takes paths and contents in turn. */
static struct allowance allowance_of(const char *const *files)
{
    char folder[] = "allowance-XXXXXX";
    assert_non_null(mkdtemp(folder));
    for (; *files; files += 2) {
        char *path = format_text("%s/%s", folder, files[0]);
        for (char *slash = path; (slash = strchr(slash, '/')); *slash++ = '/') {
            *slash = '\0';
            mkdir(path, 0700);
        }
        FILE *file = fopen(path, "w");
        fputs(files[1], file);
        fclose(file);
        free(path);
    }
    const int root = open(folder, O_PATH);
    const struct allowance allowance = allowance_read(root);
    close(root);
    nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    return allowance;
}

#define MEMINFO "proc/meminfo", "MemTotal: 8388608 kB\nMemFree: 1 kB\nMemAvailable: 4194304 kB\n"

static void cgroups_limit_the_node(void **state)
{
    (void)state;
    struct allowance allowance = allowance_of((const char *[]){
        MEMINFO, "proc/self/cgroup", "0::/job/step\n", "sys/fs/cgroup/job/step/cpu.max",
        "max 100000\n", "sys/fs/cgroup/job/step/memory.max", "max\n", "sys/fs/cgroup/job/cpu.max",
        "150000 100000\n", "sys/fs/cgroup/job/cpu.pressure",
        "some avg10=0.00 total=2000000\nfull total=1\n", "sys/fs/cgroup/job/memory.max",
        "104857600\n", "sys/fs/cgroup/job/memory.current", "73400320\n",
        "sys/fs/cgroup/job/memory.stat", "anon 1\ninactive_file 10485760\n", NULL});
    assert_between(allowance.quota, 1.5, 1.5);
    assert_between(allowance.pressure, 2, 2);
    assert_int_equal(allowance.memory.total, 100 * MIB);
    assert_int_equal(allowance.memory.available, 40 * MIB);

    allowance = allowance_of((const char *[]){
        MEMINFO, "proc/self/cgroup", "4:memory:/\n3:cpuset:/x\n2:cpu,cpuacct:/docker/unseen\n",
        "sys/fs/cgroup/cpu/cpu.cfs_quota_us", "50000\n", "sys/fs/cgroup/cpu/cpu.cfs_period_us",
        "100000\n", "sys/fs/cgroup/memory/memory.limit_in_bytes", "9223372036854771712\n", NULL});
    assert_between(allowance.quota, 0.5, 0.5);
    assert_int_equal(allowance.memory.available, UINT64_C(4096) * MIB);
}

static pid_t start(void (*work)(void))
{
    const pid_t pid = fork();
    assert_true(pid >= 0);
    if (pid == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        work();
        _exit(1);
    }
    return pid;
}

static void stop(pid_t pid)
{
    kill(pid, SIGKILL);
    waitpid(pid, NULL, 0);
}

static void sleep_on(void)
{
    pause();
}

static void spin(void)
{
    for (;;)
        av_clock();
}

static void hold_memory_and_spin_twice(void)
{
    start(spin);
    start(spin);
    if (mmap(NULL, 64 * MIB, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0) !=
        MAP_FAILED)
        pause();
}

static struct engine_reading next_reading(struct readings *readings, const struct watched_job *jobs,
                                          size_t count, int tries)
{
    assert_in_range(tries, 0, MOST_TRIES);
    usleep(100000);
    return readings_take(readings, jobs, count, av_clock());
}

static void jobs_are_measured_with_their_children(void **state)
{
    (void)state;
    cpu_set_t all;
    cpu_set_t one = {0};
    CPU_SET((size_t)sched_getcpu(), &one);
    assert_int_equal(sched_getaffinity(0, sizeof all, &all), 0);
    assert_int_equal(sched_setaffinity(0, sizeof one, &one), 0);
    const struct watched_job jobs[] = {
        {"busy", start(hold_memory_and_spin_twice), AV_SECOND, false, false},
        {.id = "idle", .pid = start(sleep_on), .is_held = true},
        {.id = "stopped", .pid = start(sleep_on), .is_suspended = true}};
    struct readings *readings = readings_open();
    struct anyverbs_reading seen = readings_take(readings, jobs, 3, av_clock()).figures;
    assert_between(seen.load.cpus, 0.01, 1);
    assert_between(seen.jobs[1].load, 1, 1);
    assert_between(seen.jobs[2].load, 0, 0);
    assert_int_equal(seen.load.quiet_jobs, 3);
    assert_true(seen.jobs[0].may_move && !seen.jobs[1].may_move && !seen.jobs[2].may_move);
    assert_in_range(seen.memory.available, 1, seen.memory.total);

    /* The spinners share a CPU, and each counts in full all the same. */
    for (int tries = 0; seen.jobs[1].load > 0 || seen.load.own < 1.8 || seen.load.own > 2.2 ||
                        seen.jobs[0].bytes < 64 * MIB;
         tries++)
        seen = next_reading(readings, jobs, 3, tries).figures;
    assert_string_equal(seen.jobs[0].id, "busy");
    assert_int_equal(seen.load.quiet_jobs, 2);
    assert_int_equal(seen.talk_count, 0);
    for (size_t i = 0; i < COUNT(jobs); i++)
        stop(jobs[i].pid);
    assert_between(readings_take(readings, NULL, 0, av_clock()).figures.load.own, 0, 0);
    readings_close(readings);
    assert_int_equal(sched_setaffinity(0, sizeof all, &all), 0);
}

static void connect_to(struct ibv_qp *qp, const struct ibv_qp *peer, uint16_t lid)
{
    ibv_modify_qp(qp,
                  &(struct ibv_qp_attr){.qp_state = IBV_QPS_INIT,
                                        .port_num = 1,
                                        .qp_access_flags = IBV_ACCESS_REMOTE_WRITE},
                  IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS);
    ibv_modify_qp(qp,
                  &(struct ibv_qp_attr){.qp_state = IBV_QPS_RTR,
                                        .path_mtu = IBV_MTU_1024,
                                        .dest_qp_num = peer->qp_num,
                                        .ah_attr = {.dlid = lid, .port_num = 1}},
                  IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
                      IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER);
    ibv_modify_qp(qp, &(struct ibv_qp_attr){.qp_state = IBV_QPS_RTS},
                  IBV_QP_STATE | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
                      IBV_QP_SQ_PSN | IBV_QP_MAX_QP_RD_ATOMIC);
}

/* If anything fails, the test sees no traffic. */
static void talk_to_itself(void)
{
    setenv("ANYVERBS_INTERFACE", "lo", 1);
    struct ibv_context *context = ibv_open_device(ibv_get_device_list(NULL)[0]);
    struct ibv_port_attr port;
    ibv_query_port(context, 1, &port);
    struct ibv_pd *pd = ibv_alloc_pd(context);
    struct ibv_cq *cq = ibv_create_cq(context, 4, NULL, NULL, 0);
    struct ibv_qp_init_attr shape = {.send_cq = cq,
                                     .recv_cq = cq,
                                     .cap = {1, 1, 1, 1, 0},
                                     .qp_type = IBV_QPT_RC,
                                     .sq_sig_all = 1};
    struct ibv_qp *ends[] = {ibv_create_qp(pd, &shape), ibv_create_qp(pd, &shape)};
    connect_to(ends[0], ends[1], port.lid);
    connect_to(ends[1], ends[0], port.lid);
    for (size_t turn = 0;; turn++) {
        struct ibv_send_wr *bad;
        struct ibv_wc completion;
        ibv_post_send(ends[turn % 2], &(struct ibv_send_wr){.opcode = IBV_WR_RDMA_WRITE}, &bad);
        while (ibv_poll_cq(cq, 1, &completion) == 0)
            continue;
        usleep(1000);
    }
}

static void both_ends_name_a_connection_alike(void **state)
{
    (void)state;
    const struct watched_job job = {.id = "talker", .pid = start(talk_to_itself)};
    struct readings *readings = readings_open();
    struct anyverbs_reading seen = readings_take(readings, &job, 1, av_clock()).figures;
    for (int tries = 0; seen.talk_count < 2 || seen.jobs[0].efficiency < 0; tries++)
        seen = next_reading(readings, &job, 1, tries).figures;
    assert_string_equal(seen.talks[0].job, "talker");
    assert_true(seen.talks[0].own_end != seen.talks[0].peer_end);
    assert_true(seen.talks[0].own_end == seen.talks[1].peer_end);
    assert_true(seen.talks[1].own_end == seen.talks[0].peer_end);
    assert_between(seen.jobs[0].efficiency, 0, 1);
    stop(job.pid);
    readings_close(readings);
}

static void every_one_of_many_jobs_gets_its_turn(void **state)
{
    (void)state;
    struct watched_job jobs[200];
    struct words ids[COUNT(jobs)];
    for (size_t i = 0; i < COUNT(jobs); i++) {
        ids[i] = say_number(i);
        jobs[i] = (struct watched_job){.id = ids[i].text, .pid = start(sleep_on)};
    }
    struct readings *readings = readings_open();
    struct anyverbs_reading seen = readings_take(readings, jobs, COUNT(jobs), AV_SECOND).figures;
    assert_between(seen.load.own, 200, 200);
    for (av_time tries = 2; seen.load.own > 0; tries++) {
        assert_in_range(tries, 0, 100 * MOST_TRIES);
        seen = readings_take(readings, jobs, COUNT(jobs), tries * AV_SECOND).figures;
    }
    for (size_t i = 0; i < COUNT(jobs); i++) {
        assert_true(seen.jobs[i].may_move);
        stop(jobs[i].pid);
    }
    readings_close(readings);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(cgroups_limit_the_node),
        cmocka_unit_test(jobs_are_measured_with_their_children),
        cmocka_unit_test(both_ends_name_a_connection_alike),
        cmocka_unit_test(every_one_of_many_jobs_gets_its_turn),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
