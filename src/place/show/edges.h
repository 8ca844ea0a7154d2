/* The edges of a task graph. A task has its step's number, and the collectives follow as nodes of
 * their own, so that one of n ranks takes 2n edges and not n * n. */
#ifndef AV_PLACE_SHOW_EDGES_H
#define AV_PLACE_SHOW_EDGES_H

#include "place/graph.h"

enum edge_kind {
    EDGE_ORDER,
    EDGE_MESSAGE,
    EDGE_ENTER,
    EDGE_LEAVE,
};

struct task_edge {
    enum edge_kind kind;
    uint32_t from, to;
    uint64_t bytes; /* of a message */
};

void each_task_edge(const struct graph *graph,
                    void (*visit)(void *context, const struct task_edge *edge), void *context);
size_t count_task_edges(const struct graph *graph);

static inline uint32_t collective_node(const struct graph *graph, uint32_t collective)
{
    return (uint32_t)graph->step_count + collective;
}

#endif
