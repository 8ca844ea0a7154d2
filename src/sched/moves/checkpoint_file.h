/* A checkpoint file: an index, and then an image for each job. docs/migration.md has the format. */
#ifndef AV_SCHED_MOVES_CHECKPOINT_FILE_H
#define AV_SCHED_MOVES_CHECKPOINT_FILE_H

#include "sched/agent/protocol.h"
#include "sched/keeper/keeper.h"

struct checkpoint_entry {
    struct job_record record; /* only `id`, `home`, `node` and `command` are kept */
    uint64_t length;
    uint32_t checksum;
};

struct checkpoint_index {
    bool were_stopped;
    size_t count;
    struct checkpoint_entry *entries; /* the user frees them, after a failure too */
};

/* All that comes before the first image. Its length doesn't depend on the checksums. */
struct field_writer checkpoint_head(const struct checkpoint_index *index);
/* These two return 0 or a negative errno. The first leaves the offset after the head. */
int checkpoint_write_head(int file, const struct checkpoint_index *index);
/* Fills an empty file with the checkpoint of one job that has ended. */
int checkpoint_wrap_image(int file, const struct job_record *record, int image);

/* Checks the version, the index and the file's length. `*start` is where the images begin. */
bool checkpoint_read_index(int file, struct checkpoint_index *index, uint64_t *start,
                           struct keeper_why *why);
bool checkpoint_check_images(int file, const struct checkpoint_index *index, uint64_t start,
                             struct keeper_why *why);

#endif
