/* Starting, watching, signalling and losing jobs, with no CRIU. */
#include "jobs.h"
#include "sched/keeper/criu.h"
#include "sched/keeper/family.h"

#include <sys/resource.h>
#include <sys/stat.h>
#include <time.h>

static const char tree[] = "sleep 600 & (setsid sleep 600 &); echo ready; wait";

/* After the name in /proc/PID/stat come its state and its parent. One that has gone is a zombie. */
static char state_letter(pid_t pid, pid_t *parent)
{
    char *status = process_file(pid, "stat", NULL);
    const char *rest = status && status[0] ? strrchr(status, ')') : ") Z 0";
    const char letter = rest[2];
    if (parent)
        *parent = (pid_t)strtol(rest + 3, NULL, 10);
    free(status);
    return letter;
}

static pid_t parent_of(pid_t pid)
{
    pid_t parent;
    (void)state_letter(pid, &parent);
    CHECK_GE(parent, 2);
    return parent;
}

static void await_all(const struct family *family, char letter)
{
    for (size_t i = 0; i < family->count; i++)
        WAIT_WHILE(state_letter(family->pids[i], NULL) != letter)
    continue;
}

/* A process that is amid its exec shows no environment, by which strays are found. */
static void await_exec(pid_t pid)
{
    WAIT_WHILE(!process_has_thread(pid, "sleep") || state_letter(pid, NULL) != 'S')
    continue;
}

static struct family start_tree(struct job *job)
{
    struct family family;
    *job = start_script(tree);
    await_output(job, "ready");
    CHECK_EQ(keeper_processes(job->folder, &family.pids, &family.count), 0);
    CHECK_EQ(family.count, 3);
    await_exec(family.pids[1]);
    await_exec(family.pids[2]);
    return family;
}

static void a_job_gets_what_was_asked_and_no_more(void)
{
    const int stray = CHECK_SYS(open("/dev/null", O_RDONLY));
    CHECK_SYS(setenv("GREETING", "two words", 1));
    CHECK(signal(SIGUSR1, SIG_IGN) != SIG_ERR);
    struct job job = start_script("echo $GREETING; umask; ls -m /proc/$$/fd; cat;"
                                  "[ $(cut -d' ' -f6 /proc/$$/stat) = $PPID ] && echo apart;"
                                  "pwd >&2; exit 3");
    CHECK_EQ(await_phase(&job, KEEPER_ENDED).wait_status, W_EXITCODE(3, 0));
    CHECK_SAYS(file_of(&job, KEEPER_STDOUT), "two words\n0027\n0, 1, 2\napart\n");
    CHECK_SAYS(file_of(&job, KEEPER_STDERR), strrchr(scratch, '/'));
    CHECK_EQ(keeper_signal(job.keeper, 0), -EINVAL);
    CHECK_EQ(keeper_pause(job.folder, 1, false, &why), -ESRCH);
    forget(&job);

    char *argv[] = {"grep", "^Sig[BI]", "/proc/self/status", NULL};
    CHECK_DONE(keeper_start(job.folder, &(struct keeper_job){argv, environ, "/", 0, 0}, &job.keeper,
                            &why));
    await_success(&job);
    const char *masks = file_of(&job, KEEPER_STDOUT);
    CHECK_SAYS(masks, "SigBlk:\t0000000000000000\n");
    /* Signals 32 and 33 are libc's own. */
    CHECK_EQ(strtoull(strstr(masks, "SigIgn:") + strlen("SigIgn:"), NULL, 16) & INT32_MAX, 0);
    forget(&job);
    CHECK_SYS(close(stray));
}

static void a_command_that_cannot_start_says_why(void)
{
    const struct {
        char *command;
        const char *directory, *message;
        int status;
    } rows[] = {{"no\033such", "/", "can't run 'no?such': No such file", 127},
                {"/dev/null", "/", "can't run '/dev/null': Permission denied", 126},
                {"true", "/no/such", "can't enter the folder '/no/such'", 126}};
    for (size_t i = 0; i < TEST_COUNT(rows); i++) {
        struct job job = new_job();
        char *argv[] = {rows[i].command, NULL};
        char *environment[] = {"PATH=/usr/bin:/bin", NULL};
        const struct keeper_job order = {argv, environment, rows[i].directory, 0, 0};
        CHECK_DONE(keeper_start(job.folder, &order, &job.keeper, &why));
        CHECK_EQ(await_phase(&job, KEEPER_ENDED).wait_status, W_EXITCODE(rows[i].status, 0));
        CHECK_SAYS(file_of(&job, KEEPER_STDERR), rows[i].message);
        forget(&job);
    }
}

static void a_job_runs_once_wherever_its_starter_is_killed(void)
{
    for (long delay_us = 0; delay_us < 3000; delay_us += 100) {
        struct job job = new_job();
        const pid_t starter = CHECK_SYS(fork());
        if (starter == 0) {
            start_in(&job, "echo once", 0);
            _exit(0);
        }
        (void)nanosleep(&(struct timespec){.tv_nsec = delay_us * 1000}, NULL);
        CHECK_SYS(kill(starter, SIGKILL));
        CHECK_SYS(waitpid(starter, NULL, 0));
        for (int again = 0; again < 2; again++) {
            keeper_detach(job.keeper);
            start_in(&job, "echo once", 0);
            await_success(&job);
        }
        CHECK_EQ(strcmp(file_of(&job, KEEPER_STDOUT), "once\n"), 0);
        forget(&job);
    }
}

static void a_job_is_found_again(void)
{
    struct job job = new_job();
    CHECK_EQ(keeper_attach(job.folder, &job.keeper, &why), -ENOENT);
    CHECK_SYS(mkdir(job.folder, 0700));
    CHECK_EQ(keeper_attach(job.folder, &job.keeper, &why), -ENOENT);
    start_in(&job, "until [ -e found ]; do sleep 0.01; done; kill -USR2 $$", 0);
    keeper_detach(job.keeper);
    CHECK_EQ(keeper_remove(job.folder), -EBUSY);
    CHECK_EQ(keeper_retire(job.folder, &why), -EBUSY);
    CHECK_EQ(keeper_restore(job.folder, STDIN_FILENO, 1, NULL, &why), -EEXIST);
    for (int again = 0; again < 2; again++) {
        CHECK_DONE(keeper_attach(job.folder, &job.keeper, &why));
        touch("found");
        CHECK_EQ(await_phase(&job, KEEPER_ENDED).wait_status, SIGUSR2);
        keeper_detach(job.keeper);
    }
    CHECK_EQ(keeper_remove(job.folder), 0);
}

static void the_whole_tree_is_suspended_and_ended(void)
{
    struct job job;
    const struct family family = start_tree(&job);
    uint64_t bytes = 0;
    CHECK_EQ(keeper_image_size(job.folder, &bytes), 0);
    CHECK(bytes > 400000 && bytes < 40000000);
    for (int round = 0; round < 2; round++) {
        CHECK_EQ(keeper_resume(job.keeper), 0);
        await_phase(&job, KEEPER_RUNNING);
        await_all(&family, 'S');
        CHECK_EQ(keeper_suspend(job.keeper), 0);
        CHECK(await_phase(&job, KEEPER_SUSPENDED).is_suspended);
        await_all(&family, 'T');
    }
    CHECK_EQ(keeper_signal(job.keeper, SIGTERM), 0);
    CHECK_EQ(await_phase(&job, KEEPER_ENDED).wait_status, SIGTERM);
    for (size_t i = 0; i < family.count; i++)
        CHECK_EQ(state_letter(family.pids[i], NULL), 'Z');
    free(family.pids);
    forget(&job);
}

/* CRIU can't dump a process for which a SIGSTOP is pending. */
static void a_stopped_process_is_not_stopped_again(void)
{
    struct job job;
    const struct family family = start_tree(&job);
    CHECK_SYS(kill(family.pids[1], SIGSTOP));
    await_all(&(struct family){&family.pids[1], 1}, 'T');
    CHECK_EQ(keeper_suspend(job.keeper), 0);
    await_phase(&job, KEEPER_SUSPENDED);
    await_all(&family, 'T');
    for (size_t i = 0; i < family.count; i++) {
        char *status = process_file(family.pids[i], "status", NULL);
        const char *pending = status ? strstr(status, "ShdPnd:") : NULL;
        CHECK_MADE(pending);
        CHECK_EQ(strtoull(pending + strlen("ShdPnd:"), NULL, 16) >> (SIGSTOP - 1) & 1, 0);
        free(status);
    }
    free(family.pids);
    kill_job(&job);
}

static void a_lost_job_leaves_no_process(void)
{
    enum {
        KEEPER = 1,
        WARDEN = 2
    };
    for (int victims = KEEPER; victims <= (KEEPER | WARDEN); victims++) {
        struct job job;
        const struct family family = start_tree(&job);
        const pid_t warden = parent_of(family.pids[0]);
        const pid_t keeper = parent_of(warden);
        if (victims == (KEEPER | WARDEN))
            CHECK_SYS(kill(warden, SIGSTOP));
        if (victims & KEEPER)
            CHECK_SYS(kill(keeper, SIGKILL));
        if (victims & WARDEN)
            (void)kill(warden, SIGKILL);
        if (victims == KEEPER)
            await_all(&family, 'Z');
        await_phase(&job, KEEPER_LOST);
        await_all(&family, 'Z');
        keeper_detach(job.keeper);
        start_in(&job, "echo again", 0);
        await_phase(&job, KEEPER_LOST);
        free(family.pids);
        forget(&job);
    }
}

static void output_that_has_no_room_is_dropped(void)
{
    static const char flood[] = "yes | head -c 3000000";
    struct job job = new_job();
    start_in(&job, flood, 1000);
    await_success(&job);
    CHECK_EQ(strlen(file_of(&job, KEEPER_STDOUT)), 1000);
    CHECK_EQ(state_of(&job).dropped_bytes, 3000000 - 1000);
    forget(&job);

    /* Writes fail as they do on a full disk. */
    struct rlimit before;
    CHECK_SYS(getrlimit(RLIMIT_FSIZE, &before));
    CHECK_SYS(setrlimit(RLIMIT_FSIZE, &(struct rlimit){200000, before.rlim_max}));
    job = start_script(flood);
    CHECK_SYS(setrlimit(RLIMIT_FSIZE, &before));
    await_success(&job);
    CHECK_EQ(state_of(&job).dropped_bytes, 3000000 - 200000);
    forget(&job);
}

static void a_pause_ends_by_itself_and_a_plain_job_is_not_dumped(void)
{
    struct job job = start_script("sleep 600");
    CHECK_EQ(keeper_pause(job.folder, 0, false, &why), -EINVAL);
    CHECK_DONE(keeper_pause(job.folder, 600, false, &why));
    CHECK_EQ(state_of(&job).phase, KEEPER_PAUSED);
    CHECK_EQ(keeper_dump(job.folder, STDOUT_FILENO, "", 5, NULL, &why), -ENOTSUP);
    CHECK_EQ(state_of(&job).phase, KEEPER_RUNNING);
    /* The last pause says how long. */
    CHECK_DONE(keeper_pause(job.folder, 600, false, &why));
    CHECK_DONE(keeper_pause(job.folder, 1, false, &why));
    await_phase(&job, KEEPER_RUNNING);
    kill_job(&job);
}

static void a_bad_image_leaves_no_clone(void)
{
    struct job job = new_job();
    const int image = CHECK_SYS(open("/bin/sh", O_RDONLY | O_CLOEXEC));
    CHECK_EQ(keeper_restore(job.folder, image, 5, NULL, &why), -EBADMSG);
    CHECK_SAYS(why.text, "no image");
    CHECK_DONE(keeper_attach(job.folder, &job.keeper, &why));
    CHECK_EQ(state_of(&job).phase, KEEPER_RETIRED);
    CHECK(!state_of(&job).has_run_here);
    CHECK_DONE(keeper_retire(job.folder, &why));
    CHECK_SYS(close(image));
    forget(&job);
}

static void crius_first_error_is_the_cause(void)
{
    (void)criu_explain("Warn  (criu/a.c:1): no matter\nError (criu/util.c:6): exited, status=1\n"
                       "Error (criu/b.c:2): the cause: in full\n"
                       "Error (criu/c.c:3): Dumping FAILED.\n",
                       "dump", &why);
    CHECK_EQ(strcmp(why.text, "CRIU can't dump the job: the cause: in full"), 0);
    (void)criu_explain("", "restore", &why);
    CHECK_SAYS(why.text, "no reason");
}

/* Whatever it finds here, it must say so, remember it, and start jobs to match. */
static void the_probe_comes_to_a_verdict(void)
{
    keeper_begin_probe(scratch);
    struct job early = start_script("read -r own _ </proc/self/stat; [ $own = $$ ]");
    await_success(&early);
    forget(&early);
    WAIT_WHILE(keeper_can_move(&why) == -EINPROGRESS)
    test_sleep_ms(5);
    const int verdict = keeper_can_move(&why);
    printf("CRIU: %s\n", verdict ? why.text : "works");
    CHECK(verdict == 0 || (verdict == -ENOTSUP && why.text[0]));
    keeper_begin_probe(scratch);
    CHECK_EQ(keeper_can_move(&why), verdict);
    struct job job = start_script("true");
    CHECK_EQ(await_phase(&job, KEEPER_ENDED).is_movable, verdict == 0);
    forget(&job);
}

int main(int argc, char **argv)
{
    if (keeper_is_called(argc, argv))
        return keeper_main(argc, argv);
    open_scratch();
    a_job_gets_what_was_asked_and_no_more();
    a_command_that_cannot_start_says_why();
    a_job_runs_once_wherever_its_starter_is_killed();
    a_job_is_found_again();
    the_whole_tree_is_suspended_and_ended();
    a_stopped_process_is_not_stopped_again();
    a_lost_job_leaves_no_process();
    output_that_has_no_room_is_dropped();
    a_pause_ends_by_itself_and_a_plain_job_is_not_dumped();
    a_bad_image_leaves_no_clone();
    crius_first_error_is_the_cause();
    the_probe_comes_to_a_verdict();
    CHECK_EQ(waitpid(-1, NULL, WNOHANG), -1);
    return keeper_remove_tree(AT_FDCWD, scratch);
}
