/* What the readers of the two kinds of file share. */
#ifndef AV_PLACE_DAG_READER_H
#define AV_PLACE_DAG_READER_H

#include "place/dag/dag.h"
#include "place/dag/json_node.h"
#include "place/name_index.h"

struct dag_reader {
    struct dag dag;
    const struct cluster *hosts; /* NULL if none are given */
    struct name_index tasks;
    struct cost_lists cost_lists;
};

/* Each leaves the edges sorted. */
void read_task_graph(struct dag_reader *reader, const struct node *root);
void read_workflow(struct dag_reader *reader, const struct node *root);

/* Makes a task for each element of the list, named by its member `key`. */
void name_tasks(struct dag_reader *reader, const struct node *list, const char *key);
uint32_t find_task(const struct dag_reader *reader, const struct node *name);

/* Makes a site of each of those hosts, or of all if `chosen` is NULL. Some may have no slot. */
void use_hosts(struct dag_reader *reader, const uint32_t *chosen, size_t count);
/* P1, P2 and so on. */
void use_numbered_processors(struct dag *dag, size_t count);
void use_default_processors(struct dag *dag);

#endif
