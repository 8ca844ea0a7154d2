/* What the scheduler knows of a thread. */
#ifndef COSCHED_THREADS_H
#define COSCHED_THREADS_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct thread {
    bool is_busy; /* running, or ready to */
    bool has_ended;
    bool is_real_time;
    uint64_t weight;
};

/* `stat` is the text of /proc/PID/task/TID/stat. These return 0 or a negative errno. */
int thread_parse(const char *stat, struct thread *thread);
int thread_read(pid_t id, struct thread *thread);

#endif
