/* Finding processes in /proc, and signalling them. */
#ifndef SCHED_KEEPER_FAMILY_H
#define SCHED_KEEPER_FAMILY_H

#include "sched/keeper/folder.h"

#define WARDEN_NAME "anyverbs-warden"

/* Free `pids`. */
struct family {
    pid_t *pids;
    size_t count;
};

/* Its descendants, parents first, and the eldest child first of all. */
struct family family_below(pid_t ancestor);
/* With none of the keeper's own processes. */
struct family family_of_job(const struct record *record);
/* 0 if there is none. */
pid_t family_warden(const struct record *record);
/* CRIU restores the orphans of a session that has no leader outside the warden's tree. */
bool family_is_split(const struct record *record);
bool family_has(const struct family *family, pid_t pid);

void family_signal(const struct record *record, int signal);
/* Also those that are born meanwhile. */
void family_stop(const struct record *record);
/* For a subreaper: kills and reaps until it has no child. */
void family_end_own(void);
/* Kills what a lost job's keeper and warden left, if both were killed at once. */
void family_end_strays(const struct record *record);

bool process_has_thread(pid_t pid, const char *name);
/* A file in the process's folder, as keeper_read_file gives it. */
char *process_file(pid_t pid, const char *name, size_t *length);

#endif
