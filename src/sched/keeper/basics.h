/* What all parts of the keeper use. */
#ifndef SCHED_KEEPER_BASICS_H
#define SCHED_KEEPER_BASICS_H

#include "sched/keeper/keeper.h"

#include <dirent.h>
#include <errno.h>

/* Fills `why` and returns `-error`. */
__attribute__((format(printf, 3, 4))) int keeper_fail(struct keeper_why *why, int error,
                                                      const char *format, ...);
/* The same for errno, whose meaning it adds. */
__attribute__((format(printf, 2, 3))) int keeper_fail_errno(struct keeper_why *why,
                                                            const char *format, ...);

/* Closes `*fd` unless it is negative, and makes it so. */
void keeper_close(int *fd);
void keeper_nap(unsigned milliseconds);
int64_t keeper_milliseconds(void);

/* All of a file, with a zero after it, or NULL with errno. `length` may be NULL. Free it. */
char *keeper_read_file(int folder, const char *name, size_t *length);
/* The next entry but for "." and "..", or NULL. `listing` may be NULL. */
const char *keeper_next_name(DIR *listing);
/* NULL with errno. */
DIR *keeper_list(int folder, const char *name);
/* With all in it. One that is missing counts as removed. */
int keeper_remove_tree(int folder, const char *name);

#endif
