#include "base/process.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <poll.h>
#include <signal.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    MAX_WORDS = 48,
    LINE_SIZE = 512,
    QUOTED_LOG_SIZE = 300,
};

static int signal_fd = -1;
static int stop_signal;

static void unblock_signals(void)
{
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
}

void defer_signals(void)
{
    static const int stoppers[] = {SIGINT, SIGTERM, SIGHUP};
    sigset_t deferred;
    sigemptyset(&deferred);
    for (size_t i = 0; i < COUNT(stoppers); i++) {
        struct sigaction action;
        if (sigaction(stoppers[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN)
            sigaddset(&deferred, stoppers[i]);
    }
    signal(SIGCHLD, SIG_DFL);
    sigaddset(&deferred, SIGCHLD);
    sigprocmask(SIG_BLOCK, &deferred, NULL);
    signal_fd = signalfd(-1, &deferred, SFD_NONBLOCK | SFD_CLOEXEC);
    if (signal_fd < 0)
        die("can't watch for signals: %s", strerror(errno));
    /* So that we can wait for the tools that a killed worker had started. */
    prctl(PR_SET_CHILD_SUBREAPER, 1);
}

int interruption(void)
{
    struct signalfd_siginfo arrived;
    while (read(signal_fd, &arrived, sizeof arrived) == sizeof arrived) {
        if (arrived.ssi_signo != SIGCHLD)
            stop_signal = (int)arrived.ssi_signo;
    }
    return stop_signal;
}

void obey_interruption(void)
{
    if (!interruption())
        return;
    unblock_signals();
    raise(stop_signal);
}

bool await_event(int fd, uint64_t timeout)
{
    struct pollfd watched[] = {{.fd = fd, .events = POLLIN}, {.fd = signal_fd, .events = POLLIN}};
    const struct timespec limit = as_timespec(timeout);
    ppoll(watched, COUNT(watched), &limit, NULL);
    interruption();
    return watched[0].revents != 0;
}

pid_t fork_child(void)
{
    const pid_t parent = getpid();
    fflush(NULL);
    const pid_t child = fork();
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        if (getppid() != parent)
            _exit(EXIT_FAILURE);
        unblock_signals();
    }
    return child;
}

static bool find_in(const char *folders, const char *name, char path[PATH_MAX])
{
    while (*folders) {
        const size_t length = strcspn(folders, ":");
        format_into(path, PATH_MAX, "%.*s/%s", (int)length, folders, name);
        if (length > 0 && access(path, X_OK) == 0)
            return true;
        folders += length + (folders[length] == ':');
    }
    return false;
}

bool find_program(const char *name, char path[PATH_MAX])
{
    const char *folders = getenv("PATH");
    return find_in(folders ? folders : "/usr/bin:/bin", name, path) ||
           find_in("/usr/sbin:/sbin", name, path);
}

static noreturn void become_command(char *path, const char *line, int input, int output, int log)
{
    char text[LINE_SIZE];
    SET_TEXT(text, "%s", line);
    char *words[MAX_WORDS + 1] = {path};
    char *rest = text;
    for (size_t count = 1; rest && count < MAX_WORDS; count++)
        words[count] = strsep(&rest, " ");

    dup2(input >= 0 ? input : open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
    dup2(output >= 0 ? output : log, STDOUT_FILENO);
    dup2(log, STDERR_FILENO);
    execv(path, words);
    perror(path);
    _exit(EXIT_FAILURE);
}

bool command_start(struct command *command, const char *name, const char *line, int input,
                   int output, struct reason *why)
{
    char path[PATH_MAX];
    *command = (struct command){name, -1, -1};
    if (!find_program(name, path))
        return explain(why, "%s is not installed", name);
    command->log = memfd_create("log", MFD_CLOEXEC);
    if (command->log >= 0)
        command->pid = fork_child();
    if (command->pid == 0)
        become_command(path, line, input, output, command->log);
    if (command->pid > 0)
        return true;
    explain(why, "can't start %s: %s", name, strerror(errno));
    if (command->log >= 0)
        close(command->log);
    return false;
}

bool command_has_ended(const struct command *command)
{
    siginfo_t end = {0};
    return waitid(P_PID, (id_t)command->pid, &end, WEXITED | WNOHANG | WNOWAIT) < 0 || end.si_pid;
}

static void read_end_of_log(int log, char *text, size_t size)
{
    const off_t start = lseek(log, 0, SEEK_END) - (off_t)(size - 1);
    const ssize_t length = pread(log, text, size - 1, GREATER(start, 0));
    text[GREATER(length, 0)] = '\0';
}

bool command_finish(struct command *command, char *log, size_t log_size, struct reason *why)
{
    int status = -1;
    waitpid(command->pid, &status, 0);
    if (log)
        read_end_of_log(command->log, log, log_size);
    if (status != 0) {
        char last_words[QUOTED_LOG_SIZE];
        read_end_of_log(command->log, last_words, sizeof last_words);
        make_printable(last_words);
        explain(why, "%s failed: %s", command->name,
                WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : last_words);
    }
    close(command->log);
    return status == 0;
}

bool run_command(struct reason *why, const char *name, const char *format, ...)
{
    char line[LINE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    struct command command;
    return command_start(&command, name, line, -1, -1, why) &&
           command_finish(&command, NULL, 0, why);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status, (void)kind, (void)place;
    return remove(path);
}

void remove_folder(const char *path)
{
    nftw(path, remove_entry, 1, FTW_DEPTH | FTW_PHYS);
}
