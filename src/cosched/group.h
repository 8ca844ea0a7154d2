/* The cgroup that a helper makes for its process, under the one that the process was in. */
#ifndef COSCHED_GROUP_H
#define COSCHED_GROUP_H

#include "cosched/place.h"

#include <sys/types.h>

struct group {
    const struct place *place;
    char parent_path[PATH_MAX];
    int parent;
    int folder; /* locked, which tells other helpers that it is in use */
    char name[64];
    uint64_t setting; /* as last written */
};

/* Makes it, empty, after sweeping up those whose helpers were killed. */
int group_make(struct group *group, const struct place *place, pid_t pid, struct av_reason *why);
int group_admit(const struct group *group, pid_t pid, struct av_reason *why);
int group_set_weight(struct group *group, uint64_t weight);
/* Their ids, or NULL with errno set. */
FILE *group_list_threads(const struct group *group);
/* Puts all back as it was. Does nothing if that has been done. */
void group_remove(const struct group *group);

#endif
