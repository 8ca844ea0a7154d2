/* Plots, each beside the gnuplot script that drew it. */
#ifndef BENCH_OUTPUT_PLOTS_H
#define BENCH_OUTPUT_PLOTS_H

#include "plan/experiment.h"

/* Makes the folder. Dies if it can't be written, or if gnuplot can't draw in that format. */
void prepare_plots(const char *folder, const char *format);

/* False, with a message, if any could not be drawn. */
bool draw_plots(const char *folder, const char *format, const struct results *results);

#endif
