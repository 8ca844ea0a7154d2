/* Dumps and restores jobs with the real CRIU, under guest/three-hosts, which makes the networks
 * a, b and c. With arguments, it runs only the cases that they name. */
#include "monitor/survey.h"
#include "sched/keeper/family.h"
#include "talkers.h"

#include <inttypes.h>
#include <sched.h>
#include <sys/mman.h>

enum {
    SECONDS = 600
};

static void enter_host(char name)
{
    char *path = format_text("/run/netns/%c", name);
    const int network = CHECK_SYS(open(path, O_RDONLY | O_CLOEXEC));
    CHECK_SYS(setns(network, CLONE_NEWNET));
    CHECK_SYS(close(network));
    free(path);
}

static int dump_to_file(const struct job *job, uint64_t *bytes)
{
    const int image = CHECK_SYS(memfd_create("image", MFD_CLOEXEC));
    CHECK_DONE(keeper_dump(job->folder, image, "a label", SECONDS, bytes, &why));
    CHECK_EQ(state_of(job).phase, KEEPER_DUMPED);
    CHECK_SYS(lseek(image, 0, SEEK_SET));
    return image;
}

static struct job restore(int image)
{
    struct job clone = new_job();
    char *label;
    CHECK_DONE(keeper_restore(clone.folder, image, SECONDS, &label, &why));
    CHECK_SAYS(label, "a label");
    free(label);
    CHECK_DONE(keeper_attach(clone.folder, &clone.keeper, &why));
    CHECK_EQ(state_of(&clone).phase, KEEPER_RESTORED);
    CHECK(!state_of(&clone).has_run_here);
    return clone;
}

static void retire(struct job *job)
{
    CHECK_DONE(keeper_retire(job->folder, &why));
    forget(job);
}

/* Through a pipe, as between agents. */
static void move(struct job *job, char host)
{
    int ends[2];
    int status;
    CHECK_SYS(pipe2(ends, O_CLOEXEC));
    const pid_t dumper = CHECK_SYS(fork());
    if (dumper == 0) {
        CHECK_SYS(close(ends[0]));
        CHECK_DONE(keeper_dump(job->folder, ends[1], "a label", SECONDS, NULL, &why));
        _exit(0);
    }
    CHECK_SYS(close(ends[1]));
    enter_host(host);
    const struct job clone = restore(ends[0]);
    CHECK_SYS(close(ends[0]));
    CHECK_SYS(waitpid(dumper, &status, 0));
    CHECK_EQ(status, 0);
    retire(job);
    *job = clone;
    CHECK_DONE(keeper_go_on(job->folder, NULL, NULL, &why));
}

static void a_shell_goes_on_in_both_places(void)
{
    struct job original =
        start_script("pid=$$; sleep 600 & (sleep 600 &); echo before; echo aside >&2; read -r then "
                     "_ </proc/uptime;"
                     "until [ -e shell-gate ]; do sleep 0.1; done; read -r now _ </proc/uptime;"
                     "read -r own _ </proc/self/stat; [ $own = $pid ] && kill $! && echo after;"
                     "echo $((${now%.*} - ${then%.*})) >&2; exit 7");
    await_output(&original, "before");
    const int image = dump_to_file(&original, NULL);
    CHECK_EQ(keeper_pause(original.folder, 1, false, &why), -EBUSY);

    /* The other host has been up for longer, and gives its jobs one CPU. */
    const pid_t other_host = CHECK_SYS(fork());
    struct job clone = new_job();
    if (other_host == 0) {
        cpu_set_t one;
        CPU_ZERO(&one);
        CPU_SET(0, &one);
        CHECK_SYS(sched_setaffinity(0, sizeof one, &one));
        CHECK_SYS(unshare(CLONE_NEWTIME));
        const int offsets = CHECK_SYS(open("/proc/self/timens_offsets", O_WRONLY));
        CHECK_SYS(dprintf(offsets, "monotonic 90000 0\nboottime 90000 0\n"));
        const int time = CHECK_SYS(open("/proc/self/ns/time_for_children", O_RDONLY));
        CHECK_SYS(setns(time, CLONE_NEWTIME));
        CHECK_DONE(keeper_restore(clone.folder, image, SECONDS, NULL, &why));
        _exit(0);
    }
    CHECK_SYS(waitpid(other_host, NULL, 0));
    CHECK_DONE(keeper_attach(clone.folder, &clone.keeper, &why));
    char *status = process_file(command_of(&clone), "status", NULL);
    CHECK_SAYS(status, "Cpus_allowed_list:\t0\n");
    CHECK_SAYS(status, "State:\tT");
    free(status);
    touch("shell-gate");
    struct job *const both[] = {&clone, &original};
    for (size_t i = 0; i < TEST_COUNT(both); i++) {
        CHECK_EQ(strcmp(file_of(both[i], KEEPER_STDOUT), "before\n"), 0);
        CHECK_DONE(keeper_go_on(both[i]->folder, NULL, NULL, &why));
        CHECK_EQ(await_phase(both[i], KEEPER_ENDED).wait_status, W_EXITCODE(7, 0));
        CHECK_EQ(strcmp(file_of(both[i], KEEPER_STDOUT), "before\nafter\n"), 0);
        const char *aside = file_of(both[i], KEEPER_STDERR);
        CHECK_SAYS(aside, "aside\n");
        CHECK_LE(labs(strtol(aside + strlen("aside\n"), NULL, 10)), 10000);
        forget(both[i]);
    }
    CHECK_SYS(close(image));
}

static void a_suspended_job_stays_so(void)
{
    struct job job = start_script("(sleep 600 &); setsid sh -c 'sleep 600 &'; echo before; until [ "
                                  "-e later ]; do sleep 0.1; done");
    await_output(&job, "before");
    CHECK_EQ(keeper_suspend(job.keeper), 0);
    await_phase(&job, KEEPER_SUSPENDED);
    move(&job, 'b');
    touch("later");
    CHECK_EQ(state_of(&job).phase, KEEPER_SUSPENDED);
    struct family family;
    CHECK_EQ(keeper_processes(job.folder, &family.pids, &family.count), 0);
    CHECK_GE(family.count, 3);
    free(family.pids);
    CHECK_EQ(keeper_resume(job.keeper), 0);
    await_success(&job);
    forget(&job);
}

static void a_pingpong_ends_elsewhere(void)
{
#define PINGPONG "exec stdbuf -oL \"$COMMAND\" run -- ibv_rc_pingpong -g 0 -c -e -n 4000"
    enter_host('a');
    struct job server = start_script(PINGPONG);
    WAIT_WHILE(!file_has("/proc/thread-self/net/tcp", ":4853 "))
    test_sleep_ms(10);
    enter_host('b');
    struct job client = start_script(PINGPONG " 10.9.0.1");
    await_output(&client, "remote address");
    /* It says that before it connects, and no forwarder is left here for a later connection. */
    WAIT_WHILE(published_messages(command_of(&client)) == 0)
    test_sleep_ms(10);
    move(&client, 'c');
    move(&client, 'a');
    struct job *const both[] = {&client, &server};
    for (size_t i = 0; i < TEST_COUNT(both); i++) {
        await_success(both[i]);
        CHECK_SAYS(file_of(both[i], KEEPER_STDOUT), "4000 iters");
        CHECK(!strstr(file_of(both[i], KEEPER_STDOUT), "invalid"));
        forget(both[i]);
    }
}

static void both_ends_of_rping_move(void)
{
    CHECK_SYS(setenv("GATE", "rping-gate", 1));
    enter_host('a');
    struct job server = start_script(RPING_SERVER);
    WAIT_WHILE(!has_door())
    test_sleep_ms(10);
    enter_host('b');
    struct job client = start_script(RPING_CLIENT("10.9.0.1"));
    await_output(&client, "begun");
    move(&server, 'c');
    CHECK(has_door());

    struct av_figures figures;
    const pid_t pid = command_of(&server);
    const struct av_sheet *sheet = av_survey_attach(pid);
    CHECK_MADE(sheet);
    CHECK_EQ(av_survey_read(sheet, pid, &figures), 0);
    CHECK(figures.elapsed > 0 && figures.flow_count > 0);
    av_figures_free(&figures);
    av_survey_detach(sheet);

    move(&client, 'a');
    finish_rping(&server, &client);
}

static void a_failed_dump_names_its_cause(void)
{
    enter_host('a');
    struct job server = start_script("exec busybox nc -l -p 7000 -e sleep 600");
    WAIT_WHILE(!file_has("/proc/thread-self/net/tcp6", ":1B58 "))
    test_sleep_ms(10);
    struct job job = start_script("exec bash -c 'exec 3<>/dev/tcp/127.0.0.1/7000; echo open;"
                                  "until [ -e closed ]; do sleep 0.1; done; exec 3<&-; echo closed;"
                                  "until [ -e last ]; do sleep 0.1; done'");
    await_output(&job, "open");
    const int full = CHECK_SYS(open("/dev/full", O_WRONLY | O_CLOEXEC));
    CHECK_EQ(keeper_dump(job.folder, full, "", SECONDS, NULL, &why), -ECANCELED);
    CHECK_SAYS(why.text, "an open TCP connection");
    touch("closed");
    await_output(&job, "closed");
    CHECK_EQ(keeper_dump(job.folder, full, "", SECONDS, NULL, &why), -ENOSPC);
    CHECK_SYS(close(full));
    touch("last");
    await_success(&job);
    forget(&job);
    kill_job(&server);
}

static int hold_memory(size_t mebibytes)
{
    char *memory = mmap(NULL, (mebibytes << 20) + 1, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(memory != MAP_FAILED);
    memset(memory, 'm', mebibytes << 20);
    CHECK_SYS(dprintf(STDOUT_FILENO, "holding\n"));
    return pause();
}

static void sizes_are_foreseen(void)
{
    static const unsigned sizes[] = {0, 16, 64, 256};
    for (size_t i = 0; i < TEST_COUNT(sizes); i++) {
        uint64_t foreseen;
        uint64_t bytes;
        char *script = format_text("exec \"$SELF\" hold %u", sizes[i]);
        struct job job = start_script(script);
        free(script);
        await_output(&job, "holding");
        CHECK_EQ(keeper_image_size(job.folder, &foreseen), 0);
        const int64_t start = test_now_ns();
        const int image = dump_to_file(&job, &bytes);
        const int64_t dumped = test_now_ns();
        struct job clone = restore(image);
        printf("%" PRIu64 " bytes, foreseen %" PRIu64 ": dump %.2f s, restore %.2f s\n", bytes,
               foreseen, (double)(dumped - start) / 1e9, (double)(test_now_ns() - dumped) / 1e9);
        CHECK_LE(llabs((long long)bytes - (long long)foreseen), bytes / 10 + (1 << 20));
        retire(&clone);
        retire(&job);
        CHECK_SYS(close(image));
    }
}

static void await_probe(void)
{
    keeper_begin_probe(scratch);
    WAIT_WHILE(keeper_can_move(&why) == -EINPROGRESS)
    test_sleep_ms(50);
    CHECK_DONE(keeper_can_move(&why));
    keeper_begin_probe(scratch);
    CHECK_DONE(keeper_can_move(&why));
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } cases[] = {
        {"shell", a_shell_goes_on_in_both_places},  {"suspended", a_suspended_job_stays_so},
        {"pingpong", a_pingpong_ends_elsewhere},    {"rping", both_ends_of_rping_move},
        {"failure", a_failed_dump_names_its_cause}, {"sizes", sizes_are_foreseen}};
    if (keeper_is_called(argc, argv))
        return keeper_main(argc, argv);
    if (argc == 3 && strcmp(argv[1], "hold") == 0)
        return hold_memory(strtoul(argv[2], NULL, 10));
    (void)setvbuf(stdout, NULL, _IOLBF, 0);
    find_anyverbs();
    open_scratch();
    await_probe();
    for (size_t i = 0; i < TEST_COUNT(cases); i++) {
        bool is_wanted = argc == 1;
        for (int word = 1; word < argc; word++)
            is_wanted |= strcmp(argv[word], cases[i].name) == 0;
        if (!is_wanted)
            continue;
        printf("%s\n", cases[i].name);
        cases[i].run();
    }
    return keeper_remove_tree(AT_FDCWD, scratch);
}
