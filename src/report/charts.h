/* The page's charts, as SVG. They take their colours from its style sheet. */
#ifndef AV_REPORT_CHARTS_H
#define AV_REPORT_CHARTS_H

#include "report/snapshot.h"

#include <stdio.h>

/* bars.c */
void print_rank_chart(FILE *stream, const struct job *job);
void print_region_chart(FILE *stream, const struct job *job);

/* matrix.c */
void print_traffic_chart(FILE *stream, const struct job *job);

/* How many ranks share a row, where there is room for so many rows. */
static inline size_t ranks_per_row(const struct job *job, size_t most_rows)
{
    return job->rank_count <= most_rows ? 1 : (job->rank_count + most_rows - 1) / most_rows;
}

/* Which rows get a label: 1, 2, 5, 10, 20 and so on, and at least `least`. */
static inline uint64_t round_step(double least)
{
    uint64_t power = 1;
    while ((double)power * 5 < least)
        power *= 10;
    return (double)power >= least ? power : (double)power * 2 >= least ? power * 2 : power * 5;
}

#endif
