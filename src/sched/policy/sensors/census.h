/* Which processes descend from which. Not every kernel lists a process's children. */
#ifndef AV_SCHED_POLICY_SENSORS_CENSUS_H
#define AV_SCHED_POLICY_SENSORS_CENSUS_H

#include <stddef.h>
#include <sys/types.h>

struct resident {
    pid_t pid;
    pid_t parent; /* when it was first seen */
    pid_t root;   /* the job's first process, also once it is an orphan; 0 for none */
    ino_t inode;  /* tells it from an earlier one with its number */
};

/* Begins as zeroes; the user frees `residents`. */
struct census {
    struct resident *residents;
    size_t count;
};

/* Lists /proc, and reads only about processes that are new. */
void census_take(struct census *census, int proc, const pid_t *roots, size_t root_count);

/* What follows the command's name in a `stat` file, which begins with the state; "" if it is gone.
 */
const char *read_stat(int folder, const char *name, char *text, size_t room);

#endif
