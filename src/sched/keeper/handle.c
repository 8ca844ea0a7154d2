/* The calls that don't block. */
#include "sched/keeper/family.h"
#include "sched/keeper/launch.h"
#include "tool/arrays.h"

#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    /* A keeper that is killed closes its socket a moment before it lets go of the lock. */
    NAPS_FOR_LOCK = 100,
    /* CRIU's own files and the warden's pages, as measured. */
    BYTES_OF_ANY_IMAGE = 256 << 10,
    BYTES_FOR_A_PROCESS = 32 << 10,
};

struct keeper {
    int record;
    int watch; /* with no keeper, something that is always readable */
    bool is_gone, has_ended_strays;
};

int keeper_start(const char *folder, const struct keeper_job *job, struct keeper **keeper,
                 struct keeper_why *why)
{
    if (!job->argv || !job->argv[0])
        return keeper_fail(why, EINVAL, "the job has no command");
    const struct order order = {*job, .wants_namespaces = keeper_can_move(why) != -ENOTSUP};
    const int error = launch_keeper(folder, &order, why);
    return error && error != -EEXIST ? error : keeper_attach(folder, keeper, why);
}

static int watch(struct keeper *keeper, int folder)
{
    keeper->record = openat(folder, RECORD_FILE, O_RDONLY | O_CLOEXEC);
    if (keeper->record < 0)
        return -errno;
    keeper->watch = folder_connect(folder, WATCH_SOCKET, SOCK_SEQPACKET | SOCK_NONBLOCK);
    if (keeper->watch >= 0)
        return 0;
    if (keeper->watch != -ECONNREFUSED && keeper->watch != -ENOENT)
        return keeper->watch;
    if (!record_read(keeper->record).has_begun)
        return -ENOENT;
    keeper->is_gone = true;
    keeper->watch = eventfd(1, EFD_CLOEXEC);
    return keeper->watch < 0 ? -errno : 0;
}

int keeper_attach(const char *folder, struct keeper **keeper, struct keeper_why *why)
{
    struct keeper *attached = allocate(1, sizeof *attached);
    attached->record = attached->watch = -1;
    int opened = folder_open(folder);
    const int error = opened < 0 ? opened : watch(attached, opened);
    keeper_close(&opened);
    if (!error) {
        *keeper = attached;
        return 0;
    }
    keeper_detach(attached);
    if (error == -ENOENT)
        return keeper_fail(why, ENOENT, "no job was started in %s", folder);
    return keeper_fail(why, -error, "can't reach the keeper in %s: %s", folder, strerror(-error));
}

void keeper_detach(struct keeper *keeper)
{
    if (!keeper)
        return;
    keeper_close(&keeper->record);
    keeper_close(&keeper->watch);
    free(keeper);
}

int keeper_remove(const char *folder)
{
    struct record record;
    for (unsigned naps = 0;
         record_of_folder(folder, &record) == 0 && !keeper_is_over(record.state.phase); naps++) {
        if (naps == NAPS_FOR_LOCK)
            return -EBUSY;
        keeper_nap(1);
    }
    return keeper_remove_tree(AT_FDCWD, folder);
}

int keeper_descriptor(const struct keeper *keeper)
{
    return keeper->watch;
}

void keeper_read_state(struct keeper *keeper, struct keeper_state *state)
{
    while (!keeper->is_gone) {
        char ring;
        const ssize_t got = recv(keeper->watch, &ring, 1, MSG_DONTWAIT);
        if (got < 0 && errno == EAGAIN)
            break;
        keeper->is_gone = got <= 0;
    }
    const struct record record = record_read(keeper->record);
    *state = record.state;
    if (!keeper->is_gone || keeper_is_over(state->phase))
        return;
    state->phase = KEEPER_LOST;
    if (!keeper->has_ended_strays)
        family_end_strays(&record);
    keeper->has_ended_strays = true;
}

int keeper_processes(const char *folder, pid_t **pids, size_t *count)
{
    struct record record;
    const int error = record_of_folder(folder, &record);
    if (error)
        return error;
    const struct family family = family_of_job(&record);
    *pids = family.pids;
    *count = family.count;
    return 0;
}

static int send_wish(const struct keeper *keeper, struct wish wish)
{
    if (keeper->is_gone)
        return -ESRCH;
    if (send(keeper->watch, &wish, sizeof wish, MSG_DONTWAIT | MSG_NOSIGNAL) >= 0)
        return 0;
    return errno == EAGAIN ? -EAGAIN : -ESRCH;
}

int keeper_signal(struct keeper *keeper, int signal)
{
    if (signal <= 0 || signal >= NSIG)
        return -EINVAL;
    return send_wish(keeper, (struct wish){WISH_SIGNAL, (uint8_t)signal});
}

int keeper_suspend(struct keeper *keeper)
{
    return send_wish(keeper, (struct wish){.kind = WISH_SUSPEND});
}

int keeper_resume(struct keeper *keeper)
{
    return send_wish(keeper, (struct wish){.kind = WISH_RESUME});
}

/* Pages of files are not in an image. */
static uint64_t private_bytes(pid_t pid)
{
    static const char *const keys[] = {"\nRssAnon:", "\nRssShmem:", "\nVmSwap:"};
    char *status = process_file(pid, "status", NULL);
    uint64_t kibibytes = 0;
    for (size_t i = 0; status && i < COUNT(keys); i++) {
        const char *line = strstr(status, keys[i]);
        kibibytes += line ? strtoull(line + strlen(keys[i]), NULL, 10) : 0;
    }
    free(status);
    return kibibytes << 10;
}

static uint64_t file_bytes(const char *folder, const char *name)
{
    char path[PATH_MAX];
    struct stat status;
    (void)snprintf(path, sizeof path, "%s/%s", folder, name);
    return stat(path, &status) == 0 ? (uint64_t)status.st_size : 0;
}

int keeper_image_size(const char *folder, uint64_t *bytes)
{
    pid_t *pids;
    size_t count;
    const int error = keeper_processes(folder, &pids, &count);
    if (error)
        return error;
    *bytes =
        BYTES_OF_ANY_IMAGE + file_bytes(folder, KEEPER_STDOUT) + file_bytes(folder, KEEPER_STDERR);
    for (size_t i = 0; i < count; i++)
        *bytes += BYTES_FOR_A_PROCESS + private_bytes(pids[i]);
    free(pids);
    return 0;
}
