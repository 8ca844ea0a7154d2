#include "place/dag/dag.h"

#include "tool/arrays.h"
#include "tool/ending.h"
#include "tool/words.h"

#include <stdlib.h>

enum {
    MOST_NAMED_IN_CYCLE = 20
};

void dag_free(struct dag *dag)
{
    for (size_t i = 0; i < dag->task_count; i++) {
        free(dag->tasks[i].name);
        free(dag->tasks[i].costs);
    }
    for (size_t i = 0; i < dag->site_count; i++)
        free(dag->sites[i].name);
    for (size_t i = 0; i < dag->note_count; i++)
        free(dag->notes[i]);
    free(dag->tasks);
    free(dag->edges);
    free(dag->order);
    free(dag->sites);
    free(dag->links);
    free(dag->notes);
    *dag = (struct dag){0};
}

void dag_add_site(struct dag *dag, char *name, uint32_t processor_count, double speed)
{
    if (dag->site_count == MOST_HOSTS || processor_count > MOST_PROCESSORS - dag->processor_count)
        die(EXIT_OWN_ERROR, "'%s' is past the limit of %d hosts, with %d slots in all", name,
            MOST_HOSTS, MOST_PROCESSORS);
    dag->sites = grow(dag->sites, dag->site_count, sizeof *dag->sites);
    dag->sites[dag->site_count++] =
        (struct site){name, speed, (uint32_t)dag->processor_count, processor_count};
    dag->processor_count += processor_count;
}

void dag_add_note(struct dag *dag, char *note)
{
    make_printable(note);
    dag->notes = grow(dag->notes, dag->note_count, sizeof *dag->notes);
    dag->notes[dag->note_count++] = note;
}

void dag_add_edge(struct dag *dag, struct edge edge)
{
    dag->edges = grow(dag->edges, dag->edge_count, sizeof *dag->edges);
    dag->edges[dag->edge_count++] = edge;
}

static int compare_edges(const void *left, const void *right)
{
    const struct edge *a = left;
    const struct edge *b = right;
    return a->to != b->to ? ORDER(a->to, b->to) : ORDER(a->from, b->from);
}

bool dag_sort_edges(struct dag *dag, struct edge *doubled)
{
    sort(dag->edges, dag->edge_count, sizeof *dag->edges, compare_edges);
    const size_t count = dag->edge_count;
    dag->edge_count = 0;
    for (size_t i = 0; i < count; i++) {
        const struct edge edge = dag->edges[i];
        if (i > 0 && compare_edges(&edge, &dag->edges[dag->edge_count - 1]) == 0) {
            *doubled = edge;
            continue;
        }
        if (dag->tasks[edge.to].edge_count++ == 0)
            dag->tasks[edge.to].first_edge = (uint32_t)dag->edge_count;
        dag->edges[dag->edge_count++] = edge;
    }
    return dag->edge_count == count;
}

struct edge *dag_find_edge(const struct dag *dag, uint32_t from, uint32_t to)
{
    const struct task *task = &dag->tasks[to];
    const struct edge wanted = {.from = from, .to = to};
    if (task->edge_count == 0)
        return NULL;
    return bsearch(&wanted, &dag->edges[task->first_edge], task->edge_count, sizeof wanted,
                   compare_edges);
}

/* Each task that is left has a successor that is left, so a walk along those ends in a cycle. */
static noreturn void refuse_cycle(const struct dag *dag, const uint32_t *successors_left,
                                  const char *file)
{
    uint32_t *next = allocate(dag->task_count, sizeof *next);
    uint32_t task = 0;
    for (size_t i = dag->edge_count; i-- > 0;) {
        if (successors_left[dag->edges[i].to] > 0) {
            task = dag->edges[i].from;
            next[task] = dag->edges[i].to;
        }
    }
    for (size_t i = 0; i < dag->task_count; i++)
        task = next[task];
    uint32_t first = task;
    size_t length = 1;
    for (uint32_t other = next[task]; other != task; other = next[other], length++)
        first = other < first ? other : first;

    char *names = format_text("%s", "");
    task = first;
    for (size_t i = 0; i < length && i < MOST_NAMED_IN_CYCLE; i++, task = next[task]) {
        char *longer = format_text("%s%.200s -> ", names, dag->tasks[task].name);
        free(names);
        names = longer;
    }
    die(EXIT_OWN_ERROR, "%s: a cycle of %s, so none of it can start: %s%s%.200s", file,
        say_count(length, "task", "tasks").text, names,
        length > MOST_NAMED_IN_CYCLE ? "... -> " : "", dag->tasks[first].name);
}

void dag_order_tasks(struct dag *dag, const char *file)
{
    uint32_t *successors_left = allocate(dag->task_count, sizeof *successors_left);
    for (size_t i = 0; i < dag->edge_count; i++)
        successors_left[dag->edges[i].from]++;
    dag->order = allocate(dag->task_count, sizeof *dag->order);
    size_t count = 0;
    for (uint32_t i = 0; i < dag->task_count; i++)
        if (successors_left[i] == 0)
            dag->order[count++] = i;
    for (size_t done = 0; done < count; done++) {
        const struct task *task = &dag->tasks[dag->order[done]];
        for (uint32_t i = task->first_edge; i < task->first_edge + task->edge_count; i++)
            if (--successors_left[dag->edges[i].from] == 0)
                dag->order[count++] = dag->edges[i].from;
    }
    if (count < dag->task_count)
        refuse_cycle(dag, successors_left, file);
    free(successors_left);
}

static int compare_with_site(const void *key, const void *element)
{
    const uint32_t processor = *(const uint32_t *)key;
    const struct site *site = element;
    if (processor < site->first_processor)
        return -1;
    return processor - site->first_processor >= site->processor_count;
}

const struct site *site_of_processor(const struct dag *dag, uint32_t processor)
{
    return bsearch(&processor, dag->sites, dag->site_count, sizeof *dag->sites, compare_with_site);
}

char *processor_name(const struct dag *dag, uint32_t processor)
{
    const struct site *site = site_of_processor(dag, processor);
    if (site->processor_count == 1)
        return format_text("%s", site->name);
    return format_text("%s/%u", site->name, processor - site->first_processor);
}
