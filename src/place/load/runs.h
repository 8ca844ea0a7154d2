/* Finding the files of one run, and giving each its rank. */
#ifndef AV_PLACE_LOAD_RUNS_H
#define AV_PLACE_LOAD_RUNS_H

#include "place/graph.h"

/* Makes the ranks, with their headers, paths and beginnings. One with no file has an empty path. */
void find_ranks(struct graph *graph, const struct load_request *request);

#endif
