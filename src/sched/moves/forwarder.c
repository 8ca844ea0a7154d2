#include "sched/moves/forwarder.h"

#include "core/system.h"
#include "sched/keeper/keeper.h"
#include "sched/mesh/fields.h"
#include "sched/moves/moves.h"
#include "tool/arrays.h"
#include "tool/ending.h"
#include "tool/words.h"

#include <anyverbs/anyverbs.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>

#define ROLE "--forwarder"
#define INTERFACE "ANYVERBS_INTERFACE"

static const char *const variables[] = {INTERFACE,
                                        "ANYVERBS_BACKEND",
                                        "ANYVERBS_KEY_FILE",
                                        "ANYVERBS_PORT_BASE",
                                        "ANYVERBS_IP_VERSION",
                                        "ANYVERBS_HOSTS_FILE"};

static void copy_settings(pid_t process, size_t first, struct field_writer *settings)
{
    FILE *const file = fopen(say("/proc/%d/environ", process).text, "re");
    if (!file)
        return;
    char *entry = NULL;
    for (size_t room = 0; getdelim(&entry, &room, '\0', file) > 0;) {
        for (size_t i = first; i < COUNT(variables); i++) {
            const size_t length = strlen(variables[i]);
            if (strncmp(entry, variables[i], length) != 0 || entry[length] != '=')
                continue;
            put_raw(settings, entry, strcspn(entry, "\n"));
            put_u8(settings, '\n');
        }
    }
    free(entry);
    fclose(file);
}

/* Later lines win, as a script's children know better than the script. */
char *forwarder_settings(const char *folder, bool has_moved_before)
{
    struct field_writer settings = {0};
    pid_t *pids = NULL;
    size_t count = 0;
    if (keeper_processes(folder, &pids, &count) == 0)
        for (size_t i = 0; i < count; i++)
            copy_settings(pids[i], has_moved_before, &settings);
    free(pids);
    put_u8(&settings, 0);
    return (char *)settings.bytes;
}

static int spawn(pid_t *pid, int orders, int lifeline)
{
    static char name[] = "anyverbs-sched";
    static char role[] = ROLE;
    char *const words[] = {name, role, NULL};
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t none;
    sigemptyset(&none);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    posix_spawn_file_actions_init(&actions);
    int error = posix_spawn_file_actions_adddup2(&actions, orders, STDIN_FILENO);
    if (!error)
        error = posix_spawn_file_actions_adddup2(&actions, lifeline, STDOUT_FILENO);
    if (!error)
        error = posix_spawn(pid, "/proc/self/exe", &actions, &attributes, words, environ);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    return -error;
}

int forwarder_start(struct forwarder *forwarder, const char *settings, const char *whereabouts)
{
    if (forwarder->pid && waitpid(forwarder->pid, NULL, WNOHANG) == 0)
        return 0;
    if (forwarder->pid)
        close(forwarder->lifeline);
    forwarder->pid = 0;
    int ends[2] = {-1, -1};
    int orders = memfd_create("forwarder", MFD_CLOEXEC);
    const int error = orders < 0 || dprintf(orders, "%s\n%s", settings, whereabouts) < 0 ||
                              lseek(orders, 0, SEEK_SET) < 0 || pipe2(ends, O_CLOEXEC) < 0
                          ? -errno
                          : spawn(&forwarder->pid, orders, ends[1]);
    av_close(&orders);
    av_close(&ends[1]);
    if (error)
        av_close(&ends[0]);
    forwarder->lifeline = ends[0];
    return error;
}

void forwarder_stop(struct forwarder *forwarder)
{
    if (!forwarder->pid)
        return;
    kill(forwarder->pid, SIGKILL);
    waitpid(forwarder->pid, NULL, 0);
    close(forwarder->lifeline);
    forwarder->pid = 0;
}

bool forwarder_is_called(int argc, char **argv)
{
    return argc == 2 && strcmp(argv[1], ROLE) == 0;
}

/* Its input has the settings, an empty line, and the whereabouts. Its output is the lifeline. */
int forwarder_main(void)
{
    const struct anyverbs_option *option = NULL;
    for (size_t i = 0; (option = anyverbs_option_at(i)); i++)
        if (strcmp(option->variable, INTERFACE) != 0)
            unsetenv(option->variable);
    setenv("ANYVERBS_MONITOR", "off", 1);
    char *text = NULL;
    size_t room = 0;
    for (char *value; getline(&text, &room, stdin) > 0 && (value = strchr(text, '='));) {
        *value++ = '\0';
        value[strcspn(value, "\n")] = '\0';
        setenv(text, value, 1);
    }
    if (getdelim(&text, &room, '\0', stdin) < 0)
        die(EXIT_OWN_ERROR, "a forwarder is started only by `anyverbs agent`");
    char why[ANYVERBS_REASON_SIZE];
    int error = anyverbs_forward(text, why, sizeof why);
    if (error)
        remark("new peers may not find a job that has left this node: %s", why);
    while (poll(&(struct pollfd){.fd = STDOUT_FILENO}, 1, error ? 1000 : -1) <= 0)
        error = anyverbs_forward(text, NULL, 0);
    free(text);
    return EXIT_SUCCESS;
}
