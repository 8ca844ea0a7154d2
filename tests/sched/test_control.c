/* A keeper pauses and resumes stock programs through the library's thread, with no CRIU. */
#include "monitor/survey.h"
#include "sched/keeper/family.h"
#include "talkers.h"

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

static uint64_t published_messages(pid_t pid)
{
    struct av_figures figures;
    uint64_t messages = 0;
    const struct av_sheet *sheet = av_survey_attach(pid);
    CHECK_MADE(sheet);
    CHECK_EQ(av_survey_read(sheet, pid, &figures), 0);
    for (uint32_t i = 0; i < figures.flow_count; i++)
        messages += figures.flows[i].counts.received.messages;
    av_figures_free(&figures);
    av_survey_detach(sheet);
    return messages;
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
    char *maps = process_file(pid, "maps", NULL);
    CHECK(!strstr(maps, "SYSV"));
    free(maps);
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

static void what_cannot_move_says_why(void)
{
    struct job server = start_script("exec \"$COMMAND\" run --capture seen.pcap -- rping -s");
    WAIT_WHILE(!has_door())
    test_sleep_ms(2);
    CHECK_EQ(keeper_pause(server.folder, 600, false, &why), -EOPNOTSUPP);
    CHECK_SAYS(why.text, "--capture");
    CHECK_EQ(state_of(&server).phase, KEEPER_RUNNING);
    kill_job(&server);
}

int main(int argc, char **argv)
{
    if (keeper_is_called(argc, argv))
        return keeper_main(argc, argv);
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
    what_cannot_move_says_why();
    return keeper_remove_tree(AT_FDCWD, scratch);
}
