#include "sched/keeper/family.h"

#include "tool/arrays.h"

#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    MOST_ROUNDS_OF_STOPPING = 100
};

char *process_file(pid_t pid, const char *name, size_t *length)
{
    char path[PATH_MAX];
    (void)snprintf(path, sizeof path, "/proc/%d/%s", pid, name);
    return keeper_read_file(AT_FDCWD, path, length);
}

static DIR *list_threads(pid_t pid)
{
    char path[64];
    (void)snprintf(path, sizeof path, "/proc/%d/task", pid);
    return keeper_list(AT_FDCWD, path);
}

static char *thread_file(DIR *threads, const char *thread, const char *name)
{
    char path[PATH_MAX];
    (void)snprintf(path, sizeof path, "%s/%s", thread, name);
    return keeper_read_file(dirfd(threads), path, NULL);
}

static void add(struct family *family, pid_t pid)
{
    family->pids = grow(family->pids, family->count, sizeof *family->pids);
    family->pids[family->count++] = pid;
}

static struct family everybody(void)
{
    struct family all = {0};
    DIR *listing = keeper_list(AT_FDCWD, "/proc");
    for (const char *name; (name = keeper_next_name(listing));)
        if (name[0] >= '1' && name[0] <= '9')
            add(&all, (pid_t)strtol(name, NULL, 10));
    if (listing)
        (void)closedir(listing);
    return all;
}

/* Zeroes for a process that has gone. */
struct standing {
    char state;
    pid_t parent;
};

static struct standing standing_of(pid_t pid)
{
    struct standing standing = {0};
    char *status = process_file(pid, "stat", NULL);
    const char *after_name = status ? strrchr(status, ')') : NULL;
    if (after_name)
        standing = (struct standing){after_name[strlen(") ")],
                                     (pid_t)strtol(after_name + strlen(") S "), NULL, 10)};
    free(status);
    return standing;
}

static void add_listed_children(struct family *family, pid_t parent)
{
    DIR *threads = list_threads(parent);
    for (const char *thread; (thread = keeper_next_name(threads));) {
        char *children = thread_file(threads, thread, "children");
        char *rest = children;
        for (long child; rest && (child = strtol(rest, &rest, 10)) > 0;)
            add(family, (pid_t)child);
        free(children);
    }
    if (threads)
        (void)closedir(threads);
}

/* For kernels that don't list children. */
static struct family search_below(pid_t ancestor)
{
    struct family family = {0};
    struct family all = everybody();
    pid_t *parents = allocate(all.count + 1, sizeof *parents);
    for (size_t i = 0; i < all.count; i++)
        parents[i] = standing_of(all.pids[i]).parent;
    for (size_t next = 0; next <= family.count && next <= all.count; next++) {
        const pid_t parent = next == 0 ? ancestor : family.pids[next - 1];
        for (size_t i = 0; i < all.count; i++)
            if (parents[i] == parent)
                add(&family, all.pids[i]);
    }
    free(parents);
    free(all.pids);
    return family;
}

struct family family_below(pid_t ancestor)
{
    struct family family = {0};
    if (ancestor <= 0)
        return family;
    if (access("/proc/thread-self/children", F_OK) != 0)
        return search_below(ancestor);
    add_listed_children(&family, ancestor);
    for (size_t i = 0; i < family.count; i++)
        add_listed_children(&family, family.pids[i]);
    return family;
}

/* Until it has its name, it is alone. */
static size_t place_of_warden(const struct family *below_init)
{
    for (size_t i = 0; i < below_init->count; i++)
        if (process_has_thread(below_init->pids[i], WARDEN_NAME))
            return i;
    return 0;
}

pid_t family_warden(const struct record *record)
{
    if (!record->state.is_movable)
        return record->root;
    const struct family family = family_below(record->root);
    const pid_t warden = family.count > 0 ? family.pids[place_of_warden(&family)] : 0;
    free(family.pids);
    return warden;
}

struct family family_of_job(const struct record *record)
{
    struct family family = family_below(keeper_is_over(record->state.phase) ? 0 : record->root);
    if (record->state.is_movable && family.count > 0) {
        const size_t place = place_of_warden(&family);
        memmove(&family.pids[place], &family.pids[place + 1],
                (--family.count - place) * sizeof *family.pids);
    }
    return family;
}

bool family_is_split(const struct record *record)
{
    const struct family family = family_below(record->root);
    const bool is_split = family.count > 1 && standing_of(family.pids[1]).parent == record->root;
    free(family.pids);
    return is_split;
}

bool family_has(const struct family *family, pid_t pid)
{
    for (size_t i = 0; i < family->count; i++)
        if (family->pids[i] == pid)
            return true;
    return false;
}

static void signal_each(const struct family *family, int signal)
{
    for (size_t i = 0; i < family->count; i++)
        (void)kill(family->pids[i], signal);
}

void family_signal(const struct record *record, int signal)
{
    const struct family family = family_of_job(record);
    signal_each(&family, signal);
    free(family.pids);
}

/* A process with a signal pending can't finish a fork, so two rounds that agree have found all. */
void family_stop(const struct record *record)
{
    struct family before = {0};
    bool has_news = true;
    for (unsigned round = 0; has_news && round < MOST_ROUNDS_OF_STOPPING; round++) {
        const struct family now = family_of_job(record);
        has_news = false;
        for (size_t i = 0; i < now.count; i++) {
            if (family_has(&before, now.pids[i]))
                continue;
            has_news = true;
            /* A second one would stay pending, and CRIU then fails. */
            if (standing_of(now.pids[i]).state != 'T')
                (void)kill(now.pids[i], SIGSTOP);
        }
        free(before.pids);
        before = now;
    }
    free(before.pids);
}

void family_end_own(void)
{
    for (pid_t reaped; (reaped = waitpid(-1, NULL, WNOHANG)) >= 0;) {
        if (reaped > 0)
            continue;
        const struct family family = family_below(getpid());
        signal_each(&family, SIGKILL);
        free(family.pids);
        keeper_nap(1);
    }
}

/* A movable job's end with its namespace, and its clones have the same name. */
void family_end_strays(const struct record *record)
{
    char mark[sizeof AV_CONTROL_VARIABLE + sizeof record->control_name];
    if (record->state.is_movable || record->control_name[0] == '\0')
        return;
    (void)snprintf(mark, sizeof mark, AV_CONTROL_VARIABLE "=%s", record->control_name);
    const struct family all = everybody();
    for (size_t i = 0; i < all.count; i++) {
        size_t length = 0;
        char *environment = process_file(all.pids[i], "environ", &length);
        for (size_t at = 0; environment && at < length; at += strlen(environment + at) + 1)
            if (strcmp(environment + at, mark) == 0)
                (void)kill(all.pids[i], SIGKILL);
        free(environment);
    }
    free(all.pids);
}

bool process_has_thread(pid_t pid, const char *name)
{
    bool has_it = false;
    DIR *threads = list_threads(pid);
    for (const char *thread; !has_it && (thread = keeper_next_name(threads));) {
        char *found = thread_file(threads, thread, "comm");
        has_it = found && strcspn(found, "\n") == strlen(name) &&
                 strncmp(found, name, strlen(name)) == 0;
        free(found);
    }
    if (threads)
        (void)closedir(threads);
    return has_it;
}
