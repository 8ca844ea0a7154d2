#ifndef AV_PROBE_MEDIAN_H
#define AV_PROBE_MEDIAN_H

#include "tool/arrays.h"

static inline int compare_figures(const void *one, const void *other)
{
    return ORDER(*(const double *)one, *(const double *)other);
}

/* Sorts them. There must be some. */
static inline double median(double *figures, size_t count)
{
    sort(figures, count, sizeof *figures, compare_figures);
    return (figures[(count - 1) / 2] + figures[count / 2]) / 2;
}

#endif
