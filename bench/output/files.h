/* The results for other programs. */
#ifndef BENCH_OUTPUT_FILES_H
#define BENCH_OUTPUT_FILES_H

#include "plan/experiment.h"

/* Rises when a field changes its meaning or goes away. */
enum {
    FORMAT_VERSION = 1
};

void write_csv(FILE *file, const struct results *results);
void write_json(FILE *file, const struct results *results);

#endif
