#include "place/show/edges.h"

#include "place/show/timeline.h"

void each_task_edge(const struct graph *graph,
                    void (*visit)(void *context, const struct task_edge *edge), void *context)
{
    for (uint32_t rank = 0; rank < graph->rank_count; rank++) {
        const struct rank *own = &graph->ranks[rank];
        for (uint32_t step = own->first_step; step < last_step_of(own); step++) {
            const uint32_t subject = graph->steps[step].subject;
            const uint32_t node = collective_node(graph, subject);
            visit(context, &(struct task_edge){EDGE_ORDER, step, step + 1, 0});
            if (graph->steps[step].kind == STEP_RECEIVE) {
                const struct message *message = &graph->messages[subject];
                visit(context, &(struct task_edge){EDGE_MESSAGE, message->send_step, step + 1,
                                                   message->bytes});
            } else if (is_awaited_entry(graph, rank, step)) {
                visit(context, &(struct task_edge){EDGE_ENTER, step, node, 0});
            } else if (is_awaiting_exit(graph, rank, step)) {
                visit(context, &(struct task_edge){EDGE_LEAVE, node, step + 1, 0});
            }
        }
    }
}

static void count_edge(void *context, const struct task_edge *edge)
{
    (void)edge;
    ++*(size_t *)context;
}

size_t count_task_edges(const struct graph *graph)
{
    size_t count = 0;
    each_task_edge(graph, count_edge, &count);
    return count;
}
