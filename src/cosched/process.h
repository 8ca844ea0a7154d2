/* The process that the helper serves. Its open folder in /proc stands for it, since that, unlike
 * its pid, never comes to mean another. */
#ifndef COSCHED_PROCESS_H
#define COSCHED_PROCESS_H

#include "cosched/place.h"

#include <sys/types.h>

struct process {
    pid_t pid;
    int folder;
    int end_fd; /* readable once it has ended; negative before Linux 5.3 */
};

/* Of the threads in a cgroup, which include those of the process's children. */
struct census {
    bool has_process; /* false once it has ended, or has been moved */
    unsigned threads;
    uint64_t weight; /* of the busy ones, or if there are none, of one of the process's */
};

int process_open(struct process *process, pid_t pid, int folder, struct av_reason *why);
/* Whether all of its threads may be moved out of `place`. Gives the first one's weight. */
int process_vet(const struct process *process, const struct place *place, uint64_t *weight,
                struct av_reason *why);
/* `threads` lists their ids. */
struct census process_take_census(const struct process *process, FILE *threads);

#endif
