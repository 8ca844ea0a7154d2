/* What a job is started with: the submitter's command, folder, environment and umask. */
#ifndef AV_SCHED_AGENT_LAUNCH_H
#define AV_SCHED_AGENT_LAUNCH_H

#include "sched/keeper/keeper.h"
#include "sched/mesh/fields.h"

struct anyverbs_device;

/* `libraries` is the folder of ours that the environment names. */
void put_launch(struct field_writer *writer, const struct keeper_job *job, const char *libraries);

struct launch {
    char **words, **environment;
    char *directory;
    mode_t umask;
};

/* Gives the environment this node's device and its folder of libraries. The result must be freed,
 * also if the reader is bad. */
struct launch take_launch(struct field_reader *reader, const struct anyverbs_device *device,
                          const char *libraries);
void launch_free(struct launch *launch);

#endif
