/* Inside a keeper. Its first thread stores output, passes signals on, and sees the job end. The
 * second, the *steward*, does whatever may take long. */
#ifndef SCHED_KEEPER_KEEP_H
#define SCHED_KEEPER_KEEP_H

#include "sched/keeper/folder.h"
#include "sched/keeper/output.h"
#include "sched/keeper/warden.h"

#include <pthread.h>

struct keep {
    const char *path;
    uint64_t output_limit;
    /* The job's ends, until it has them, and their inodes, by which an image names them. */
    int job_pipes[STREAMS];
    uint64_t pipe_inodes[STREAMS];
    int status_pipe;
    int init_error; /* why a keeper that is to restore has no init */
    int keepers_bell, stewards_bell;
    _Atomic bool wants_suspension, wants_retirement;

    /* Guards the rest. Whoever ends the keeper never lets go. */
    pthread_mutex_t lock;
    struct record record;
    struct output outputs[STREAM_STATUS];
    int *watchers;
    size_t watcher_count;
};

extern struct keep keep;

/* A copy. */
struct record keep_record(void);
/* Records it for good, and tells the watchers. */
void keep_enter(enum keeper_phase phase, bool is_suspended);
/* Kills the job and ends the keeper, soon. */
void keep_retire(void);
/* For a job that is stopped: stores the last of its output. False if it had ended just before. */
bool keep_catch_up(void);
/* For a clone, whose files are in place. */
int keep_adopt(const char *control_name, uint64_t dropped_bytes);

void *steward_run(void *unused);

#endif
