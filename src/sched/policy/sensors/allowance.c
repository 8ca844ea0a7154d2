#include "sched/policy/sensors/allowance.h"

#include "core/system.h"
#include "cosched/files.h"

#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

double number_after(const char *text, const char *label)
{
    const char *place = strstr(text, label);
    if (!place)
        return NAN;
    char *end;
    place += strlen(label);
    const double number = strtod(place, &end);
    return end > place ? number : NAN;
}

double read_labelled(int folder, const char *name, const char *label)
{
    char text[4096];
    files_read(folder, name, text, sizeof text);
    return number_after(text, label);
}

/* The kernel drops unused pages of files before it lets the limit bite. */
static void limit_memory(struct anyverbs_memory *memory, double limit, double used,
                         double droppable)
{
    if (!(limit < (double)memory->total))
        return;
    memory->total = (uint64_t)limit;
    const double left = limit - fmax(used, 0) + fmax(droppable, 0);
    memory->available = (uint64_t)fmax(0, fmin(left, (double)memory->available));
}

static void read_unified(int folder, struct allowance *allowance)
{
    char text[64];
    files_read(folder, "cpu.max", text, sizeof text);
    const double quota = number_after(text, "") / number_after(text, " ");
    if (quota > 0 && quota < allowance->quota) {
        allowance->quota = quota;
        allowance->pressure = read_labelled(folder, "cpu.pressure", "total=") / 1e6;
    }
    const double limit = read_labelled(folder, "memory.max", "");
    if (isfinite(limit))
        limit_memory(&allowance->memory, limit, read_labelled(folder, "memory.current", ""),
                     read_labelled(folder, "memory.stat", "\ninactive_file "));
}

static void read_cpu_controller(int folder, struct allowance *allowance)
{
    const double quota = read_labelled(folder, "cpu.cfs_quota_us", "") /
                         read_labelled(folder, "cpu.cfs_period_us", "");
    if (quota > 0 && quota < allowance->quota)
        allowance->quota = quota;
}

static void read_memory_controller(int folder, struct allowance *allowance)
{
    const double limit = read_labelled(folder, "memory.limit_in_bytes", "");
    if (limit < (double)allowance->memory.total)
        limit_memory(&allowance->memory, limit, read_labelled(folder, "memory.usage_in_bytes", ""),
                     read_labelled(folder, "memory.stat", "\ntotal_inactive_file "));
}

/* Any ancestor may have the limit. In a container the path may name folders that it can't see. */
static void climb(int root, const char *mount, const char *cgroup,
                  void (*read_folder)(int, struct allowance *), struct allowance *allowance)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s%s", mount, strcmp(cgroup, "/") == 0 ? "" : cgroup);
    for (char *end = strchr(path, '\0'); end && end >= path + strlen(mount);
         end = strrchr(path, '/')) {
        *end = '\0';
        int folder = files_open_folder(root, path);
        if (folder >= 0)
            read_folder(folder, allowance);
        av_close(&folder);
    }
}

struct allowance allowance_read(int root)
{
    char text[8192];
    files_read(root, "proc/meminfo", text, sizeof text);
    struct allowance allowance = {
        .quota = INFINITY,
        .pressure = NAN,
        .memory = {(uint64_t)fmax(number_after(text, "MemTotal:"), 0) * 1024,
                   (uint64_t)fmax(number_after(text, "MemAvailable:"), 0) * 1024}};
    files_read(root, "proc/self/cgroup", text, sizeof text);
    for (char *rest = text; rest;) {
        char *line = strsep(&rest, "\n");
        strsep(&line, ":");
        const char *controllers = strsep(&line, ":");
        if (!line)
            continue;
        if (controllers[0] == '\0')
            climb(root, "sys/fs/cgroup", line, read_unified, &allowance);
        if (files_has_word(controllers, "cpu"))
            climb(root, "sys/fs/cgroup/cpu", line, read_cpu_controller, &allowance);
        if (files_has_word(controllers, "memory"))
            climb(root, "sys/fs/cgroup/memory", line, read_memory_controller, &allowance);
    }
    return allowance;
}
