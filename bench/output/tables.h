/* The results for a reader. */
#ifndef BENCH_OUTPUT_TABLES_H
#define BENCH_OUTPUT_TABLES_H

#include "plan/experiment.h"

void print_circumstances(FILE *file, const struct results *results);
void print_experiment(FILE *file, const struct experiment *experiment);

#endif
