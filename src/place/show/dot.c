/* Graphviz's language. */
#include "place/show/views.h"

#include "place/show/edges.h"
#include "place/show/labels.h"
#include "tool/arrays.h"

#include <math.h>
#include <stdlib.h>

#define CRITICAL "color=\"#c62828\",penwidth=2.5"

enum {
    /* With many more, dot can end in "trouble in init_rank", as it does with few and no newrank. */
    MOST_CLUSTERS = 32,
    /* Beyond these, it takes long, and the picture is of little use. */
    MOST_NODES_TO_LAY_OUT = 2000,
    MOST_PAIRS_TO_LAY_OUT = 500,
};

/* How the critical path meets a task. */
enum mark {
    IS_ON_PATH = 1,
    IS_REACHED_ACROSS = 2, /* from another rank, and not from the task before */
    IS_LEFT_ACROSS = 4,
};

struct drawing {
    struct sink *sink;
    const struct graph *graph;
    uint8_t *marks;      /* by node */
    uint64_t last_bytes; /* lengths repeat, and wording one is slow */
    struct words last_bytes_label;
};

/* Within a label's quotes, Graphviz obeys both backslashes and HTML's entities. */
static void put_label_text(struct sink *sink, const char *text)
{
    for (; *text != '\0'; text++) {
        if (*text == '"' || *text == '\\')
            sink_text(sink, "\\");
        sink_bytes(sink, text, 1);
        if (*text == '&')
            sink_text(sink, "amp;");
    }
}

/* As say_time, which is too slow for millions of tasks. */
static void put_duration(struct sink *sink, double seconds)
{
    static const char *const units[] = {" ns", " us", " ms", " s"};
    const uint64_t nanoseconds = whole_nanoseconds(seconds);
    size_t unit = 0;
    uint64_t scale = 1;
    for (; unit + 1 < COUNT(units) && nanoseconds >= 1000 * scale; unit++)
        scale *= 1000;
    if (unit == 0) {
        sink_digits(sink, nanoseconds);
    } else {
        const uint64_t tenths = (nanoseconds + scale / 20) / (scale / 10);
        sink_digits(sink, tenths / 10);
        sink_number(sink, ".", tenths % 10);
    }
    sink_text(sink, nanoseconds > 0 ? units[unit] : "");
}

static void begin_digraph(struct sink *sink, const char *name, const struct graph *graph)
{
    sink_text(sink, "digraph ");
    sink_text(sink, name);
    sink_text(sink, " {\ngraph [fontname=Helvetica,labelloc=t,labeljust=l,label=\"");
    put_label_text(sink, first_command(graph));
    sink_text(sink, "\"]\nnode [fontname=Helvetica,fontsize=11,shape=box,style=filled,"
                    "fillcolor=white,height=0.3,width=0.3]\n"
                    "edge [fontname=Helvetica,fontsize=9,arrowsize=0.7]\n");
}

static bool is_crossing(const struct critical_path *path, size_t i)
{
    return i > 0 && path->tasks[i - 1] + 1 != path->tasks[i];
}

/* A crossing that a receiver held is no edge of the graph, so the marks leave it out. */
static uint8_t *mark_path(const struct graph *graph, const struct critical_path *path)
{
    uint8_t *marks = allocate(graph->step_count + graph->collective_count, sizeof *marks);
    for (size_t i = 0; i < path->task_count; i++) {
        const uint32_t task = path->tasks[i];
        marks[task] |= IS_ON_PATH;
        if (!is_crossing(path, i))
            continue;
        const struct step *gate = &graph->steps[task - 1];
        marks[task] |= IS_REACHED_ACROSS;
        if (gate->kind != STEP_SENT)
            marks[path->tasks[i - 1]] |= IS_LEFT_ACROSS;
        if (gate->kind == STEP_LEAVE)
            marks[collective_node(graph, gate->subject)] =
                IS_ON_PATH | IS_REACHED_ACROSS | IS_LEFT_ACROSS;
    }
    return marks;
}

static void end_node(const struct drawing *drawing, uint32_t node)
{
    sink_text(drawing->sink, drawing->marks[node] & IS_ON_PATH ? "\"," CRITICAL "]\n" : "\"]\n");
}

static void put_rank_name(struct sink *sink, const struct rank *rank, uint32_t number)
{
    sink_number(sink, "rank ", number);
    sink_text(sink, rank->path[0] != '\0' ? " on " : ", with no trace");
    put_label_text(sink, rank->header.identity.host);
}

static void put_rank_tasks(const struct drawing *drawing, uint32_t rank)
{
    struct sink *sink = drawing->sink;
    const struct rank *own = &drawing->graph->ranks[rank];
    const bool is_cluster = drawing->graph->rank_count <= MOST_CLUSTERS;
    if (is_cluster) {
        sink_number(sink, "subgraph cluster_", rank);
        sink_text(sink, " {\nstyle=filled;color=\"#eceff1\";label=\"");
        put_rank_name(sink, own, rank);
        sink_text(sink, "\"\n");
    } else {
        sink_number(sink, "subgraph rank_", rank);
        sink_number(sink, " {\nnode [group=", rank);
        sink_text(sink, "]\n");
    }
    for (uint32_t step = own->first_step; step < end_step(own); step++) {
        sink_digits(sink, step);
        sink_text(sink, " [label=\"");
        if (!is_cluster && step == own->first_step) {
            put_rank_name(sink, own, rank);
            sink_text(sink, ": ");
        }
        put_duration(sink, drawing->graph->steps[step].elapsed);
        end_node(drawing, step);
    }
    sink_text(sink, "}\n");
}

static void put_edge(void *context, const struct task_edge *edge)
{
    struct drawing *drawing = context;
    struct sink *sink = drawing->sink;
    const uint8_t from = drawing->marks[edge->from];
    const uint8_t to = drawing->marks[edge->to];
    sink_digits(sink, edge->from);
    sink_number(sink, " -> ", edge->to);
    if (edge->kind == EDGE_ORDER) {
        const bool is_critical = (to & (IS_ON_PATH | IS_REACHED_ACROSS)) == IS_ON_PATH;
        sink_text(sink, is_critical ? " [weight=20," CRITICAL "]\n" : " [weight=20]\n");
        return;
    }
    sink_text(sink, from & IS_LEFT_ACROSS && to & IS_REACHED_ACROSS ? " [" CRITICAL
                                                                    : " [color=\"#1565c0\"");
    if (edge->kind == EDGE_MESSAGE) {
        if (edge->bytes != drawing->last_bytes) {
            drawing->last_bytes = edge->bytes;
            drawing->last_bytes_label = say_bytes((double)edge->bytes);
        }
        sink_text(sink, ",label=\"");
        sink_text(sink, drawing->last_bytes_label.text);
        sink_text(sink, "\"");
    }
    sink_text(sink, "]\n");
}

static void put_holds(struct sink *sink, const struct graph *graph,
                      const struct critical_path *path)
{
    for (size_t i = 1; i < path->task_count; i++) {
        if (is_crossing(path, i) && graph->steps[path->tasks[i] - 1].kind == STEP_SENT) {
            sink_digits(sink, path->tasks[i - 1]);
            sink_number(sink, " -> ", path->tasks[i]);
            sink_text(sink, " [" CRITICAL ",style=dashed,label=\"held\"]\n");
        }
    }
}

void write_task_dot(struct sink *sink, const struct analysis *analysis)
{
    const struct graph *graph = analysis->graph;
    struct drawing drawing = {sink, graph, mark_path(graph, &analysis->path), 0, say_bytes(0)};
    begin_digraph(sink, "tasks", graph);
    sink_text(sink, "rankdir=LR;ranksep=0.3\n");
    if (graph->rank_count <= MOST_CLUSTERS)
        sink_text(sink, "newrank=true\n");
    for (uint32_t rank = 0; rank < graph->rank_count; rank++)
        put_rank_tasks(&drawing, rank);
    for (uint32_t i = 0; i < graph->collective_count; i++) {
        sink_digits(sink, collective_node(graph, i));
        sink_text(sink, " [shape=ellipse,label=\"");
        sink_text(sink, pattern_label(graph->collectives[i].pattern));
        end_node(&drawing, collective_node(graph, i));
    }
    each_task_edge(graph, put_edge, &drawing);
    put_holds(sink, graph, &analysis->path);
    sink_text(sink, "}\n");
    free(drawing.marks);

    if (graph->step_count + graph->collective_count > MOST_NODES_TO_LAY_OUT)
        remark("%zu tasks are more than Graphviz lays out well; add --by-rank for the graph of "
               "ranks and their traffic, or use --perfetto",
               graph->step_count);
}

static void put_rank(struct sink *sink, const struct analysis *analysis, uint32_t rank)
{
    const struct rank *own = &analysis->graph->ranks[rank];
    sink_digits(sink, rank);
    sink_text(sink, " [label=\"");
    put_rank_name(sink, own, rank);
    sink_text(sink, "\\ncomputes ");
    put_duration(sink, own->elapsed);
    if (whole_nanoseconds(analysis->totals.by_rank[rank].elapsed) > 0) {
        sink_text(sink, "\\ncritical for ");
        put_duration(sink, analysis->totals.by_rank[rank].elapsed);
        sink_text(sink, "\"," CRITICAL "]\n");
    } else {
        sink_text(sink, "\"]\n");
    }
}

void write_rank_dot(struct sink *sink, const struct analysis *analysis)
{
    const struct traffic *traffic = &analysis->traffic;
    begin_digraph(sink, "ranks", analysis->graph);
    sink_text(sink, "nodesep=0.6\n");
    for (uint32_t rank = 0; rank < analysis->graph->rank_count; rank++)
        put_rank(sink, analysis, rank);
    double most_bytes = 1;
    for (size_t i = 0; i < traffic->count; i++)
        most_bytes = fmax(most_bytes, (double)traffic->flows[i].bytes);
    for (size_t i = 0; i < traffic->count; i++) {
        const struct flow *flow = &traffic->flows[i];
        sink_digits(sink, flow->from);
        sink_number(sink, " -> ", flow->to);
        sink_number(sink, " [penwidth=", 1 + (uint64_t)(4 * (double)flow->bytes / most_bytes));
        sink_text(sink, ",label=\" ");
        sink_text(sink, say_bytes((double)flow->bytes).text);
        sink_text(sink, "\"]\n");
    }
    sink_text(sink, "}\n");

    if (traffic->count > MOST_PAIRS_TO_LAY_OUT)
        remark("%zu pairs are more than Graphviz's dot lays out well; try its sfdp",
               traffic->count);
}
