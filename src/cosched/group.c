/* Helpers that share a parent take turns, by a lock on its folder. */
#include "cosched/group.h"

#include "core/system.h"
#include "cosched/files.h"
#include "cosched/weight.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>

/* Ends the names while it is a helper's doing that v2's cpu controller is on in the parent. A name
 * outlives a killed helper, and appears in one step with its cgroup. */
#define MARK "+cpu"

#define PATIENCE (5 * AV_SECOND)
#define PAUSE (5 * AV_MILLISECOND)

struct siblings {
    unsigned count;
    bool are_marked;
};

static const char *thread_list(const struct group *group)
{
    return group->place->is_v2 ? "cgroup.threads" : "tasks";
}

static bool pause_before(av_time end)
{
    const struct timespec pause = av_timespec(PAUSE);
    nanosleep(&pause, NULL);
    return av_clock() < end;
}

/* Returns what to close, or a negative errno. Any user can take this lock, so the wait is bounded.
 */
static int lock_parent(const struct group *group)
{
    int lock = files_open_folder(group->parent, ".");
    const av_time end = av_clock() + PATIENCE;
    while (lock >= 0 && flock(lock, LOCK_EX | LOCK_NB) != 0) {
        if (!pause_before(end)) {
            close(lock);
            return -EWOULDBLOCK;
        }
    }
    return lock;
}

static const char *next_of_ours(DIR *entries)
{
    for (const struct dirent *entry; entries && (entry = readdir(entries));)
        if (strncmp(entry->d_name, PLACE_PREFIX, strlen(PLACE_PREFIX)) == 0)
            return entry->d_name;
    return NULL;
}

static struct siblings count_siblings(const struct group *group)
{
    struct siblings siblings = {.count = 0};
    DIR *entries = files_list(group->parent, ".");
    for (const char *name; (name = next_of_ours(entries)); siblings.count++)
        siblings.are_marked |= strstr(name, MARK) != NULL;
    if (entries)
        closedir(entries);
    return siblings;
}

static bool lists_cpu(const struct group *group, const char *file)
{
    char controllers[256];
    return files_read(group->parent, file, controllers, sizeof controllers) == 0 &&
           files_has_word(controllers, "cpu");
}

/* Needs the lock. Fails while threads in it are being born or are dying. */
static bool try_to_remove(const struct group *group, const char *name, int folder)
{
    FILE *threads = files_open(folder, thread_list(group));
    if (!threads)
        return errno == ENOENT;
    for (pid_t id; (id = files_next_id(threads));)
        (void)files_write_number(group->parent, thread_list(group), (unsigned long)id);
    fclose(threads);
    if (strstr(name, MARK) && count_siblings(group).count == 1)
        (void)files_write(group->parent, "cgroup.subtree_control", "-cpu");
    return unlinkat(group->parent, name, AT_REMOVEDIR) == 0 || errno != EBUSY;
}

static void sweep(const struct group *group)
{
    DIR *entries = files_list(group->parent, ".");
    for (const char *name; (name = next_of_ours(entries));) {
        int folder = files_open_folder(group->parent, name);
        if (folder >= 0 && flock(folder, LOCK_EX | LOCK_NB) == 0)
            (void)try_to_remove(group, name, folder);
        av_close(&folder);
    }
    if (entries)
        closedir(entries);
}

static int explain(const struct group *group, int error, const char *action, struct av_reason *why)
{
    const char *remedy = "";
    if (error == EROFS)
        remedy = "; mount it writable";
    else if (error == EACCES || error == EPERM)
        remedy = group->place->is_v2
                     ? "; start the job with systemd-run --user --scope -p Delegate=cpu"
                     : "; start the job as root, or in a cpu cgroup that you own";
    else if (error == EWOULDBLOCK)
        remedy = "; end the process that holds its flock";
    else if (error == EOPNOTSUPP || error == EBUSY)
        remedy = "; start the job in a cgroup that has no others under it";
    return av_fail(why, error, "can't %s %s: %s%s", action, group->parent_path, strerror(error),
                   remedy);
}

static int open_parent(struct group *group, struct av_reason *why)
{
    FILE *mounts = fopen("/proc/self/mountinfo", "r");
    if (!mounts)
        return av_fail(why, errno, "can't read /proc/self/mountinfo: %s", strerror(errno));
    const int result = place_find_folder(mounts, group->place, group->parent_path, why);
    fclose(mounts);
    if (result)
        return result;
    group->parent = files_open_folder(AT_FDCWD, group->parent_path);
    if (group->parent < 0)
        return explain(group, -group->parent, "open the cgroup", why);
    if (group->place->is_v2 && !lists_cpu(group, "cgroup.controllers"))
        return av_fail(why, ENOTSUP,
                       "the cgroup %s lacks the cpu controller; start the job with "
                       "systemd-run --user --scope -p Delegate=cpu",
                       group->parent_path);
    /* Nothing goes in that could not come back. */
    if (faccessat(group->parent, thread_list(group), W_OK, 0) != 0)
        return explain(group, errno, "change the cgroup", why);
    return 0;
}

/* The helper was born in its process's cgroup, so it finds itself there unless another mount hides
 * that. It steps out of an inherited one, whose weight is for the job alone. */
static int settle_in_parent(const struct group *group, struct av_reason *why)
{
    const pid_t own = getpid();
    if (group->place->is_inherited)
        (void)files_write_number(group->parent, "cgroup.procs", (unsigned long)own);
    FILE *threads = files_open(group->parent, thread_list(group));
    if (!threads)
        return explain(group, errno, "read the cgroup", why);
    pid_t id = files_next_id(threads);
    while (id != 0 && id != own)
        id = files_next_id(threads);
    fclose(threads);
    if (id == own)
        return 0;
    return av_fail(why, ENOENT, "%s is not the process's cgroup; remove the mount that hides that",
                   group->parent_path);
}

/* On v2 a cgroup that holds processes can share its CPU time only with threaded children. */
static int make_threaded(const struct group *group, bool enables_cpu, struct av_reason *why)
{
    int result = files_write(group->folder, "cgroup.type", "threaded");
    if (result)
        return explain(group, -result, "make a threaded cgroup in", why);
    result = enables_cpu ? files_write(group->parent, "cgroup.subtree_control", "+cpu") : 0;
    return result ? explain(group, -result, "enable the cpu controller in", why) : 0;
}

static int make_folder(struct group *group, pid_t pid, struct av_reason *why)
{
    const bool enables_cpu = group->place->is_v2 && !lists_cpu(group, "cgroup.subtree_control");
    /* A pid alone would recur after exec, and in other pid namespaces. */
    snprintf(group->name, sizeof group->name, PLACE_PREFIX "%d-%08" PRIx32 "%s", pid,
             (uint32_t)av_random(), enables_cpu || count_siblings(group).are_marked ? MARK : "");
    if (mkdirat(group->parent, group->name, 0755) != 0)
        return explain(group, errno, "make a cgroup in", why);
    group->folder = files_open_folder(group->parent, group->name);
    if (group->folder < 0 || flock(group->folder, LOCK_EX | LOCK_NB) != 0) {
        const int error = errno;
        (void)unlinkat(group->parent, group->name, AT_REMOVEDIR);
        return explain(group, error, "lock a new cgroup in", why);
    }
    const int result = group->place->is_v2 ? make_threaded(group, enables_cpu, why) : 0;
    if (result)
        (void)try_to_remove(group, group->name, group->folder);
    return result;
}

int group_make(struct group *group, const struct place *place, pid_t pid, struct av_reason *why)
{
    *group = (struct group){.place = place, .parent = -1, .folder = -1};
    int result = open_parent(group, why);
    if (!result)
        result = settle_in_parent(group, why);
    if (result)
        return result;
    const int lock = lock_parent(group);
    if (lock < 0)
        return explain(group, -lock, "lock the cgroup", why);
    sweep(group);
    result = make_folder(group, pid, why);
    close(lock);
    return result;
}

int group_admit(const struct group *group, pid_t pid, struct av_reason *why)
{
    /* A move is slow, so it takes the lock only if another helper might move the process too. */
    int lock = group->place->is_inherited ? lock_parent(group) : -1;
    const int result = files_write_number(group->folder, "cgroup.procs", (unsigned long)pid);
    av_close(&lock);
    return result ? explain(group, -result, "move the process to a cgroup in", why) : 0;
}

int group_set_weight(struct group *group, uint64_t weight)
{
    const bool is_v2 = group->place->is_v2;
    const uint64_t setting = is_v2 ? weight_as_percent(weight) : weight_as_shares(weight);
    if (setting == group->setting)
        return 0;
    const int result = files_write_number(group->folder, is_v2 ? "cpu.weight" : "cpu.shares",
                                          (unsigned long)setting);
    if (!result)
        group->setting = setting;
    return result;
}

FILE *group_list_threads(const struct group *group)
{
    return files_open(group->folder, thread_list(group));
}

void group_remove(const struct group *group)
{
    const av_time end = av_clock() + PATIENCE;
    bool is_done = faccessat(group->parent, group->name, F_OK, 0) != 0;
    while (!is_done) {
        int lock = lock_parent(group); /* it goes on without, rather than leave the boost */
        is_done = try_to_remove(group, group->name, group->folder);
        av_close(&lock);
        is_done = is_done || !pause_before(end);
    }
}
