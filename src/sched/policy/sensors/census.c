#include "sched/policy/sensors/census.h"

#include "cosched/files.h"
#include "tool/arrays.h"
#include "tool/words.h"

#include <stdlib.h>
#include <string.h>

enum {
    MOST_GENERATIONS = 64
};

const char *read_stat(int folder, const char *name, char *text, size_t room)
{
    files_read(folder, name, text, room);
    const char *end = strrchr(text, ')');
    return end && end[1] == ' ' ? end + 2 : "";
}

static int by_pid(const void *a, const void *b)
{
    return ORDER(((const struct resident *)a)->pid, ((const struct resident *)b)->pid);
}

static struct resident *find_resident(const struct census *census, pid_t pid)
{
    return census->count == 0 ? NULL
                              : bsearch(&(struct resident){.pid = pid}, census->residents,
                                        census->count, sizeof *census->residents, by_pid);
}

static struct resident meet(const struct census *before, int proc, pid_t pid, ino_t inode)
{
    const struct resident *known = find_resident(before, pid);
    if (known && known->inode == inode)
        return *known;
    char text[128];
    const char *state = read_stat(proc, say("%d/stat", pid).text, text, sizeof text);
    return (struct resident){pid, *state ? (pid_t)strtol(state + 1, NULL, 10) : 0, 0, inode};
}

void census_take(struct census *census, int proc, const pid_t *roots, size_t root_count)
{
    DIR *list = files_list(proc, ".");
    if (!list)
        return;
    struct census now = {0};
    for (const struct dirent *entry; (entry = readdir(list));) {
        const pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        if (pid <= 0)
            continue;
        now.residents = grow(now.residents, now.count, sizeof *now.residents);
        now.residents[now.count++] = meet(census, proc, pid, entry->d_ino);
    }
    closedir(list);
    sort(now.residents, now.count, sizeof *now.residents, by_pid);
    free(census->residents);
    *census = now;

    for (size_t i = 0; i < root_count; i++) {
        struct resident *root = find_resident(census, roots[i]);
        if (root)
            root->root = root->pid;
    }
    for (size_t i = 0; i < census->count; i++) {
        const struct resident *elder = &census->residents[i];
        for (int climbed = 0; elder && elder->root == 0 && climbed < MOST_GENERATIONS; climbed++)
            elder = find_resident(census, elder->parent);
        census->residents[i].root = elder ? elder->root : 0;
    }
}
