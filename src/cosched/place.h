/* Finding the cgroup that rules a thread's CPU time. */
#ifndef COSCHED_PLACE_H
#define COSCHED_PLACE_H

#include "core/log.h"

#include <limits.h>
#include <stdio.h>

/* How the name of each cgroup that a helper makes begins. */
#define PLACE_PREFIX "anyverbs-cosched-"

struct place {
    bool is_v2;
    bool is_inherited;   /* the thread is in a helper's cgroup, and `path` is that one's parent */
    char path[PATH_MAX]; /* in the hierarchy; empty for its root */
};

/* `cgroups` has the format of /proc/self/cgroup. */
int place_read(FILE *cgroups, struct place *place, struct av_reason *why);
/* `mounts` has the format of /proc/self/mountinfo. */
int place_find_folder(FILE *mounts, const struct place *place, char folder[PATH_MAX],
                      struct av_reason *why);

#endif
