/* Copying what a job writes from its pipe to its file. */
#ifndef SCHED_KEEPER_OUTPUT_H
#define SCHED_KEEPER_OUTPUT_H

#include <stdint.h>

struct output {
    int pipe, file;
    uint64_t room; /* up to the limit */
    uint64_t dropped;
};

/* It goes on after what the file has. */
int output_open(struct output *output, int folder, const char *name, uint64_t limit);
/* Takes what the pipe holds now, and closes it at its end. What can't be stored is dropped. */
void output_drain(struct output *output);

#endif
