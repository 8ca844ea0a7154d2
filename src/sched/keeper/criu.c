#include "sched/keeper/criu.h"

#include "sched/keeper/family.h"
#include "tool/arrays.h"
#include "tool/ending.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define LOG_FILE "keeper-criu.log"
#define TOOL_ERROR "Error (criu/util.c"
/* The job goes into the cgroup of whoever restores it. */
#define SHARED_OPTIONS                                                                 \
    "--images-dir", ".", "--leave-stopped", "--manage-cgroups=ignore", "--file-locks", \
        "--ghost-limit", "1G"

int criu_find(char path[PATH_MAX], struct keeper_why *why)
{
    const char *given = getenv("PATH");
    char *folders = format_text("%s:/usr/local/sbin:/usr/sbin:/sbin", given ? given : "");
    bool is_found = false;
    for (char *rest = folders, *folder; !is_found && (folder = strsep(&rest, ":"));)
        is_found = folder[0] == '/' && snprintf(path, PATH_MAX, "%s/criu", folder) < PATH_MAX &&
                   access(path, X_OK) == 0;
    free(folders);
    return is_found ? 0
                    : keeper_fail(why, ENOTSUP, "CRIU is not installed; install the package criu");
}

struct run {
    char program[PATH_MAX];
    const char *const *argv;
    const int *pipes; /* that it inherits, or NULL */
    int pid_space, mount_space, root, images, log;
};

static noreturn void give_up(const char *line)
{
    (void)!write(STDERR_FILENO, line, strlen(line));
    _exit(EXIT_CANNOT_RUN);
}

/* Only the child of one that has entered a PID namespace is inside it. */
static noreturn void enter_and_run(const struct run *run)
{
    sigset_t none;
    int status = 0;
    (void)dup2(run->log, STDOUT_FILENO);
    (void)dup2(run->log, STDERR_FILENO);
    /* Entering a mount namespace undoes a chroot. */
    if (setns(run->pid_space, CLONE_NEWPID) != 0 || setns(run->mount_space, CLONE_NEWNS) != 0 ||
        fchdir(run->root) != 0 || chroot(".") != 0 || fchdir(run->images) != 0)
        give_up("Error: can't enter the job's namespaces\n");
    /* If the keeper is killed, nothing of it may seem to live on. */
    for (int fd = FD_RECORD; fd <= FD_CALLS; fd++)
        (void)close(fd);
    for (size_t i = 0; run->pipes && i < STREAMS; i++)
        (void)fcntl(run->pipes[i], F_SETFD, 0);
    const pid_t criu = _Fork();
    if (criu == 0) {
        (void)sigemptyset(&none);
        (void)sigprocmask(SIG_SETMASK, &none, NULL);
        execv(run->program, (char *const *)(uintptr_t)run->argv);
        give_up("Error: can't run criu in the job's namespaces\n");
    }
    closefrom(STDERR_FILENO + 1);
    if (criu < 0 || waitpid(criu, &status, 0) < 0 || !WIFEXITED(status))
        give_up("Error: criu crashed, or could not be started\n");
    _exit(WEXITSTATUS(status));
}

static int open_part(pid_t init, const char *part)
{
    char path[64];
    (void)snprintf(path, sizeof path, "/proc/%d/%s", init, part);
    return open(path, O_RDONLY | O_CLOEXEC);
}

static int run_criu(pid_t init, const char *const *argv, const int *pipes, int images,
                    struct keeper_why *why)
{
    struct run run = {.argv = argv, .pipes = pipes, .images = images};
    int error = criu_find(run.program, why);
    if (error)
        return error;
    run.pid_space = open_part(init, "ns/pid");
    run.mount_space = open_part(init, "ns/mnt");
    run.root = open_part(init, "root");
    run.log = openat(FD_FOLDER, LOG_FILE, O_WRONLY | O_CREAT | O_TRUNC | O_APPEND | O_CLOEXEC,
                     S_IRUSR | S_IWUSR);
    int status = 0;
    const pid_t child =
        run.pid_space < 0 || run.mount_space < 0 || run.root < 0 || run.log < 0 ? -1 : fork();
    if (child == 0)
        enter_and_run(&run);
    if (child < 0 || waitpid(child, &status, 0) < 0) {
        error = keeper_fail_errno(why, "can't run CRIU");
    } else if (status != 0) {
        char *log = keeper_read_file(FD_FOLDER, LOG_FILE, NULL);
        error = criu_explain(log ? log : "", argv[1], why);
        free(log);
    }
    keeper_close(&run.pid_space);
    keeper_close(&run.mount_space);
    keeper_close(&run.root);
    keeper_close(&run.log);
    return error;
}

/* The last of the pids that it has, from our namespace inwards. */
static long innermost_pid(pid_t pid)
{
    char *status = process_file(pid, "status", NULL);
    char *rest = status ? strstr(status, "\nNSpid:") : NULL;
    long innermost = 0;
    rest = rest ? rest + strlen("\nNSpid:") : NULL;
    while (rest && *rest == '\t')
        innermost = strtol(rest + 1, &rest, 10);
    free(status);
    return innermost;
}

int criu_dump(pid_t init, pid_t warden, int images, struct keeper_why *why)
{
    char tree[24];
    const long inner = innermost_pid(warden);
    if (inner <= 0)
        return keeper_fail(why, ESRCH, "the job is over");
    (void)snprintf(tree, sizeof tree, "%ld", inner);
    const char *const argv[] = {"criu", "dump", "--tree", tree, SHARED_OPTIONS, NULL};
    return run_criu(init, argv, NULL, images, why);
}

int criu_restore(pid_t init, const int pipes[STREAMS], const uint64_t old_inodes[STREAMS],
                 int images, struct keeper_why *why)
{
    char swaps[STREAMS][64];
    for (size_t i = 0; i < STREAMS; i++)
        (void)snprintf(swaps[i], sizeof swaps[i], "--inherit-fd=fd[%d]:pipe:[%" PRIu64 "]",
                       pipes[i], old_inodes[i]);
    const char *const argv[] = {"criu",
                                "restore",
                                "--restore-detached",
                                swaps[STREAM_OUT],
                                swaps[STREAM_ERR],
                                swaps[STREAM_STATUS],
                                SHARED_OPTIONS,
                                NULL};
    return run_criu(init, argv, pipes, images, why);
}

/* Signs in CRIU's errors whose own words would send a user to options that we don't offer. */
static const struct {
    const char *sign, *cause;
} known_causes[] = {
    {"Connected TCP socket", "it has an open TCP connection"},
    {"In-flight connection", "it has a TCP connection that is not yet accepted"},
    {"External socket is used", "it has a Unix socket to a process outside the job"},
    {"half of stream unix connection", "it has a Unix socket to a process outside the job"},
    {"SysVIPC shmem map", "it uses System V shared memory"},
    {"tty: ", "it has a terminal open"},
    {"No space left", "the disk with the agent's folder is full"},
};

/* "(00.01) Error (criu/files.c:12): words". The first is the cause, and the rest follow from it. */
int criu_explain(const char *log, const char *action, struct keeper_why *why)
{
    const char *first = strstr(log, "Error");
    /* Unless it is the last: at its start CRIU tries tools, such as iptables, that it can do
     * without. */
    while (first && strncmp(first, TOOL_ERROR, strlen(TOOL_ERROR)) == 0 &&
           strstr(first + 1, "Error"))
        first = strstr(first + 1, "Error");
    for (size_t i = 0; first && i < COUNT(known_causes); i++)
        if (strstr(first, known_causes[i].sign))
            return keeper_fail(why, ECANCELED, "CRIU can't %s the job: %s", action,
                               known_causes[i].cause);
    const char *line = first ? first : log[0] ? log : "it gives no reason";
    size_t length = strcspn(line, "\n");
    const char *words = first ? memmem(line, length, ": ", 2) : NULL;
    if (words) {
        length -= (size_t)(words + 2 - line);
        line = words + 2;
    }
    return keeper_fail(why, ECANCELED, "CRIU can't %s the job: %.*s", action,
                       (int)(length < 400 ? length : 400), line);
}
