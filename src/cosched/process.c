#include "cosched/process.h"

#include "cosched/files.h"
#include "cosched/threads.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static int open_pidfd(pid_t pid)
{
#ifdef SYS_pidfd_open
    return (int)syscall(SYS_pidfd_open, pid, 0);
#else
    (void)pid;
    return -1;
#endif
}

int process_open(struct process *process, pid_t pid, int folder, struct av_reason *why)
{
    *process = (struct process){.pid = pid, .folder = folder, .end_fd = open_pidfd(pid)};
    /* If it still exists after that, the pidfd is its own. */
    char stat[32];
    if (files_read(folder, "stat", stat, sizeof stat) != 0)
        return av_fail(why, ESRCH, "process %d can't be seen in /proc", pid);
    if (strtol(stat, NULL, 10) != pid)
        return av_fail(why, ESRCH, "/proc belongs to another pid namespace; mount it anew");
    return 0;
}

/* Moving a process gathers its threads, which might take one out from under a limit. */
static bool is_elsewhere(const struct process *process, pid_t id, const struct place *place)
{
    char name[32];
    snprintf(name, sizeof name, "task/%d/cgroup", id);
    FILE *cgroups = files_open(process->folder, name);
    if (!cgroups)
        return false;
    struct place own;
    struct av_reason unused;
    const bool differs =
        place_read(cgroups, &own, &unused) == 0 && strcmp(own.path, place->path) != 0;
    fclose(cgroups);
    /* v1 shows a thread that is ending in the root. */
    struct thread thread;
    return differs && thread_read(id, &thread) == 0 && !thread.has_ended;
}

int process_vet(const struct process *process, const struct place *place, uint64_t *weight,
                struct av_reason *why)
{
    DIR *entries = files_list(process->folder, "task");
    if (!entries)
        return av_fail(why, errno, "can't list the process's threads: %s", strerror(errno));
    int result = 0;
    *weight = 0;
    for (const struct dirent *entry; !result && (entry = readdir(entries));) {
        const pid_t id = (pid_t)strtol(entry->d_name, NULL, 10);
        struct thread thread;
        if (id <= 0 || thread_read(id, &thread) != 0 || thread.has_ended)
            continue;
        if (thread.is_real_time)
            result = av_fail(why, ENOTSUP,
                             "thread %d has a real-time policy, to which weights don't apply", id);
        else if (is_elsewhere(process, id, place))
            result =
                av_fail(why, ENOTSUP,
                        "the process's threads are in different cpu cgroups; keep them in one");
        else if (*weight == 0)
            *weight = thread.weight;
    }
    closedir(entries);
    if (!result && *weight == 0)
        return av_fail(why, ESRCH, "the process's threads can't be seen in /proc");
    return result;
}

static bool has_thread(const struct process *process, pid_t id)
{
    char name[32];
    snprintf(name, sizeof name, "task/%d", id);
    return faccessat(process->folder, name, F_OK, 0) == 0;
}

struct census process_take_census(const struct process *process, FILE *threads)
{
    struct census census = {.has_process = false};
    uint64_t weight_of_one = 0;
    for (pid_t id; (id = files_next_id(threads));) {
        struct thread thread;
        if (thread_read(id, &thread) != 0 || thread.has_ended)
            continue;
        census.threads++;
        if (thread.is_busy && !thread.is_real_time)
            census.weight += thread.weight;
        if ((id == process->pid || !census.has_process) && has_thread(process, id)) {
            census.has_process = true;
            weight_of_one = thread.weight;
        }
    }
    if (census.weight == 0)
        census.weight = weight_of_one;
    return census;
}
