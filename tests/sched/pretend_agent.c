/* The real agent with a keeper that only pretends: a job is a file, and needs no CRIU.
 *
 * In the folder $PRETEND, `log` gets "EVENT COMMAND ADDRESS" for all that happens to a job. A file
 * ADDRESS.CALL.before or ADDRESS.CALL.after there causes a fault in that call on that node, once:
 * "fail", "die", or "wait" while the file exists, after making one that is called `reached`. */
#include "core/system.h"
#include "sched/agent/loop.h"
#include "sched/keeper/keeper.h"
#include "sched/moves/moves.h"
#include "support/check.h"

#include <anyverbs/anyverbs.h>
#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/timerfd.h>

enum {
    WORD_SIZE = 64,
    MEMORY_WORDS = 300001, /* several pieces, and a short one */
};

struct job {
    struct keeper_state state;
    char command[WORD_SIZE];
    char first_address[WORD_SIZE];
    char output[512];
};

struct keeper {
    char folder[PATH_MAX];
    int timer;
};

struct path {
    char text[PATH_MAX + WORD_SIZE];
};

static char address[WORD_SIZE];

static struct path in(const char *folder, const char *name)
{
    struct path path;
    snprintf(path.text, sizeof path.text, "%s/%s", folder, name);
    return path;
}

static bool read_file(struct path path, void *bytes, size_t size)
{
    const int fd = open(path.text, O_RDONLY | O_CLOEXEC);
    return fd >= 0 && (read(fd, bytes, size) > 0) + (close(fd) == 0) == 2;
}

static void write_file(struct path path, int flags, const void *bytes, size_t length)
{
    const int fd = CHECK_SYS(open(path.text, O_WRONLY | O_CREAT | O_CLOEXEC | flags, 0600));
    CHECK_EQ(av_write_quietly(fd, bytes, length), 0);
    close(fd);
}

static void note(const char *event, const struct job *job)
{
    char line[1024];
    const int length = snprintf(line, sizeof line, "%s %s %s\n", event, job->command, address);
    write_file(in(getenv("PRETEND"), "log"), O_APPEND, line, (size_t)length);
}

/* A folder with the file `killed` has lost its keeper. */
static bool load(const char *folder, struct job *job)
{
    *job = (struct job){.state.phase = KEEPER_LOST};
    const bool exists = read_file(in(folder, "job"), job, sizeof *job);
    if (access(in(folder, "killed").text, F_OK) == 0)
        job->state.phase = KEEPER_LOST;
    return exists;
}

static void enter(const char *folder, struct job *job, enum keeper_phase phase, const char *event)
{
    job->state.phase = phase;
    write_file(in(folder, KEEPER_STDOUT), 0, job->output, strlen(job->output));
    write_file(in(folder, KEEPER_STDERR), 0, "", 0);
    write_file(in(folder, "draft"), 0, job, sizeof *job);
    CHECK_SYS(rename(in(folder, "draft").text, in(folder, "job").text));
    note(event, job);
}

static void run(const char *folder, struct job *job)
{
    const size_t length = strlen(job->output);
    snprintf(job->output + length, sizeof job->output - length, "%s\n", address);
    job->state.has_run_here = true;
    enter(folder, job, KEEPER_RUNNING, "runs");
}

static int refuse(struct keeper_why *why, int error, const char *text)
{
    snprintf(why->text, sizeof why->text, "%s", text);
    return -error;
}

static int strike(const char *call, struct keeper_why *why)
{
    char name[2 * WORD_SIZE];
    snprintf(name, sizeof name, "%s.%s", address, call);
    const struct path path = in(getenv("PRETEND"), name);
    char fault[5] = "";
    if (!read_file(path, fault, sizeof fault - 1))
        return 0;
    if (strcmp(fault, "wait") == 0) {
        write_file(in(getenv("PRETEND"), "reached"), 0, "", 0);
        while (access(path.text, F_OK) == 0)
            test_sleep_ms(10);
        return 0;
    }
    unlink(path.text);
    if (strcmp(fault, "die") == 0)
        kill(getpid(), SIGKILL);
    return refuse(why, EIO, "a pretended failure");
}

int keeper_start(const char *folder, const struct keeper_job *order, struct keeper **keeper,
                 struct keeper_why *why)
{
    struct job job = {.state.is_movable = true};
    snprintf(job.command, sizeof job.command, "%s", order->argv[0]);
    memcpy(job.first_address, address, sizeof address);
    if (mkdir(folder, 0700) == 0)
        run(folder, &job);
    strike("start.after", why);
    return keeper_attach(folder, keeper, why);
}

int keeper_attach(const char *folder, struct keeper **keeper, struct keeper_why *why)
{
    if (!load(folder, &(struct job){0}))
        return refuse(why, ENOENT, "no job");
    *keeper = calloc(1, sizeof **keeper);
    CHECK_MADE(*keeper);
    snprintf((*keeper)->folder, sizeof(*keeper)->folder, "%s", folder);
    (*keeper)->timer = CHECK_SYS(timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK | TFD_CLOEXEC));
    const struct timespec often = av_timespec(20 * AV_MILLISECOND);
    return timerfd_settime((*keeper)->timer, 0, &(struct itimerspec){often, often}, NULL);
}

void keeper_detach(struct keeper *keeper)
{
    close(keeper->timer);
    free(keeper);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
    (void)status, (void)kind, (void)walk;
    return remove(path);
}

int keeper_remove(const char *folder)
{
    struct job job;
    strike("remove.before", &(struct keeper_why){""});
    load(folder, &job);
    return keeper_is_over(job.state.phase) ? nftw(folder, remove_entry, 2, FTW_DEPTH) : -EBUSY;
}

int keeper_descriptor(const struct keeper *keeper)
{
    return keeper->timer;
}

void keeper_read_state(struct keeper *keeper, struct keeper_state *state)
{
    uint64_t ticks = 0;
    CHECK(read(keeper->timer, &ticks, sizeof ticks) > 0 || errno == EAGAIN);
    struct job job;
    load(keeper->folder, &job);
    *state = job.state;
}

/* The file COMMAND.pid names a real process, which is measured in the job's place. */
int keeper_processes(const char *folder, pid_t **pids, size_t *count)
{
    struct job job;
    char name[2 * WORD_SIZE];
    char pid[WORD_SIZE] = "";
    load(folder, &job);
    snprintf(name, sizeof name, "%s.pid", job.command);
    *count = read_file(in(getenv("PRETEND"), name), pid, sizeof pid - 1);
    *pids = malloc(sizeof **pids);
    CHECK_MADE(*pids);
    **pids = (pid_t)strtol(pid, NULL, 10);
    return 0;
}

int keeper_signal(struct keeper *keeper, int signal)
{
    struct job job;
    load(keeper->folder, &job);
    job.state.wait_status = signal;
    enter(keeper->folder, &job, KEEPER_ENDED, "ends");
    return 0;
}

int keeper_suspend(struct keeper *keeper)
{
    FAIL("%s is not to be suspended", keeper->folder);
}

int keeper_resume(struct keeper *keeper)
{
    return keeper_suspend(keeper);
}

void keeper_begin_probe(const char *folder)
{
    (void)folder;
    struct anyverbs_device *device = NULL;
    CHECK_EQ(anyverbs_describe_device(&device, NULL, 0), 0);
    snprintf(address, sizeof address, "%s", device->address);
    anyverbs_free_device(device);
}

/* The file ADDRESS.immovable says no, and `untried` not yet. */
int keeper_can_move(struct keeper_why *why)
{
    char name[2 * WORD_SIZE];
    if (access(in(getenv("PRETEND"), "untried").text, F_OK) == 0)
        return refuse(why, EINPROGRESS, "CRIU is being tried");
    snprintf(name, sizeof name, "%s.immovable", address);
    return access(in(getenv("PRETEND"), name).text, F_OK) ? 0 : refuse(why, ENOTSUP, "no CRIU");
}

int keeper_image_size(const char *folder, uint64_t *bytes)
{
    struct job job;
    load(folder, &job);
    *bytes = strcmp(job.command, "huge") == 0 ? UINT64_C(1) << 50 : MEMORY_WORDS * sizeof(uint64_t);
    return 0;
}

int keeper_pause(const char *folder, uint32_t seconds, bool is_with_peers, struct keeper_why *why)
{
    struct job job;
    load(folder, &job);
    CHECK(seconds > 0 && job.state.phase == KEEPER_RUNNING);
    if (strike("pause.before", why))
        return -EIO;
    enter(folder, &job, KEEPER_PAUSED, is_with_peers ? "pauses_with_peers" : "pauses");
    return strike("pause.after", why);
}

struct image {
    struct job job;
    uint64_t memory[MEMORY_WORDS];
};

int keeper_dump(const char *folder, int image, const char *label, uint32_t seconds, uint64_t *bytes,
                struct keeper_why *why)
{
    if (strike("dump.before", why))
        return -EIO;
    struct image *const made = malloc(sizeof *made);
    CHECK(made && label && seconds && load(folder, &made->job));
    CHECK_EQ(made->job.state.phase, KEEPER_PAUSED);
    uint64_t seed = 1;
    for (size_t i = 0; i < MEMORY_WORDS; i++)
        made->memory[i] = test_random(&seed);
    const int error = av_write_quietly(image, made, sizeof *made);
    if (!error)
        enter(folder, &made->job, KEEPER_DUMPED, "is_dumped");
    *bytes = sizeof *made;
    free(made);
    return error ? refuse(why, -error, strerror(-error)) : strike("dump.after", why);
}

int keeper_restore(const char *folder, int image, uint32_t seconds, char **label,
                   struct keeper_why *why)
{
    CHECK(seconds && !label && mkdir(folder, 0700) == 0);
    if (strike("restore.before", why))
        return -EIO;
    struct image *const taken = malloc(sizeof *taken);
    CHECK_MADE(taken);
    const bool is_whole = recv(image, taken, sizeof *taken, MSG_WAITALL) == sizeof *taken;
    uint64_t seed = 1;
    for (size_t i = 0; is_whole && i < MEMORY_WORDS; i++)
        CHECK(taken->memory[i] == test_random(&seed));
    taken->job.state.has_run_here = false;
    if (is_whole)
        enter(folder, &taken->job, KEEPER_RESTORED, "is_restored");
    free(taken);
    return is_whole ? strike("restore.after", why) : refuse(why, EBADMSG, "the image is cut off");
}

int keeper_go_on(const char *folder, const char *interface, const char *backend,
                 struct keeper_why *why)
{
    (void)interface, (void)backend;
    if (strike("go_on.before", why))
        return -EIO;
    struct job job;
    load(folder, &job);
    if (keeper_is_over(job.state.phase))
        return refuse(why, ESRCH, "the job is over");
    if (job.state.phase == KEEPER_RESTORED)
        run(folder, &job);
    else if (job.state.phase != KEEPER_RUNNING)
        enter(folder, &job, KEEPER_RUNNING, "goes_on");
    return strike("go_on.after", why);
}

int keeper_retire(const char *folder, struct keeper_why *why)
{
    if (strike("retire.before", why))
        return -EIO;
    struct job job;
    load(folder, &job);
    if (job.state.phase == KEEPER_DUMPED || job.state.phase == KEEPER_RESTORED)
        enter(folder, &job, KEEPER_RETIRED, job.state.has_run_here ? "ends" : "is_discarded");
    if (job.state.phase != KEEPER_RETIRED)
        return refuse(why, keeper_is_over(job.state.phase) ? ESRCH : EBUSY, "it can't retire");
    return strike("retire.after", why);
}

int keeper_whereabouts(const char *folder, char **whereabouts, struct keeper_why *why)
{
    struct job job;
    load(folder, &job);
    if (job.state.phase != KEEPER_RUNNING)
        return refuse(why, EBUSY, "it doesn't run");
    const int port = 21500 + job.command[0];
    CHECK_SYS(asprintf(whereabouts, "%s %d %s %d\n", job.first_address, port, address, port));
    return 0;
}

int keeper_expect(const char *folder, const char *whereabouts, struct keeper_why *why)
{
    struct job job;
    if (!load(folder, &job))
        return refuse(why, ESRCH, "the job is over");
    write_file(in(getenv("PRETEND"), job.command), O_TRUNC, whereabouts, strlen(whereabouts));
    return 0;
}

int main(int argc, char **argv)
{
    if (forwarder_is_called(argc, argv))
        return forwarder_main();
    CHECK(argc > 1 && getenv("PRETEND"));
    run_agent(argv + 2);
}
