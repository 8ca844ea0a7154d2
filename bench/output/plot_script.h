/* The gnuplot script of one plot, with its data: lines for a sweep, and else bars. */
#ifndef BENCH_OUTPUT_PLOT_SCRIPT_H
#define BENCH_OUTPUT_PLOT_SCRIPT_H

#include "plan/experiment.h"

struct plot {
    const struct results *results;
    const struct experiment *experiment;
    enum metric metric;
    enum operation operation; /* OPERATION_COUNT for all */
    const char *format;
};

const char *plot_terminal(const char *format);
bool plot_has_values(const struct plot *plot);
/* The script draws to stdout. */
void write_plot_script(FILE *file, const struct plot *plot);

#endif
