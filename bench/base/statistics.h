/* NAN stands for a value that is missing. */
#ifndef BENCH_BASE_STATISTICS_H
#define BENCH_BASE_STATISTICS_H

#include <stddef.h>

struct summary {
    double median;
    double least;
    double most;
    size_t count;
};

/* Leaves out missing values, and sorts the others to the front. */
struct summary summarise(double *values, size_t count);

/* The value of nearest rank. Missing unless there are enough values for one to lie above it. */
double percentile(const double *sorted, size_t count, unsigned per_mille);

/* Jain's index: 1 for equal shares, and 1/count if one takes all. */
double fairness_index(const double *shares, size_t count);

#endif
