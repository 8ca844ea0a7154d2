#include "monitor/run_queue.h"

#include "core/system.h"
#include "util/thread.h"

#include <dirent.h>
#include <fcntl.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct short_text {
    char text[80]; /* empty if the file can't be read */
};

static struct short_text read_short(int folder, const char *path)
{
    struct short_text file = {""};
    const long fd = syscall(SYS_openat, folder, path, O_RDONLY | O_CLOEXEC);
    if (fd >= 0) {
        (void)syscall(SYS_read, fd, file.text, sizeof file.text - 1);
        (void)syscall(SYS_close, fd);
    }
    return file;
}

/* The file has the time on a core, the time waited for one, and the number of turns. */
static bool read_waited(int folder, const char *path, av_time *waited)
{
    const struct short_text file = read_short(folder, path);
    const char *second = strchr(file.text, ' ');
    if (!second || strcmp(file.text, "0 0 0\n") == 0)
        return false;
    *waited = strtoull(second, NULL, 10);
    return true;
}

bool av_run_queue_of_thread(av_time *waited)
{
    const int saved_errno = errno;
    const bool is_known = read_waited(AT_FDCWD, "/proc/thread-self/schedstat", waited);
    errno = saved_errno;
    return is_known;
}

static bool consider_thread(int tasks, const char *id, av_time *longest)
{
    char path[32];
    av_time waited;
    (void)snprintf(path, sizeof path, "%.12s/schedstat", id);
    if (id[0] == '.' || !read_waited(tasks, path, &waited))
        return false;
    (void)snprintf(path, sizeof path, "%.12s/comm", id);
    if (waited > *longest && !av_is_own_thread_name(read_short(tasks, path).text))
        *longest = waited;
    return true;
}

bool av_run_queue_of_process(pid_t pid, av_time *waited)
{
    const int saved_errno = errno;
    char path[32] = "/proc/self/task";
    if (pid != getpid())
        (void)snprintf(path, sizeof path, "/proc/%d/task", (int)pid);
    int tasks = (int)syscall(SYS_openat, AT_FDCWD, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    _Alignas(struct dirent64) char entries[1024] = "";
    bool is_known = false;
    long length;
    *waited = 0;
    while (tasks >= 0 && (length = syscall(SYS_getdents64, tasks, entries, sizeof entries)) > 0) {
        unsigned short size;
        for (long at = 0; at < length; at += size) {
            is_known |=
                consider_thread(tasks, entries + at + offsetof(struct dirent64, d_name), waited);
            memcpy(&size, entries + at + offsetof(struct dirent64, d_reclen), sizeof size);
        }
    }
    av_close(&tasks);
    errno = saved_errno;
    return is_known;
}
