/* A keeper pauses and resumes stock programs through the library's thread, with no CRIU. */
#include "monitor/survey.h"
#include "sched/keeper/family.h"
#include "talkers.h"

#include <infiniband/verbs.h>
#include <sched.h>

enum {
    PATIENCE_MS = 250
};

static void write_file(const char *path, char *text)
{
    const int fd = CHECK_SYS(open(path, O_WRONLY));
    CHECK_SYS(write(fd, text, strlen(text)));
    CHECK_SYS(close(fd));
    free(text);
}

static void isolate(void)
{
    const uid_t user = geteuid();
    const gid_t group = getegid();
    if (unshare(CLONE_NEWUSER | CLONE_NEWNET | CLONE_NEWIPC) != 0)
        test_skip("user namespaces are not allowed here");
    write_file("/proc/self/setgroups", format_text("deny"));
    write_file("/proc/self/uid_map", format_text("0 %u 1", user));
    write_file("/proc/self/gid_map", format_text("0 %u 1", group));
    if (system("(command -v ip && command -v rping) >/dev/null") != 0) /* NOLINT(cert-env33-c) */
        test_skip("ip or rping is missing; install iproute2 and rdmacm-utils");
    shell("ip link set lo up && ip link add home up type veth peer name away && "
          "ip link set away up && ip address add 10.9.0.1/24 dev home && "
          "ip address add 10.9.1.1/24 dev away");
    CHECK_SYS(setenv("ANYVERBS_INTERFACE", "home", 1));
    CHECK_SYS(setenv("ANYVERBS_BACKEND", "tcp", 1));
    CHECK_SYS(setenv("ANYVERBS_PATIENCE", "250ms", 1));
}

static void start_rping(struct job *server, struct job *client, const char *gate)
{
    CHECK_SYS(setenv("GATE", gate, 1));
    *server = start_script(RPING_SERVER);
    WAIT_WHILE(!has_door())
    test_sleep_ms(2);
    *client = start_script(RPING_CLIENT("10.9.0.1"));
    await_output(client, "begun");
}

static bool has_segment(pid_t pid)
{
    char *maps = process_file(pid, "maps", NULL);
    CHECK_MADE(maps);
    const bool has_one = strstr(maps, "SYSV");
    free(maps);
    return has_one;
}

static void a_suspended_job_holds_nothing_and_its_peer_waits(void)
{
    struct job server;
    struct job client;
    start_rping(&server, &client, "first");
    const pid_t pid = command_of(&server);
    const uint64_t messages = published_messages(pid);
    CHECK_GE(messages, 1);
    CHECK_EQ(keeper_suspend(server.keeper), 0);
    await_phase(&server, KEEPER_SUSPENDED);
    CHECK(!has_segment(pid));
    CHECK(!has_door());
    CHECK(!av_survey_attach(pid));
    touch("first");
    test_sleep_ms(3 * PATIENCE_MS);
    CHECK_EQ(state_of(&client).phase, KEEPER_RUNNING);
    CHECK_EQ(keeper_resume(server.keeper), 0);
    finish_rping(&server, &client);
}

static void a_job_resumes_at_another_address(void)
{
    struct job server;
    struct job client;
    char *whereabouts;
    start_rping(&server, &client, "second");
    const pid_t pid = command_of(&server);
    const uint64_t messages = published_messages(pid);
    CHECK_DONE(keeper_pause(server.folder, 600, false, &why));
    CHECK_EQ(keeper_pause(client.folder, 600, false, &why), -EBUSY);
    CHECK(keeper_go_on(server.folder, "nowhere", NULL, &why) != 0);
    CHECK_SAYS(why.text, "nowhere");
    CHECK_EQ(state_of(&server).phase, KEEPER_PAUSED);
    CHECK_DONE(keeper_go_on(server.folder, "away", NULL, &why));
    CHECK_DONE(keeper_whereabouts(server.folder, &whereabouts, &why));
    CHECK_SAYS(whereabouts, " 10.9.1.1 ");
    free(whereabouts);
    CHECK_EQ(keeper_expect(client.folder, "nonsense", &why), -EINVAL);
    CHECK(has_door());
    CHECK_GE(published_messages(pid), messages);
    finish_rping(&server, &client);
}

static void peers_move_together(void)
{
    struct job jobs[2];
    start_rping(&jobs[0], &jobs[1], "third");
    for (int i = 0; i < 2; i++)
        CHECK_DONE(keeper_pause(jobs[i].folder, 600, true, &why));
    for (int i = 0; i < 2; i++)
        CHECK_DONE(keeper_go_on(jobs[i].folder, "away", NULL, &why));
    for (int i = 0; i < 2; i++) {
        char *whereabouts;
        CHECK_DONE(keeper_whereabouts(jobs[i].folder, &whereabouts, &why));
        CHECK_DONE(keeper_expect(jobs[!i].folder, whereabouts, &why));
        free(whereabouts);
    }
    finish_rping(&jobs[0], &jobs[1]);
}

static void the_end_of_a_peer_that_has_moved_is_noticed(void)
{
    struct job server;
    struct job client;
    start_rping(&server, &client, "never");
    CHECK_DONE(keeper_pause(client.folder, 1, false, &why));
    CHECK_DONE(keeper_go_on(client.folder, "away", NULL, &why));
    kill_job(&client);
    WAIT_WHILE(!strstr(file_of(&server, KEEPER_STDERR), "DISCONNECT EVENT"))
    test_sleep_ms(10);
    (void)keeper_signal(server.keeper, SIGKILL);
    await_phase(&server, KEEPER_ENDED);
    forget(&server);
}

static void both_ends_in_one_job_move(void)
{
    CHECK_SYS(setenv("GATE", "fourth", 1));
    struct job job =
        start_script("(" RPING_SERVER ") & until grep -q anyverbs/cm/door /proc/net/unix;"
                     "do sleep 0.01; done;" RPING_CLIENT("10.9.0.1"));
    await_output(&job, "begun");
    CHECK_DONE(keeper_pause(job.folder, 600, false, &why));
    CHECK_DONE(keeper_go_on(job.folder, "away", NULL, &why));
    touch("fourth");
    await_success(&job);
    CHECK_SAYS(file_of(&job, KEEPER_STDOUT), "begun\n200\n");
    forget(&job);
}

static void make_qp(struct ibv_pd *pd, struct ibv_cq *cq)
{
    struct ibv_qp_init_attr attr = {
        .send_cq = cq, .recv_cq = cq, .cap = {1, 1, 1, 1, 0}, .qp_type = IBV_QPT_RC};
    CHECK_MADE(ibv_create_qp(pd, &attr));
}

/* As a job: one child uses the device, and the other doesn't. */
static int have_children(void)
{
    struct ibv_context *context = ibv_open_device(ibv_get_device_list(NULL)[0]);
    CHECK_MADE(context);
    struct ibv_pd *pd = ibv_alloc_pd(context);
    struct ibv_cq *cq = ibv_create_cq(context, 1, NULL, NULL, 0);
    make_qp(pd, cq);
    if (CHECK_SYS(fork()) == 0) {
        CHECK_SYS(dprintf(STDOUT_FILENO, "idle\n"));
    } else if (CHECK_SYS(fork()) == 0) {
        make_qp(pd, cq);
        CHECK_SYS(dprintf(STDOUT_FILENO, "busy\n"));
    }
    return pause();
}

static void a_child_gets_a_thread_when_it_needs_one(void)
{
    struct job job = start_script("exec \"$SELF\" have-children");
    await_output(&job, "idle");
    await_output(&job, "busy");
    CHECK_DONE(keeper_pause(job.folder, 600, false, &why));
    struct family family;
    size_t threads = 0;
    CHECK_EQ(keeper_processes(job.folder, &family.pids, &family.count), 0);
    CHECK_EQ(family.count, 3);
    for (size_t i = 0; i < family.count; i++) {
        threads += process_has_thread(family.pids[i], AV_CONTROL_THREAD);
        CHECK(!has_segment(family.pids[i]));
    }
    CHECK_EQ(threads, 2);
    free(family.pids);
    kill_job(&job);
}

static void what_cannot_move_says_why(void)
{
    struct job server = start_script("exec \"$COMMAND\" run --capture seen.pcap -- rping -s");
    WAIT_WHILE(!has_door())
    test_sleep_ms(2);
    CHECK_EQ(keeper_pause(server.folder, 600, false, &why), -EOPNOTSUPP);
    CHECK_SAYS(why.text, "--capture");
    CHECK_EQ(state_of(&server).phase, KEEPER_RUNNING);

    CHECK_EQ(keeper_suspend(server.keeper), 0);
    await_phase(&server, KEEPER_SUSPENDED);
    CHECK_EQ(keeper_pause(server.folder, 600, false, &why), -EOPNOTSUPP);
    CHECK_SAYS(why.text, "--capture");
    kill_job(&server);
}

int main(int argc, char **argv)
{
    if (keeper_is_called(argc, argv))
        return keeper_main(argc, argv);
    if (argc == 2 && strcmp(argv[1], "have-children") == 0)
        return have_children();
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
    if (!getenv("LD_PRELOAD"))
        test_skip("a library built with a sanitizer suits only programs that preload its runtime");
#endif
    isolate();
    find_anyverbs();
    open_scratch();
    a_suspended_job_holds_nothing_and_its_peer_waits();
    a_job_resumes_at_another_address();
    peers_move_together();
    the_end_of_a_peer_that_has_moved_is_noticed();
    both_ends_in_one_job_move();
    a_child_gets_a_thread_when_it_needs_one();
    what_cannot_move_says_why();
    return keeper_remove_tree(AT_FDCWD, scratch);
}
