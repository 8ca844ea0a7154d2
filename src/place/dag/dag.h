/* A graph of tasks, and the processors that they may run on; see docs/dag.md. */
#ifndef AV_PLACE_DAG_DAG_H
#define AV_PLACE_DAG_DAG_H

#include "place/hosts.h"

enum {
    MOST_TASKS = 1 << 22,
    MOST_PROCESSORS = 1 << 20,
};

struct task {
    char *name;
    double *costs; /* its time on each site; or NULL, and then it takes work / speed */
    double work;
    uint32_t first_edge, edge_count; /* those that lead to it */
};

struct edge {
    uint32_t from, to;
    double amount;
    bool is_in_bytes; /* else the amount is a time, the same between any two processors */
};

/* Processors that are alike: the slots of a host. */
struct site {
    char *name;
    double speed;
    uint32_t first_processor, processor_count;
};

struct dag {
    struct task *tasks;
    size_t task_count;
    struct edge *edges; /* by `to`, and then `from` */
    size_t edge_count;
    uint32_t *order; /* the tasks, each before its predecessors */
    struct site *sites;
    size_t site_count, processor_count;
    struct link *links; /* from each site to each; NULL for the assumed ones */
    bool is_in_seconds;
    char **notes; /* what was assumed, in sentences */
    size_t note_count;
};

/* Reads either kind of file. The hosts may be NULL. Dies with the place and the cause. */
struct dag dag_read(const char *path, const struct cluster *hosts);
void dag_free(struct dag *dag);

/* Each takes the text over. */
void dag_add_site(struct dag *dag, char *name, uint32_t processor_count, double speed);
void dag_add_note(struct dag *dag, char *note);
void dag_add_edge(struct dag *dag, struct edge edge);

/* Sorts the edges, and keeps one for each pair. Returns false, and a pair, if any was there twice.
 */
bool dag_sort_edges(struct dag *dag, struct edge *doubled);
/* These two need the edges sorted. NULL if there is none. */
struct edge *dag_find_edge(const struct dag *dag, uint32_t from, uint32_t to);
/* Sets `order`, or dies with the tasks of a cycle. */
void dag_order_tasks(struct dag *dag, const char *file);

const struct site *site_of_processor(const struct dag *dag, uint32_t processor);
/* "HOST", or "HOST/SLOT" where it has several. The caller frees it. */
char *processor_name(const struct dag *dag, uint32_t processor);

static inline double task_time(const struct dag *dag, const struct task *task, size_t site)
{
    return task->costs ? task->costs[site] : task->work / dag->sites[site].speed;
}

static inline struct link site_link(const struct dag *dag, size_t from, size_t to)
{
    if (dag->links)
        return dag->links[from * dag->site_count + to];
    return from == to ? ASSUMED_LOCAL_LINK : ASSUMED_LINK;
}

#endif
