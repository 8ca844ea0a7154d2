/* Running this program anew in one of the keeper's roles, and what it is told. */
#ifndef SCHED_KEEPER_LAUNCH_H
#define SCHED_KEEPER_LAUNCH_H

#include "sched/keeper/basics.h"

#define ROLE_KEEPER "keeper"
#define ROLE_WARDEN "keeper-warden"
#define ROLE_PROBE "keeper-probe"

/* The descriptors that a keeper begins with. */
enum keeper_descriptor {
    FD_RECORD = 3,
    FD_WATCH,
    FD_CALLS,
    FD_FOLDER,
    FD_ORDER, /* a file in memory, since an environment has secrets; empty if it is to restore */
    FD_BEYOND,
};

struct order {
    struct keeper_job job;
    bool wants_namespaces;
};

/* An order lasts as long as the process. Returns NULL for an empty one. */
const struct order *order_read(int fd);

/* In a session of its own, as no child of ours, with every signal blocked and /dev/null for its
 * streams. `fds` become 3 and on. Returns once the program runs. */
int launch_role(const char *role, const char *argument, const int *fds, size_t count);

/* `order` is NULL for a keeper that is to restore. -EEXIST: the folder has or had a job. */
int launch_keeper(const char *path, const struct order *order, struct keeper_why *why);

#endif
