/* The outputs of `anyverbs graph`; see docs/graph.md. */
#ifndef AV_PLACE_SHOW_VIEWS_H
#define AV_PLACE_SHOW_VIEWS_H

#include "place/show/path_totals.h"
#include "place/show/sink.h"

struct analysis {
    const struct graph *graph;
    struct timeline timeline;
    struct traffic traffic;
    struct critical_path path;
    struct path_totals totals;
};

void print_graph_text(const struct analysis *analysis);
void write_graph_json(struct sink *sink, const struct analysis *analysis);
void write_task_dot(struct sink *sink, const struct analysis *analysis);
void write_rank_dot(struct sink *sink, const struct analysis *analysis);
void write_perfetto(struct sink *sink, const struct analysis *analysis);

#endif
