#include "monitor/run_queue.h"

#include "core/system.h"
#include "util/thread.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The file has the time on a core, the time waited for one, and the number of turns. */
static bool read_waited(int folder, const char *path, av_time *waited)
{
    char text[80];
    av_read_short_file(folder, path, text, sizeof text);
    const char *second = strchr(text, ' ');
    if (!second || strcmp(text, "0 0 0\n") == 0)
        return false;
    *waited = strtoull(second, NULL, 10);
    return true;
}

bool av_run_queue_of_thread(av_time *waited)
{
    return read_waited(AT_FDCWD, "/proc/thread-self/schedstat", waited);
}

static bool consider_thread(int tasks, const char *id, void *context)
{
    av_time *longest = context;
    char path[32];
    char name[80];
    av_time waited;
    (void)snprintf(path, sizeof path, "%.12s/schedstat", id);
    if (id[0] == '.' || !read_waited(tasks, path, &waited))
        return false;
    if (waited > *longest) {
        (void)snprintf(path, sizeof path, "%.12s/comm", id);
        av_read_short_file(tasks, path, name, sizeof name);
        *longest = av_is_own_thread_name(name) ? *longest : waited;
    }
    return true;
}

bool av_run_queue_of_process(pid_t pid, av_time *waited)
{
    char path[32] = "/proc/self/task";
    if (pid != getpid())
        (void)snprintf(path, sizeof path, "/proc/%d/task", (int)pid);
    *waited = 0;
    return av_visit_folder(path, consider_thread, waited);
}
