/* The traces of a run that could have been, but for a rare field. */
#ifndef TESTS_FUZZ_TRACE_EVENTS_H
#define TESTS_FUZZ_TRACE_EVENTS_H

#include <stdbool.h>

enum {
    TRACED_RANKS = 3
};

/* In the playpen. Their hosts are "p" and "q". */
extern char *const trace_paths[TRACED_RANKS];

void draw_traces(bool is_mpi);

#endif
