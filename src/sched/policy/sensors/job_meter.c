#include "sched/policy/sensors/job_meter.h"

#include "cosched/files.h"
#include "sched/policy/sensors/allowance.h"
#include "tool/arrays.h"
#include "tool/words.h"

#include <math.h>
#include <stdlib.h>

struct look {
    struct thread_clock *threads;
    size_t count;
    double span; /* nanoseconds since the last */
    double running, waiting;
};

static int by_id(const void *a, const void *b)
{
    return ORDER(((const struct thread_clock *)a)->id, ((const struct thread_clock *)b)->id);
}

/* A thread with no past counts if it is runnable now. That is also right, on average, for a script
 * whose processes are all too short to be seen twice. */
static void read_thread(const struct job_meter *meter, int tasks, pid_t id, struct look *look)
{
    char text[128];
    char *end;
    files_read(tasks, say("%d/schedstat", id).text, text, sizeof text);
    struct thread_clock clock = {.id = id, .running = strtoull(text, &end, 10)};
    clock.waiting = strtoull(end, NULL, 10);
    const struct thread_clock *before =
        meter->thread_count > 0
            ? bsearch(&clock, meter->threads, meter->thread_count, sizeof clock, by_id)
            : NULL;
    if (before && clock.running > before->running && clock.waiting >= before->waiting) {
        look->running += (double)(clock.running - before->running) / look->span;
        look->waiting += (double)(clock.waiting - before->waiting) / look->span;
    } else if (*read_stat(tasks, say("%d/stat", id).text, text, sizeof text) == 'R') {
        look->running++;
    }
    look->threads = grow(look->threads, look->count, sizeof clock);
    look->threads[look->count++] = clock;
}

static void read_threads(const struct job_meter *meter, int proc, pid_t pid, struct look *look)
{
    DIR *tasks = files_list(proc, say("%d/task", pid).text);
    if (!tasks)
        return;
    for (const struct dirent *entry; (entry = readdir(tasks));)
        if (entry->d_name[0] != '.')
            read_thread(meter, dirfd(tasks), (pid_t)strtol(entry->d_name, NULL, 10), look);
    closedir(tasks);
}

/* An image leaves out the pages that files hold. */
static uint64_t image_bytes(int proc, pid_t pid)
{
    static const char *const labels[] = {"RssAnon:", "RssShmem:", "VmSwap:"};
    char text[4096];
    files_read(proc, say("%d/status", pid).text, text, sizeof text);
    double kibibytes = 0;
    for (size_t i = 0; i < COUNT(labels); i++)
        kibibytes += fmax(number_after(text, labels[i]), 0);
    return (uint64_t)kibibytes * 1024;
}

void job_meter_read(struct job_meter *meter, int proc, const struct census *census, av_time now)
{
    if (now <= meter->read_at)
        return;
    struct look look = {.span = (double)(now - meter->read_at)};
    pid_t *pids = NULL;
    size_t count = 0;
    meter->bytes = 0;
    for (size_t i = 0; i < census->count; i++) {
        const pid_t pid = census->residents[i].pid;
        if (census->residents[i].root != meter->root)
            continue;
        pids = grow(pids, count, sizeof *pids);
        pids[count++] = pid;
        read_threads(meter, proc, pid, &look);
        meter->bytes += image_bytes(proc, pid);
    }
    read_publishers(meter, pids, count, now);
    free(pids);
    sort(look.threads, look.count, sizeof *look.threads, by_id);
    free(meter->threads);
    meter->threads = look.threads;
    meter->thread_count = look.count;
    meter->running = look.running;
    meter->waiting = look.waiting;
    meter->read_at = now;
}

void job_meter_free(struct job_meter *meter)
{
    free_publishers(meter);
    free(meter->threads);
}
