#include "backend_shm/halted.h"

#include "core/system.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

bool av_process_is_visible(pid_t process)
{
    char own[16] = "";
    return process > 0 && readlink("/proc/self", own, sizeof own - 1) > 0 &&
           strtol(own, NULL, 10) == getpid();
}

static bool thread_is_halted(DIR *threads, const char *id)
{
    char path[32];
    char line[128] = "";
    (void)snprintf(path, sizeof path, "%.16s/stat", id);
    const int fd = openat(dirfd(threads), path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return errno == ENOENT;
    const ssize_t got = read(fd, line, sizeof line - 1);
    close(fd);
    /* "id (name) state", where the name may hold anything. */
    const char *name_end = got > 0 ? strrchr(line, ')') : NULL;
    return name_end && name_end[1] == ' ' && name_end[2] != '\0' && !strchr("RD", name_end[2]);
}

bool av_process_is_halted(pid_t process)
{
    if (!av_process_is_visible(process))
        return false;
    char path[32];
    (void)snprintf(path, sizeof path, "/proc/%d/task", (int)process);
    const int cancel_state = av_forbid_cancel();
    DIR *threads = opendir(path);
    bool is_halted = threads != NULL;
    for (const struct dirent *entry; is_halted && (entry = readdir(threads));)
        is_halted = entry->d_name[0] == '.' || thread_is_halted(threads, entry->d_name);
    if (threads)
        closedir(threads);
    av_allow_cancel(cancel_state);
    return is_halted;
}
