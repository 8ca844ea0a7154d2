/* WfCommons' WfFormat. Up to 1.4 a task is one object; from 1.5 on it has one in `specification`
 * and one in `execution`. What the file holds decides, and not the version that it claims. */
#include "place/dag/workflow_files.h"
#include "tool/arrays.h"
#include "tool/ending.h"

#include <math.h>
#include <stdlib.h>

struct machines {
    struct name_index index;
    double *speeds; /* on the sites' scale */
};

/* 0 if it is unknown. */
static double cpu_figure(const struct node *machine, const char *key, const char *older_key,
                         double most)
{
    const struct node cpu = node_member(machine, "cpu");
    const struct node figure = node_member_or(&cpu, key, older_key);
    const double value = figure.value ? node_amount(&figure) : 0;
    if (value > most)
        die_in(&figure, "%g is over the limit of %g", value, most);
    return value < 1 ? 0 : value;
}

static double megahertz_of(const struct node *machine)
{
    return cpu_figure(machine, "speedInMHz", "speed", INFINITY);
}

/* The fastest machine has speed 1, unless the hosts file knows better. */
static struct machines read_machines(struct dag_reader *reader, const struct node *list)
{
    const size_t count = node_length(list);
    struct machines machines = {.speeds = allocate(count, sizeof *machines.speeds)};
    double fastest = 0;
    for (size_t i = 0; i < count; i++) {
        const struct node machine = node_element(list, i);
        fastest = fmax(fastest, megahertz_of(&machine));
    }
    for (uint32_t i = 0; i < count; i++) {
        const struct node machine = node_element(list, i);
        const struct node member = node_member(&machine, "nodeName");
        struct words spare;
        const char *name = node_name(&member, &spare);
        if (name_index_find(&machines.index, name) != NOT_INDEXED)
            continue;
        name_index_put(&machines.index, name, i);
        const double megahertz = megahertz_of(&machine);
        const struct host *host = reader->hosts ? cluster_find(reader->hosts, name) : NULL;
        machines.speeds[i] = host            ? host_speed_among(host, host->slots)
                             : megahertz > 0 ? megahertz / fastest
                                             : 1;
        if (!reader->hosts)
            dag_add_site(&reader->dag, format_text("%s", name),
                         (uint32_t)fmax(1, cpu_figure(&machine, "coreCount", "count", MOST_SLOTS)),
                         machines.speeds[i]);
    }
    if (reader->hosts)
        use_hosts(reader, NULL, reader->hosts->host_count);
    else if (count == 0)
        use_default_processors(&reader->dag);
    else
        dag_add_note(&reader->dag, format_text("The processors are the cores of the workflow's own "
                                               "machines; --hosts gives yours."));
    return machines;
}

static double recorded_speed(const struct machines *machines, const struct node *run)
{
    const json_t *named = node_member_or(run, "machines", "machine").value;
    const char *name = json_string_value(json_is_array(named) ? json_array_get(named, 0) : named);
    const uint32_t machine = name ? name_index_find(&machines->index, name) : NOT_INDEXED;
    return machine == NOT_INDEXED ? 1 : machines->speeds[machine];
}

/* Without `by_id`, the runs are the tasks themselves. */
static void read_runs(struct dag_reader *reader, const struct node *runs, bool by_id,
                      const struct machines *machines)
{
    struct dag *dag = &reader->dag;
    bool *has_run = allocate(dag->task_count, sizeof *has_run);
    size_t wide_count = 0;
    size_t untimed_count = 0;
    for (uint32_t i = 0; i < node_length(runs); i++) {
        const struct node run = node_element(runs, i);
        const struct node id = node_member(&run, "id");
        const struct node runtime = node_member_or(&run, "runtimeInSeconds", "runtime");
        const uint32_t task = by_id ? find_task(reader, &id) : i;
        if (has_run[task])
            die_in(&run, "is the second run of that task");
        has_run[task] = true;
        /* The WfCommons that wrote 1.3 left out a run time of 0. */
        if (runtime.value)
            dag->tasks[task].work = node_amount(&runtime) * recorded_speed(machines, &run);
        else if (++untimed_count == dag->task_count)
            die_in(&run, "has neither \"runtimeInSeconds\" nor \"runtime\", and no task has");
        wide_count += json_number_value(node_member_or(&run, "coreCount", "cores").value) > 1;
    }
    for (size_t i = 0; i < dag->task_count; i++)
        if (!has_run[i])
            die_in(runs, "has no run time for the task '%s'", dag->tasks[i].name);
    if (untimed_count > 0)
        dag_add_note(dag, format_text("%s no run time, which counts as 0.",
                                      say_count(untimed_count, "task has", "tasks have").text));
    if (wide_count > 0)
        dag_add_note(dag, format_text("%s several cores; here each task takes one processor.",
                                      say_count(wide_count, "task had", "tasks had").text));
    free(has_run);
}

static bool names_differ(const struct node *tasks)
{
    struct name_index seen = {0};
    bool differ = true;
    for (uint32_t i = 0; i < node_length(tasks) && differ; i++) {
        const char *name = json_string_value(json_object_get(node_element(tasks, i).value, "name"));
        differ = name && name_index_find(&seen, name) == NOT_INDEXED;
        if (differ)
            name_index_put(&seen, name, i);
    }
    name_index_free(&seen);
    return differ;
}

/* Before 1.5, files call parents by name or by id, and some give many tasks one name. */
static void name_older_tasks(struct dag_reader *reader, const struct node *tasks)
{
    const bool has_ids = json_object_get(node_element(tasks, 0).value, "id");
    name_tasks(reader, tasks, has_ids && !names_differ(tasks) ? "id" : "name");
    for (uint32_t i = 0; i < reader->dag.task_count; i++) {
        const char *id = json_string_value(json_object_get(node_element(tasks, i).value, "id"));
        if (id && name_index_find(&reader->tasks, id) == NOT_INDEXED)
            name_index_put(&reader->tasks, id, i);
    }
}

static void read_kin(struct dag_reader *reader, const struct node *tasks)
{
    for (uint32_t i = 0; i < reader->dag.task_count; i++) {
        const struct node task = node_element(tasks, i);
        const struct node parents = node_member(&task, "parents");
        const struct node children = node_member(&task, "children");
        for (size_t j = 0; j < node_length(&parents); j++) {
            const struct node parent = node_element(&parents, j);
            dag_add_edge(&reader->dag, (struct edge){find_task(reader, &parent), i, 0, true});
        }
        for (size_t j = 0; j < node_length(&children); j++) {
            const struct node child = node_element(&children, j);
            dag_add_edge(&reader->dag, (struct edge){i, find_task(reader, &child), 0, true});
        }
    }
}

void read_workflow(struct dag_reader *reader, const struct node *root)
{
    const struct node workflow = node_member(root, "workflow");
    const struct node specification = node_member(&workflow, "specification");
    const struct node execution = node_member(&workflow, "execution");
    const bool is_split = specification.value;
    if (is_split && !execution.value)
        die_in(&execution, "is missing, so the tasks have no run times");
    const struct node *plan = is_split ? &specification : &workflow;
    const struct node *record = is_split ? &execution : &workflow;
    const struct node tasks = node_member_or(plan, "tasks", "jobs");
    const struct node runs = node_member_or(record, "tasks", "jobs");
    const struct node machine_list = node_member(record, "machines");
    const struct node sizes = node_member(plan, "files");

    reader->dag.is_in_seconds = true;
    if (is_split)
        name_tasks(reader, &tasks, "id");
    else
        name_older_tasks(reader, &tasks);
    struct machines machines = read_machines(reader, &machine_list);
    read_runs(reader, &runs, is_split, &machines);
    name_index_free(&machines.index);
    free(machines.speeds);
    read_kin(reader, &tasks);
    weigh_edges(&reader->dag, &tasks, &sizes);
}
