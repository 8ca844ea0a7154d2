/* Our own form of file: processors, tasks with costs, and edges. */
#include "place/dag/reader.h"

#include "tool/arrays.h"
#include "tool/ending.h"
#include "util/spelling.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    TASK_GRAPH_VERSION = 1
};

/* NULL ends each. */
static const char *const root_keys[] = {"processors", "tasks", "edges", "version", NULL};
static const char *const task_keys[] = {"name", "cost", NULL};
static const char *const edge_keys[] = {"from", "to", "cost", "bytes", NULL};
static const char *const rare_keys[] = {"version", "bytes", NULL};
static const char *const keys_for_people[] = {"name", "label", "description", "comment", NULL};

static bool is_among(const char *key, const char *const *keys)
{
    while (*keys && strcmp(key, *keys) != 0)
        keys++;
    return *keys;
}

/* A slip must not drop the edges unseen, so it is refused. Of other keys, the first gets a note. */
static void check_keys(struct dag *dag, const struct node *object, const char *const *known,
                       bool *has_noted)
{
    for (void *entry = json_object_iter(object->value); entry;
         entry = json_object_iter_next(object->value, entry)) {
        const char *key = json_object_iter_key(entry);
        if (is_among(key, known) || is_among(key, keys_for_people) || *key == '_' || *key == '$')
            continue;
        struct av_guess guess = {.typed = key, .typed_length = strlen(key)};
        for (const char *const *other = known; *other; other++)
            if (!json_object_get(object->value, *other) && !is_among(*other, rare_keys))
                av_guess_offer(&guess, *other);
        if (guess.best)
            die_in(object, "unknown key '%s'%s", key, say_guess(guess.best).text);
        if (!*has_noted)
            dag_add_note(dag, format_text("Unknown keys%s%s, such as '%.60s', are ignored.",
                                          object->parent ? " in " : "",
                                          object->parent ? object->parent->key : "", key));
        *has_noted = true;
    }
}

static size_t list_length(const struct dag_reader *reader, const json_t *cost)
{
    const struct cost_list *lifted = cost_list_of(&reader->cost_lists, cost);
    return lifted ? lifted->count : json_array_size(cost);
}

/* That of the first task with a list of costs, or 0. */
static size_t count_costs(const struct dag_reader *reader, const struct node *tasks)
{
    size_t count = 0;
    for (size_t i = 0; i < node_length(tasks) && count == 0; i++)
        count = list_length(reader, json_object_get(node_element(tasks, i).value, "cost"));
    return count;
}

static uint32_t find_processors_host(const struct cluster *hosts, const struct node *processor,
                                     const char *name)
{
    const struct host *host = cluster_find(hosts, name);
    if (host)
        return (uint32_t)(host - hosts->hosts);
    struct av_guess guess = {.typed = name, .typed_length = strlen(name)};
    for (size_t i = 0; i < hosts->host_count; i++)
        av_guess_offer(&guess, hosts->hosts[i].name);
    die_in(processor, "unknown host '%s': it has costs, and the hosts file doesn't list it%s", name,
           guess.best ? say_guess(guess.best).text : "; rename it, or leave --hosts out");
}

static void name_processors(struct dag_reader *reader, const struct node *list)
{
    const size_t count = node_length(list);
    if (count == 0 || count > MOST_HOSTS)
        die_in(list, "has %zu names, and should have from 1 to %d", count, MOST_HOSTS);
    struct name_index seen = {0};
    uint32_t *chosen = allocate(count, sizeof *chosen);
    for (uint32_t i = 0; i < count; i++) {
        const struct node processor = node_element(list, i);
        struct words spare;
        const char *name = node_name(&processor, &spare);
        if (reader->hosts) {
            chosen[i] = find_processors_host(reader->hosts, &processor, name);
            name = reader->hosts->hosts[chosen[i]].name;
        } else {
            dag_add_site(&reader->dag, format_text("%s", name), 1, 1);
        }
        if (name_index_find(&seen, name) != NOT_INDEXED)
            die_in(&processor, "processors[%u] is also called '%s'", name_index_find(&seen, name),
                   name);
        name_index_put(&seen, name, i);
    }
    if (reader->hosts)
        use_hosts(reader, chosen, count);
    free(chosen);
    name_index_free(&seen);
}

static size_t count_processors(const struct node *number)
{
    const double count = node_amount(number);
    if (count < 1 || count > MOST_HOSTS || count != floor(count))
        die_in(number, "should be a list of names, or a whole number from 1 to %d", MOST_HOSTS);
    return (size_t)count;
}

static void read_processors(struct dag_reader *reader, const struct node *processors,
                            size_t cost_count)
{
    const bool has_names = processors->value && !json_is_number(processors->value);
    if (reader->hosts && (cost_count == 0 || !has_names))
        use_hosts(reader, NULL, reader->hosts->host_count);
    else if (has_names)
        name_processors(reader, processors);
    else if (processors->value)
        use_numbered_processors(&reader->dag, count_processors(processors));
    else if (cost_count > 0)
        use_numbered_processors(&reader->dag, cost_count);
    else
        use_default_processors(&reader->dag);
}

static void read_cost(const struct dag_reader *reader, const struct node *cost, struct task *task)
{
    struct cost_list *lifted = cost_list_of(&reader->cost_lists, cost->value);
    if (!lifted && !json_is_array(cost->value)) {
        task->work = node_amount(cost);
        return;
    }
    const size_t count = reader->dag.site_count;
    if (list_length(reader, cost->value) != count)
        die_in(cost, "has %s for %s; give one for each, or one number for all",
               say_count(list_length(reader, cost->value), "cost", "costs").text,
               (reader->hosts ? say_count(count, "host", "hosts")
                              : say_count(count, "processor", "processors"))
                   .text);
    if (lifted) {
        task->costs = lifted->costs;
        lifted->costs = NULL;
        return;
    }
    task->costs = allocate(count, sizeof *task->costs);
    for (size_t i = 0; i < count; i++) {
        const struct node element = node_element(cost, i);
        task->costs[i] = node_amount(&element);
    }
}

static struct edge read_edge(const struct dag_reader *reader, const struct node *object)
{
    const struct node from = node_member(object, "from");
    const struct node to = node_member(object, "to");
    const struct node cost = node_member(object, "cost");
    const struct node bytes = node_member(object, "bytes");
    struct edge edge = {.from = find_task(reader, &from), .is_in_bytes = bytes.value};
    edge.to = find_task(reader, &to);
    if (!cost.value == !bytes.value)
        die_in(object, "the edge from '%s' to '%s' has %s", reader->dag.tasks[edge.from].name,
               reader->dag.tasks[edge.to].name,
               cost.value ? "both a cost and bytes; keep one"
                          : "no cost; give \"cost\", which may be 0, or \"bytes\"");
    edge.amount = node_amount(bytes.value ? &bytes : &cost);
    return edge;
}

static void refuse_second_edge(const struct dag_reader *reader, const struct node *edges,
                               struct edge doubled)
{
    size_t first = SIZE_MAX;
    for (size_t i = 0; i < node_length(edges); i++) {
        const struct node object = node_element(edges, i);
        const struct edge edge = read_edge(reader, &object);
        if (edge.from != doubled.from || edge.to != doubled.to)
            continue;
        if (first != SIZE_MAX)
            die_in(&object, "edges[%zu] also leads from '%s' to '%s'; make one edge of them", first,
                   reader->dag.tasks[edge.from].name, reader->dag.tasks[edge.to].name);
        first = i;
    }
}

void read_task_graph(struct dag_reader *reader, const struct node *root)
{
    struct dag *dag = &reader->dag;
    const struct node version = node_member(root, "version");
    const struct node processors = node_member(root, "processors");
    const struct node tasks = node_member(root, "tasks");
    const struct node edges = node_member(root, "edges");
    if (version.value && node_amount(&version) > TASK_GRAPH_VERSION)
        die_in(&version, "this anyverbs reads version %d; use a newer one", TASK_GRAPH_VERSION);
    check_keys(dag, root, root_keys, &(bool){false});
    if (!tasks.value)
        die_in(root, "has neither \"tasks\", as a task graph does, nor WfCommons' \"workflow\"");

    bool has_noted = false;
    for (size_t i = 0; i < node_length(&tasks); i++) {
        const struct node task = node_element(&tasks, i);
        check_keys(dag, &task, task_keys, &has_noted);
    }
    name_tasks(reader, &tasks, "name");
    read_processors(reader, &processors, count_costs(reader, &tasks));
    for (size_t i = 0; i < dag->task_count; i++) {
        const struct node task = node_element(&tasks, i);
        const struct node cost = node_member(&task, "cost");
        read_cost(reader, &cost, &dag->tasks[i]);
    }

    has_noted = false;
    for (size_t i = 0; i < node_length(&edges); i++) {
        const struct node edge = node_element(&edges, i);
        check_keys(dag, &edge, edge_keys, &has_noted);
        dag_add_edge(dag, read_edge(reader, &edge));
    }
    struct edge doubled;
    if (!dag_sort_edges(dag, &doubled))
        refuse_second_edge(reader, &edges, doubled);
}
