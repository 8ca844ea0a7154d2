/* Text in aligned columns: the first to the left, and the others to the right. */
#ifndef BENCH_OUTPUT_GRID_H
#define BENCH_OUTPUT_GRID_H

#include "base/basics.h"

struct cell {
    char text[72];
};

/* Set `columns`, then put the cells row by row. */
struct grid {
    size_t columns;
    struct cell *cells;
    size_t cell_count;
};

PRINTF_LIKE(2) void grid_put(struct grid *grid, const char *format, ...);
/* Frees the cells. */
void grid_print(struct grid *grid, FILE *file, bool is_transposed);

/* Three significant digits or more, and "-" for a missing value. */
struct cell format_value(double value);

#endif
