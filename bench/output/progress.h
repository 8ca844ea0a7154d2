/* On stderr: one line that changes on a terminal, and else a line for each round. */
#ifndef BENCH_OUTPUT_PROGRESS_H
#define BENCH_OUTPUT_PROGRESS_H

#include "base/basics.h"

struct progress {
    size_t turn_count;
    size_t turns_begun;
    bool is_terminal;
    char round[64];
};

struct progress progress_start(size_t turn_count);
void progress_begin_round(struct progress *progress, const char *experiment, unsigned round,
                          unsigned rounds);
void progress_show_turn(struct progress *progress, const char *name, uint32_t size);
void progress_clear(const struct progress *progress);

#endif
