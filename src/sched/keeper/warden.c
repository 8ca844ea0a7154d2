#include "sched/keeper/warden.h"

#include "sched/keeper/family.h"
#include "tool/arrays.h"
#include "tool/ending.h"

#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    FD_STATUS = 3,
    FD_WARDENS_ORDER,
    /* The kernel uses lower ones only once, so they stay free for CRIU where it restores. */
    FIRST_PID = 1000,
    /* Jobs differ in their pids, since programs name files after those. */
    PID_SPREAD = 30000,
};

static noreturn void refuse(enum exit_status status, const char *what, const char *name)
{
    struct keeper_why why;
    (void)keeper_fail_errno(&why, "%s '%.300s'", what, name);
    (void)dprintf(STDERR_FILENO, "anyverbs: %s\n", why.text);
    _exit((int)status);
}

static char **environment_with(char *const *given, const char *control_name)
{
    static const char prefix[] = AV_CONTROL_VARIABLE "=";
    size_t count = 0;
    while (given[count])
        count++;
    char **environment = allocate(count + 2, sizeof *environment);
    for (count = 0; *given; given++)
        if (strncmp(*given, prefix, strlen(prefix)) != 0)
            environment[count++] = *given;
    environment[count] = format_text("%s%s", prefix, control_name);
    return environment;
}

static noreturn void become_command(const struct keeper_job *job, const char *control_name)
{
    sigset_t none;
    /* The session is the warden's, or CRIU would not give it back the orphans. */
    (void)setpgid(0, 0);
    (void)umask(job->umask);
    if (chdir(job->directory) != 0)
        refuse(EXIT_CANNOT_RUN, "can't enter the folder", job->directory);
    environ = environment_with(job->environment, control_name);
    (void)sigemptyset(&none);
    (void)sigprocmask(SIG_SETMASK, &none, NULL);
    execvp(job->argv[0], job->argv);
    refuse(errno == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN, "can't run", job->argv[0]);
}

/* Returns false if the keeper has gone first. */
static bool await_command(pid_t command, int *status)
{
    sigset_t children;
    (void)sigemptyset(&children);
    (void)sigaddset(&children, SIGCHLD);
    struct pollfd news[] = {{signalfd(-1, &children, SFD_NONBLOCK), POLLIN, 0}, {FD_STATUS, 0, 0}};
    for (;;) {
        struct signalfd_siginfo ignored;
        (void)!read(news[0].fd, &ignored, sizeof ignored);
        for (pid_t ended; (ended = waitpid(-1, status, WNOHANG)) > 0;)
            if (ended == command)
                return true;
        if (poll(news, COUNT(news), news[0].fd < 0 ? 100 : -1) > 0 && news[1].revents)
            return false;
    }
}

static noreturn void guard(const struct order *order, const char *control_name)
{
    int status = W_EXITCODE(EXIT_CANNOT_RUN, 0);
    (void)setsid();
    (void)prctl(PR_SET_NAME, WARDEN_NAME);
    (void)prctl(PR_SET_CHILD_SUBREAPER, 1);
    (void)fcntl(FD_STATUS, F_SETFD, FD_CLOEXEC);
    closefrom(FD_STATUS + 1);
    const pid_t command = fork();
    if (command == 0)
        become_command(&order->job, control_name);
    if (command < 0)
        (void)dprintf(STDERR_FILENO, "anyverbs: can't start a process: %s\n", strerror(errno));
    if (command < 0 || await_command(command, &status))
        (void)!write(FD_STATUS, &status, sizeof status);
    family_end_own();
    _exit(0);
}

noreturn void warden_main(const char *control_name)
{
    const struct order *order = order_read(FD_WARDENS_ORDER);
    if (!order)
        _exit(EXIT_OWN_ERROR);
    guard(order, control_name);
}

/* The pipes' own numbers lie beyond the keeper's first ones. */
static void take_streams(const int pipes[STREAMS])
{
    (void)dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
    (void)dup2(pipes[STREAM_OUT], STDOUT_FILENO);
    (void)dup2(pipes[STREAM_ERR], STDERR_FILENO);
    (void)dup2(pipes[STREAM_STATUS], FD_STATUS);
    (void)dup2(FD_ORDER, FD_WARDENS_ORDER);
    closefrom(FD_WARDENS_ORDER + 1);
}

pid_t warden_start_plainly(const struct order *order, const char *control_name,
                           const int pipes[STREAMS])
{
    const pid_t warden = fork();
    if (warden != 0)
        return warden < 0 ? -errno : warden;
    take_streams(pipes);
    guard(order, control_name);
}

/* CRIU can't dump files that were opened in another mount namespace, such as this very program. */
static noreturn void become_warden(const char *own_path, const struct order *order,
                                   const char *control_name, const int pipes[STREAMS])
{
    take_streams(pipes);
    execl(own_path, program_invocation_short_name, ROLE_WARDEN, control_name, NULL);
    guard(order, control_name);
}

static int furnish(pid_t last_pid)
{
    if (unshare(CLONE_NEWNS) != 0 || mount(NULL, "/", NULL, MS_REC | MS_SLAVE, NULL) != 0 ||
        mount("proc", "/proc", "proc", MS_NOSUID | MS_NODEV | MS_NOEXEC, NULL) != 0)
        return errno;
    if (last_pid == 0)
        return 0;
    int fd = open("/proc/sys/kernel/ns_last_pid", O_WRONLY | O_CLOEXEC);
    const int error =
        fd < 0 || dprintf(fd, "%d", last_pid) < 0 || unshare(CLONE_NEWTIME) != 0 ? errno : 0;
    keeper_close(&fd);
    return error;
}

/* It reports an errno or 0. If that can't be written, the keeper died before its death could kill
 * this. */
static noreturn void become_init(const struct order *order, const char *control_name,
                                 const int pipes[STREAMS], int report, pid_t keeper)
{
    (void)prctl(PR_SET_PDEATHSIG, SIGKILL);
    (void)prctl(PR_SET_NAME, "anyverbs-init");
    /* From a new mount namespace, the path would lead out of a chroot. */
    char own_path[PATH_MAX] = "";
    (void)!readlink("/proc/self/exe", own_path, sizeof own_path - 1);
    int error = furnish(order ? FIRST_PID + keeper % PID_SPREAD : 0);
    const pid_t warden = !error && order ? fork() : 1;
    if (warden == 0)
        become_warden(own_path, order, control_name, pipes);
    if (warden < 0)
        error = errno;
    (void)signal(SIGCHLD, SIG_IGN);
    /* None may keep a pipe or the record's lock for the keeper. */
    (void)dup2(report, STDIN_FILENO);
    closefrom(STDERR_FILENO + 1);
    if (write(STDIN_FILENO, &error, sizeof error) < 0 || error)
        _exit(EXIT_OWN_ERROR);
    for (;;)
        (void)pause();
}

pid_t warden_start_apart(const struct order *order, const char *control_name,
                         const int pipes[STREAMS])
{
    int report[2] = {-1, -1};
    int own_space = open("/proc/self/ns/pid", O_RDONLY | O_CLOEXEC);
    const pid_t keeper = getpid();
    /* Having gone back once, it is sure to be let back again. */
    const bool is_ready = own_space >= 0 && setns(own_space, CLONE_NEWPID) == 0 &&
                          pipe2(report, O_CLOEXEC) == 0 && unshare(CLONE_NEWPID) == 0;
    const pid_t init = is_ready ? fork() : -1;
    if (init == 0)
        become_init(order, control_name, pipes, report[1], keeper);
    int error = init < 0 ? errno : 0;
    if (is_ready)
        (void)setns(own_space, CLONE_NEWPID);
    keeper_close(&own_space);
    keeper_close(&report[1]);
    if (!error && read(report[0], &error, sizeof error) != sizeof error)
        error = EIO;
    keeper_close(&report[0]);
    if (error && init > 0)
        (void)waitpid(init, NULL, 0);
    return error ? -error : init;
}
