/* The helper must not be the program's child, and exec gives any child SIGCHLD as its exit signal.
 * So a go-between, which has none, starts the helper and leaves it an orphan. */
#include "monitor/guardian.h"

#include "core/system.h"
#include "core/text.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#define HELPER "anyverbs/anyverbs-cosched"
#define LIBRARY "libanyverbs.so"
#define PATIENCE (20 * AV_SECOND)

/* The clones borrow the caller's memory and thread-local data, so they make only bare system calls.
 * That includes glibc's second name for clone: ThreadSanitizer takes the first for a fork. */
#define IN_CLONE __attribute__((no_sanitize("address", "thread", "undefined")))
int __clone(int (*body)(void *), void *stack, int flags, void *argument, ...);

enum {
    STACK_BYTES = 64 * 1024,
    KERNEL_SIGSET_BYTES = _NSIG / CHAR_BIT,
};

struct launch {
    char path[PATH_MAX];
    char pid[16];
    char *arguments[3];
    char *environment[1];
    int process_folder;
    int answer_pipe[2];
    char *stacks; /* two */
    struct av_guardian_answer failure;
};

IN_CLONE static int report_failure(struct launch *launch, long fd)
{
    launch->failure.error = errno;
    (void)syscall(SYS_write, fd, &launch->failure, sizeof launch->failure);
    return 1;
}

IN_CLONE static int become_helper(void *argument)
{
    struct launch *launch = argument;
    /* Either may be stdin or stdout now, if the program has closed its own. */
    const long answer = syscall(SYS_fcntl, launch->answer_pipe[1], F_DUPFD_CLOEXEC, 3);
    const long folder = syscall(SYS_fcntl, launch->process_folder, F_DUPFD_CLOEXEC, 3);
    if (answer < 0 || folder < 0)
        return report_failure(launch, launch->answer_pipe[1]);
    if (syscall(SYS_setsid) >= 0 && syscall(SYS_dup3, folder, STDIN_FILENO, 0) >= 0 &&
        syscall(SYS_dup3, answer, STDOUT_FILENO, 0) >= 0)
        (void)syscall(SYS_execve, launch->path, launch->arguments, launch->environment);
    return report_failure(launch, answer);
}

IN_CLONE static int go_between(void *argument)
{
    struct launch *launch = argument;
    if (__clone(become_helper, launch->stacks + STACK_BYTES, CLONE_VM | CLONE_VFORK | SIGCHLD,
                launch) < 0)
        return report_failure(launch, launch->answer_pipe[1]);
    /* Valgrind takes a clone for a fork. At its exit, or if it killed itself by its pid, it would
     * report all of the program's memory as leaked. So it kills a group that holds only itself. */
    (void)syscall(SYS_setpgid, 0, 0);
    return (int)syscall(SYS_kill, -syscall(SYS_getpid), SIGKILL);
}

/* The helper inherits the full signal mask, so no handler of the program's runs in a clone. */
static int spawn(struct launch *launch)
{
    launch->stacks = mmap(NULL, 2 * STACK_BYTES, PROT_READ | PROT_WRITE,
                          MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
    if (launch->stacks == MAP_FAILED)
        return -errno;
    sigset_t all;
    sigset_t before;
    memset(&all, 0xff, sizeof all); /* sigfillset leaves out libc's own */
    (void)syscall(SYS_rt_sigprocmask, SIG_SETMASK, &all, &before, KERNEL_SIGSET_BYTES);
    const long child = av_system_result(
        __clone(go_between, launch->stacks + 2 * STACK_BYTES, CLONE_VM | CLONE_VFORK, launch));
    if (child > 0)
        (void)syscall(SYS_wait4, child, NULL, __WCLONE, NULL);
    (void)syscall(SYS_rt_sigprocmask, SIG_SETMASK, &before, NULL, KERNEL_SIGSET_BYTES);
    munmap(launch->stacks, 2 * STACK_BYTES);
    return child < 0 ? (int)child : 0;
}

static int await_answer(const struct launch *launch, struct av_reason *why)
{
    struct pollfd pipe_end = {.fd = launch->answer_pipe[0], .events = POLLIN};
    const av_time end = av_clock() + PATIENCE;
    for (av_time now = av_clock(); now < end; now = av_clock()) {
        if (poll(&pipe_end, 1, (int)((end - now) / AV_MILLISECOND) + 1) <= 0)
            continue;
        struct av_guardian_answer answer;
        if (read(pipe_end.fd, &answer, sizeof answer) != sizeof answer)
            return av_fail(why, EPIPE, "%s ended with no answer", launch->path);
        if (answer.error && answer.why.text[0] == '\0')
            return av_fail(why, answer.error, "can't start %s: %s", launch->path,
                           av_error_format(answer.error).text);
        return av_fail(why, answer.error, "%.*s", AV_REASON_BYTES - 1, answer.why.text);
    }
    return av_fail(why, ETIMEDOUT, "%s gives no answer", launch->path);
}

/* Not dladdr: it would take the loader's lock under ours, and its path may be a link, or relative
 * to a folder that the program has left. Returns a line from malloc, or NULL. */
static char *own_mapping(void)
{
    FILE *maps = fopen("/proc/self/maps", "re");
    if (!maps)
        return NULL;
    const uintptr_t own = (uintptr_t)own_mapping;
    char *line = NULL;
    size_t room = 0;
    bool is_found = false;
    while (!is_found && getline(&line, &room, maps) > 0) {
        char *dash;
        is_found = strtoumax(line, &dash, 16) <= own && own < strtoumax(dash + 1, NULL, 16);
    }
    fclose(maps);
    if (is_found)
        return line;
    free(line);
    return NULL;
}

static int find_helper(char path[PATH_MAX], struct av_reason *why)
{
    char *mapping = own_mapping();
    if (!mapping)
        return av_fail(why, ENOENT, "can't read /proc/self/maps; mount /proc");
    const char *folder = strchr(mapping, '/');
    const char *name = folder ? strrchr(folder, '/') + 1 : "";
    int result = 0;
    if (strncmp(name, LIBRARY, strlen(LIBRARY)) != 0)
        result = av_fail(why, ENOENT,
                         "a program that is linked statically with anyverbs can't find the helper; "
                         "link it with " LIBRARY);
    else if (snprintf(path, PATH_MAX, "%.*s" HELPER, (int)(name - folder), folder) >= PATH_MAX)
        result = av_fail(why, ENAMETOOLONG, "the path of " LIBRARY " is too long");
    free(mapping);
    return result;
}

static bool adopts_orphans(void)
{
    int is_subreaper = 0;
    (void)prctl(PR_GET_CHILD_SUBREAPER, &is_subreaper);
    return is_subreaper || getpid() == 1;
}

static int start(struct launch *launch, struct av_reason *why)
{
    if (adopts_orphans())
        return av_fail(why, ECHILD,
                       "this process is pid 1 or a subreaper, so the helper would become its "
                       "child; start it under another process, as docker run --init does");
    int result = find_helper(launch->path, why);
    if (result)
        return result;
    snprintf(launch->pid, sizeof launch->pid, "%d", getpid());
    launch->arguments[0] = launch->path;
    launch->arguments[1] = launch->pid;

    launch->process_folder = open("/proc/self", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    const bool is_ready = launch->process_folder >= 0 && pipe2(launch->answer_pipe, O_CLOEXEC) == 0;
    result = is_ready ? spawn(launch) : -errno;
    av_close(&launch->process_folder);
    av_close(&launch->answer_pipe[1]);
    result = result ? av_fail(why, -result, "can't start %s: %s", launch->path,
                              av_error_format(-result).text)
                    : await_answer(launch, why);
    av_close(&launch->answer_pipe[0]);
    return result;
}

void av_guardian_start(void)
{
    const int errno_before = errno;
    const int cancel_state = av_forbid_cancel();
    struct launch launch = {.answer_pipe = {-1, -1}};
    struct av_reason why;
    if (start(&launch, &why) != 0)
        av_warn("--cosched has no effect: %s", why.text);
    av_allow_cancel(cancel_state);
    errno = errno_before;
}
