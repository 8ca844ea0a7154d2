/* anyverbs-cosched: keeps one process's CPU weight in step with its traffic. The library starts
 * it, with all signals blocked; see monitor/guardian.h. */
#include "core/system.h"
#include "core/text.h"
#include "cosched/files.h"
#include "cosched/group.h"
#include "cosched/process.h"
#include "cosched/traffic.h"
#include "cosched/weight.h"
#include "monitor/guardian.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/wait.h>

enum {
    TICK_MILLISECONDS = 100,
    THREADS_PER_TICK = 16, /* a census of more is taken less often */
    MOST_MISSES = 2,       /* a list of threads that is changing may lack some */
    EXIT_USAGE = 2,
};

struct helper {
    struct process process;
    struct place place;
    struct group group;
    struct traffic traffic;
    struct weight_base base;
    int signals;
    int lifeline; /* its closing wakes the deputy */
    pid_t deputy;
};

/* Whoever reads the job's output waits until nobody has it open. */
static void drop_inherited_descriptors(void)
{
    DIR *entries = opendir("/proc/self/fd");
    for (const struct dirent *entry; entries && (entry = readdir(entries));) {
        const int fd = (int)strtol(entry->d_name, NULL, 10);
        if (fd >= STDERR_FILENO && fd != dirfd(entries))
            close(fd);
    }
    if (entries)
        closedir(entries);
    if (open("/dev/null", O_WRONLY) < 0) /* becomes stderr */
        (void)dup2(STDIN_FILENO, STDERR_FILENO);
}

static int catch_signals(void)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGTERM);
    sigaddset(&set, SIGINT);
    sigaddset(&set, SIGHUP);
    return signalfd(-1, &set, 0);
}

/* It has another name from its birth, so that killing helpers by name spares it. */
static pid_t fork_deputy(void)
{
    char own_name[16] = "";
    (void)prctl(PR_GET_NAME, own_name);
    (void)prctl(PR_SET_NAME, "anyverbs-undo");
    const pid_t deputy = fork();
    if (deputy != 0)
        (void)prctl(PR_SET_NAME, own_name);
    return deputy;
}

/* The deputy sleeps until the helper is gone, and puts back what a killed one could not. */
static int start_deputy(struct helper *helper, struct av_reason *why)
{
    int lifeline[2];
    if (pipe(lifeline) != 0 || (helper->deputy = fork_deputy()) < 0)
        return av_fail(why, errno, "can't start the helper's deputy: %s", strerror(errno));
    if (helper->deputy > 0) {
        close(lifeline[0]);
        helper->lifeline = lifeline[1];
        return 0;
    }
    close(lifeline[1]);
    (void)dup2(STDERR_FILENO, STDOUT_FILENO);
    (void)setpgid(0, 0);
    char nothing;
    while (read(lifeline[0], &nothing, sizeof nothing) < 0 && errno == EINTR)
        continue;
    (void)group_set_weight(&helper->group, weight_base_value(&helper->base));
    group_remove(&helper->group);
    _exit(EXIT_SUCCESS);
}

static int read_own_place(struct place *place, struct av_reason *why)
{
    FILE *cgroups = fopen("/proc/self/cgroup", "r");
    if (!cgroups)
        return av_fail(why, errno, "can't read /proc/self/cgroup: %s; use a kernel with cgroups",
                       strerror(errno));
    const int result = place_read(cgroups, place, why);
    fclose(cgroups);
    return result;
}

/* Changes nothing yet. */
static int prepare(struct helper *helper, pid_t pid, struct av_reason *why)
{
    helper->signals = catch_signals();
    if (helper->signals < 0 || chdir("/") != 0)
        return av_fail(why, errno, "the helper can't set itself up: %s", strerror(errno));
    umask(S_IWGRP | S_IWOTH);
    uint64_t weight = 0;
    int result = process_open(&helper->process, pid, STDIN_FILENO, why);
    if (!result)
        result = read_own_place(&helper->place, why);
    if (!result)
        result = process_vet(&helper->process, &helper->place, &weight, why);
    helper->base = weight_base_of(weight);
    if (!result && !traffic_attach(&helper->traffic, pid))
        return av_fail(why, ENOENT, "the helper can't read the process's counters");
    return result;
}

static int take_charge(struct helper *helper, struct av_reason *why)
{
    int result = start_deputy(helper, why);
    if (result)
        return result;
    result = group_set_weight(&helper->group, weight_base_value(&helper->base));
    if (result)
        return av_fail(why, -result, "can't set a weight under %s: %s", helper->group.parent_path,
                       strerror(-result));
    return group_admit(&helper->group, helper->process.pid, why);
}

static bool tell_library(const struct av_guardian_answer *answer)
{
    const bool is_heard = write(STDOUT_FILENO, answer, sizeof *answer) == sizeof *answer;
    (void)dup2(STDERR_FILENO, STDOUT_FILENO);
    return is_heard;
}

static struct census take_census(const struct helper *helper)
{
    FILE *threads = group_list_threads(&helper->group);
    if (!threads)
        return (struct census){.has_process = false};
    const struct census census = process_take_census(&helper->process, threads);
    fclose(threads);
    return census;
}

/* Returns on a signal, or when the process has ended or has left the cgroup. Where there is no
 * pidfd, the census finds that out. */
static void follow_traffic(struct helper *helper)
{
    struct pollfd ends[] = {
        {.fd = helper->signals, .events = POLLIN},
        {.fd = helper->process.end_fd, .events = POLLIN},
    };
    double prediction = 0;
    unsigned ticks_to_census = 0;
    unsigned misses = 0;
    while (misses < MOST_MISSES && poll(ends, 2, TICK_MILLISECONDS) <= 0) {
        if (ticks_to_census-- == 0) {
            const struct census census = take_census(helper);
            misses = census.has_process ? 0 : misses + 1;
            ticks_to_census = census.threads / THREADS_PER_TICK;
            if (census.has_process)
                weight_base_add(&helper->base, census.weight);
        }
        prediction = weight_predict(prediction, traffic_rate(&helper->traffic));
        const uint64_t weight = weight_boosted(weight_base_value(&helper->base), prediction);
        if (group_set_weight(&helper->group, weight) != 0)
            return;
    }
}

static void put_back(struct helper *helper)
{
    /* In case something keeps the cgroup from going. */
    (void)group_set_weight(&helper->group, weight_base_value(&helper->base));
    group_remove(&helper->group);
    av_close(&helper->lifeline);
    if (helper->deputy > 0)
        (void)waitpid(helper->deputy, NULL, 0);
}

static pid_t read_argument(int argc, char **argv)
{
    uint64_t pid = 0;
    const char *rest = argc == 2 ? av_read_number(argv[1], &pid) : NULL;
    const bool is_from_library = faccessat(STDIN_FILENO, "task", F_OK, 0) == 0;
    return rest && *rest == '\0' && pid <= INT_MAX && is_from_library ? (pid_t)pid : 0;
}

int main(int argc, char **argv)
{
    const pid_t pid = read_argument(argc, argv);
    if (pid == 0) {
        fputs("anyverbs-cosched: only the library starts this; use anyverbs run --cosched\n",
              stderr);
        return EXIT_USAGE;
    }
    drop_inherited_descriptors();

    static struct helper helper = {.lifeline = -1};
    struct av_guardian_answer answer = {.error = 0};
    answer.error = -prepare(&helper, pid, &answer.why);
    if (!answer.error)
        answer.error = -group_make(&helper.group, &helper.place, pid, &answer.why);
    if (answer.error) {
        (void)tell_library(&answer);
        return EXIT_FAILURE;
    }
    answer.error = -take_charge(&helper, &answer.why);
    if (!answer.error && tell_library(&answer))
        follow_traffic(&helper);
    put_back(&helper);
    if (answer.error)
        (void)tell_library(&answer);
    return answer.error ? EXIT_FAILURE : EXIT_SUCCESS;
}
