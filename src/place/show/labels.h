/* What the outputs call things. */
#ifndef AV_PLACE_SHOW_LABELS_H
#define AV_PLACE_SHOW_LABELS_H

#include "place/graph.h"
#include "tool/words.h"

/* Of the first rank that has a trace. It alone needs escaping. */
const char *first_command(const struct graph *graph);

const char *pattern_label(enum av_trace_pattern pattern);

/* "allreduce of 4 ranks". */
struct words collective_label(const struct graph *graph, size_t group,
                              enum av_trace_pattern pattern);

static inline struct words duration_label(double seconds)
{
    return say_time(seconds < 0.5e-9 ? 0 : seconds * 1e9);
}

#endif
