/* A placement, as a launcher reads it. */
#ifndef AV_PLACE_RANKS_LAUNCH_FILE_H
#define AV_PLACE_RANKS_LAUNCH_FILE_H

#include "place/ranks/problem.h"

#include <stdio.h>

enum launcher {
    OPEN_MPI,
    SLURM,
};

/* The value of --format. Dies of one that it doesn't know. */
enum launcher launcher_named(const char *name);

struct launch_file {
    enum launcher launcher;
    const struct problem *problem;
    const uint32_t *placement;
};

/* Takes a struct launch_file. */
void print_launch_file(FILE *stream, const void *subject);
void remark_on_unknown_cores(const struct launch_file *file, const char *hosts_path);
/* The command line that uses that file. */
void print_launch_line(FILE *stream, enum launcher launcher, const char *path, uint32_t rank_count);

#endif
