/* The files that a workflow's tasks read and write, which give its edges their bytes. */
#ifndef AV_PLACE_DAG_WORKFLOW_FILES_H
#define AV_PLACE_DAG_WORKFLOW_FILES_H

#include "place/dag/reader.h"

/* Sorts the edges, and sets their bytes. A graph with no edge gets them from the files. `sizes` is
 * the list of files that WfFormat has from 1.5 on. */
void weigh_edges(struct dag *dag, const struct node *tasks, const struct node *sizes);

#endif
