#include "place/dag/reader.h"

#include "tool/arrays.h"
#include "tool/ending.h"

#include <stdlib.h>

enum {
    DEFAULT_PROCESSORS = 4
};

void name_tasks(struct dag_reader *reader, const struct node *list, const char *key)
{
    struct dag *dag = &reader->dag;
    node_require(list);
    dag->task_count = node_length(list);
    if (dag->task_count == 0)
        die_in(list, "is empty, so there is nothing to schedule");
    if (dag->task_count > MOST_TASKS)
        die_in(list, "has %zu tasks, and the limit is %d", dag->task_count, MOST_TASKS);
    dag->tasks = allocate(dag->task_count, sizeof *dag->tasks);
    for (uint32_t i = 0; i < dag->task_count; i++) {
        const struct node task = node_element(list, i);
        const struct node member = node_member(&task, key);
        struct words spare;
        const char *name = node_name(&member, &spare);
        const uint32_t twin = name_index_find(&reader->tasks, name);
        if (twin != NOT_INDEXED)
            die_in(&member, "%s[%u] is also called '%s'", list->key, twin, name);
        name_index_put(&reader->tasks, name, i);
        dag->tasks[i].name = format_text("%s", name);
    }
}

uint32_t find_task(const struct dag_reader *reader, const struct node *name)
{
    struct words spare;
    const char *text = node_name(name, &spare);
    const uint32_t task = name_index_find(&reader->tasks, text);
    if (task == NOT_INDEXED)
        die_in(name, "unknown task '%s'%s", text, name_index_guess(&reader->tasks, text).text);
    return task;
}

void use_hosts(struct dag_reader *reader, const uint32_t *chosen, size_t count)
{
    struct dag *dag = &reader->dag;
    size_t uncounted = 0;
    dag->links = allocate(count * count, sizeof *dag->links);
    for (size_t a = 0; a < count; a++) {
        const struct host *host = &reader->hosts->hosts[chosen ? chosen[a] : a];
        dag_add_site(dag, format_text("%s", host->name), host->slots,
                     host_speed_among(host, host->slots));
        uncounted += !host->has_slots;
        for (size_t b = 0; b < count; b++)
            dag->links[a * count + b] =
                cluster_link(reader->hosts, chosen ? chosen[a] : a, chosen ? chosen[b] : b);
    }
    if (dag->processor_count == 0)
        die(EXIT_OWN_ERROR, "the hosts have no slot to run a task on; give one slots=1 or more");
    if (uncounted > 0)
        dag_add_note(dag, format_text("%s no slots=, which counts as one slot.",
                                      say_count(uncounted, "host has", "hosts have").text));
}

void use_numbered_processors(struct dag *dag, size_t count)
{
    for (size_t i = 1; i <= count; i++)
        dag_add_site(dag, format_text("P%zu", i), 1, 1);
}

void use_default_processors(struct dag *dag)
{
    use_numbered_processors(dag, DEFAULT_PROCESSORS);
    dag_add_note(dag, format_text("The file names no processors, so %d equal ones are assumed; "
                                  "--hosts gives yours.",
                                  DEFAULT_PROCESSORS));
}

static void note_links(struct dag_reader *reader)
{
    struct dag *dag = &reader->dag;
    bool has_bytes = false;
    for (size_t i = 0; i < dag->edge_count; i++)
        has_bytes |= dag->edges[i].is_in_bytes;
    dag->is_in_seconds |= has_bytes;
    if (has_bytes && dag->site_count > 1 && (!reader->hosts || reader->hosts->has_assumed_links))
        dag_add_note(dag, format_text("Links that no hosts file gives are taken to have %.0f us "
                                      "and %.0f MB/s.",
                                      ASSUMED_LINK.latency * 1e6, ASSUMED_LINK.bandwidth / 1e6));
}

struct dag dag_read(const char *path, const struct cluster *hosts)
{
    const struct text_file file = text_file_read(path);
    struct dag_reader reader = {.hosts = hosts};
    const struct node root = parse_json(&file, &reader.cost_lists);
    free(file.text);
    if (node_member(&root, "workflow").value && !node_member(&root, "tasks").value)
        read_workflow(&reader, &root);
    else
        read_task_graph(&reader, &root);
    json_decref(root.value);
    cost_lists_free(&reader.cost_lists);
    name_index_free(&reader.tasks);
    dag_order_tasks(&reader.dag, file.name);
    note_links(&reader);
    return reader.dag;
}
