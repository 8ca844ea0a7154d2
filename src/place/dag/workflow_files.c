#include "place/dag/workflow_files.h"

#include "tool/arrays.h"
#include "tool/ending.h"

#include <stdlib.h>
#include <strings.h>

struct file {
    double bytes;
    size_t first_write, write_count;
};

struct use {
    uint32_t file, task;
    double bytes; /* as this task saw it, since a name may be used again */
};

struct uses {
    struct use *all;
    size_t count;
};

struct files {
    struct name_index index;
    struct file *all;
    size_t count;
    struct uses reads, writes;
    bool lacks_sizes;
};

static uint32_t find_or_add_file(struct files *files, const char *name)
{
    const uint32_t known = name_index_find(&files->index, name);
    if (known < files->count)
        return known;
    files->all = grow(files->all, files->count, sizeof *files->all);
    files->all[files->count] = (struct file){0};
    name_index_put(&files->index, name, (uint32_t)files->count);
    return (uint32_t)files->count++;
}

static void add_use(struct uses *uses, struct use use)
{
    uses->all = grow(uses->all, uses->count, sizeof *uses->all);
    uses->all[uses->count++] = use;
}

/* The schemas before 1.4 speak of KB, but WfCommons' own converter takes `size` for bytes. */
static double size_of(const struct node *file)
{
    const struct node size = node_member_or(file, "sizeInBytes", "size");
    return node_amount(&size);
}

static void read_sizes(struct files *files, const struct node *sizes)
{
    for (size_t i = 0; i < node_length(sizes); i++) {
        const struct node file = node_element(sizes, i);
        const struct node id = node_member_or(&file, "id", "name");
        struct words spare;
        const uint32_t number = find_or_add_file(files, node_name(&id, &spare));
        files->all[number].bytes = size_of(&file);
    }
}

/* From 1.5 on, a task has two lists of ids. */
static void read_ids(struct files *files, const struct node *ids, uint32_t task, bool has_sizes,
                     struct uses *uses)
{
    for (size_t i = 0; i < node_length(ids); i++) {
        const struct node id = node_element(ids, i);
        struct words spare;
        const char *name = node_name(&id, &spare);
        if (has_sizes && name_index_find(&files->index, name) == NOT_INDEXED)
            die_in(&id, "unknown file '%s'%s", name, name_index_guess(&files->index, name).text);
        files->lacks_sizes |= !has_sizes;
        const uint32_t file = find_or_add_file(files, name);
        add_use(uses, (struct use){file, task, files->all[file].bytes});
    }
}

/* Before that, it has one list of objects. */
static void read_linked_file(struct files *files, const struct node *file, uint32_t task)
{
    const struct node link = node_member(file, "link");
    const struct node name = node_member_or(file, "name", "id");
    const char *folder = json_string_value(node_member(file, "path").value);
    struct words spare;
    const char *way = node_name(&link, &spare);
    const bool is_input = strcasecmp(way, "input") == 0;
    if (!is_input && strcasecmp(way, "output") != 0)
        die_in(&link, "should be \"input\" or \"output\"");
    char *path = format_text("%s%s", folder ? folder : "", node_name(&name, &spare));
    const uint32_t number = find_or_add_file(files, path);
    free(path);
    add_use(is_input ? &files->reads : &files->writes, (struct use){number, task, size_of(file)});
}

static int compare_uses(const void *left, const void *right)
{
    const struct use *a = left;
    const struct use *b = right;
    return a->file != b->file ? ORDER(a->file, b->file) : ORDER(a->task, b->task);
}

static void sort_uses(struct uses *uses)
{
    sort(uses->all, uses->count, sizeof *uses->all, compare_uses);
    size_t kept = 0;
    for (size_t i = 0; i < uses->count; i++)
        if (kept == 0 || compare_uses(&uses->all[kept - 1], &uses->all[i]) != 0)
            uses->all[kept++] = uses->all[i];
    uses->count = kept;
}

static struct files read_files(const struct node *tasks, const struct node *sizes)
{
    struct files files = {.all = grow(NULL, 0, sizeof *files.all)};
    read_sizes(&files, sizes);
    const bool has_sizes = files.count > 0;
    for (uint32_t i = 0; i < node_length(tasks); i++) {
        const struct node task = node_element(tasks, i);
        const struct node inputs = node_member(&task, "inputFiles");
        const struct node outputs = node_member(&task, "outputFiles");
        const struct node linked = node_member(&task, "files");
        read_ids(&files, &inputs, i, has_sizes, &files.reads);
        read_ids(&files, &outputs, i, has_sizes, &files.writes);
        for (size_t j = 0; j < node_length(&linked); j++) {
            const struct node file = node_element(&linked, j);
            read_linked_file(&files, &file, i);
        }
    }
    sort_uses(&files.reads);
    sort_uses(&files.writes);
    for (size_t i = 0; i < files.writes.count; i++) {
        struct file *file = &files.all[files.writes.all[i].file];
        if (file->write_count++ == 0)
            file->first_write = i;
    }
    return files;
}

static void infer_edges(struct dag *dag, const struct files *files)
{
    for (size_t i = 0; i < files->reads.count; i++) {
        const struct use *read = &files->reads.all[i];
        const struct file *file = &files->all[read->file];
        if (file->write_count != 1)
            continue;
        const uint32_t writer = files->writes.all[file->first_write].task;
        if (writer != read->task)
            dag_add_edge(dag, (struct edge){writer, read->task, 0, true});
    }
    if (dag->edge_count > 0)
        dag_add_note(dag, format_text("No task has parents or children, so each waits for the "
                                      "tasks that write its files."));
}

/* Goes through the fewer of writers and parents, since all tasks may write to one name. */
static void add_read(struct dag *dag, const struct files *files, const struct use *read)
{
    const struct file *file = &files->all[read->file];
    const struct task *task = &dag->tasks[read->task];
    if (file->write_count <= task->edge_count) {
        for (size_t i = file->first_write; i < file->first_write + file->write_count; i++) {
            struct edge *edge = dag_find_edge(dag, files->writes.all[i].task, read->task);
            if (edge)
                edge->amount += files->writes.all[i].bytes;
        }
        return;
    }
    for (uint32_t i = task->first_edge; i < task->first_edge + task->edge_count; i++) {
        const struct use wanted = {read->file, dag->edges[i].from, 0};
        const struct use *write = bsearch(&wanted, &files->writes.all[file->first_write],
                                          file->write_count, sizeof wanted, compare_uses);
        if (write)
            dag->edges[i].amount += write->bytes;
    }
}

void weigh_edges(struct dag *dag, const struct node *tasks, const struct node *sizes)
{
    struct files files = read_files(tasks, sizes);
    if (dag->edge_count == 0)
        infer_edges(dag, &files);
    struct edge listed_at_both_ends;
    dag_sort_edges(dag, &listed_at_both_ends);
    for (size_t i = 0; i < files.reads.count; i++)
        add_read(dag, &files, &files.reads.all[i]);
    if (files.lacks_sizes)
        dag_add_note(dag, format_text("The workflow gives no sizes, so its files count as empty."));
    name_index_free(&files.index);
    free(files.all);
    free(files.reads.all);
    free(files.writes.all);
}
