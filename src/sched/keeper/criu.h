/* Running CRIU inside the namespaces of a job's init. */
#ifndef SCHED_KEEPER_CRIU_H
#define SCHED_KEEPER_CRIU_H

#include "sched/keeper/warden.h"

#include <limits.h>

/* In PATH, or where systems install it. */
int criu_find(char path[PATH_MAX], struct keeper_why *why);

/* Both leave the job stopped, and CRIU's log in the job's folder. */
int criu_dump(pid_t init, pid_t warden, int images, struct keeper_why *why);
/* `pipes` take the place of those that had `old_inodes`. */
int criu_restore(pid_t init, const int pipes[STREAMS], const uint64_t old_inodes[STREAMS],
                 int images, struct keeper_why *why);

/* One line for the cause that a log names. `action` is "dump" or "restore". */
int criu_explain(const char *log, const char *action, struct keeper_why *why);

#endif
