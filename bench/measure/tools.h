/* UCX and libfabric, measured by their own programs. */
#ifndef BENCH_MEASURE_TOOLS_H
#define BENCH_MEASURE_TOOLS_H

#include "control/worker.h"

void measure_with_tool(const struct worker *worker);

#endif
