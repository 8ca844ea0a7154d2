/* Hosts files, task graphs and workflows: read, scheduled, and printed in every format. */
#include "blocks.h"
#include "playpen.h"

#include "place/dag/formats.h"

#include <jansson.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_ITEMS = 6,
    MOST_PRINTED_PROCESSORS = 1000,
};

static char text[4 * PLAYPEN_TEXT_BYTES];
static size_t length;

/* Has ' for ". */
static void add(const char *part)
{
    for (; *part != '\0' && length + 1 < sizeof text; part++)
        text[length++] = (char)(*part == '\'' ? '"' : *part);
}

/* A piece of the valid file is rarely followed by something else. */
static void add_piece(const char *part)
{
    static const char *const words[] = {"\r\n", "/*", "*/",   "//",  "#",  ",",        "=", "\"",
                                        "\\",   ":",  "null", "@",   "^",  "\xc2\xa0", "*", "[",
                                        "]",    "{",  "}",    "e99", "-1", "\\u0000",  NULL};
    add(part);
    if (input_rarely() && input_below(8) == 0)
        length = input_text(text, length, sizeof text, words);
}

static void add_amount(void)
{
    static const char *const amounts[] = {"1", "0",    "2.5",    "0.1",
                                          "7", "1e18", "1e-320", "3.000000000000000000000000"};
    add_piece(ONE_OF(amounts));
}

static void add_task_name(unsigned number)
{
    static const char *const names[MOST_ITEMS] = {
        "'a'", "'<x>\\u001b'", "'\xe6\x97\xa5\xe6\x9c\xac and a long name'", "4", "'e'", "'f'"};
    add_piece(names[number % MOST_ITEMS]);
}

static void save(const char *name)
{
    playpen_write(name, text, input_garble(text, length));
    length = 0;
}

static void draw_hosts(void)
{
    static const char *const lines[] = {
        "p speed=2 cpus=0.5\n",
        "ann@P:2\n",
        "^q\n",
        "version 1\n",
        "rank 0=q slot=1\n",
        "fd00::1 max-slots = 40\n",
        "link * * latency=2 us bandwidth=1Gbit/s\n",
        "link p q.x bandwidth=3KiB/s\n",
        "link q * latency=1s\n",
    };
    add_piece("p\nq slots=2\n");
    for (unsigned left = input_below(MOST_ITEMS); left > 0; left--)
        add_piece(ONE_OF(lines));
    save("b");
}

static void draw_task_graph(unsigned count)
{
    add_piece(input_either() ? "{'tasks': [" : "{'processors': ['p', 'q'], 'tasks': [");
    for (unsigned i = 0; i < count; i++) {
        const bool is_list = input_either();
        add("{'name': ");
        add_task_name(i);
        add(is_list ? ", 'cost': [1, " : ", 'cost': ");
        add_amount();
        add_piece(is_list ? "]}," : "},");
    }
    add("], 'edges': [");
    for (unsigned i = 1; i < count; i++) {
        add("{'from': ");
        add_task_name(input_below(input_rarely() ? count : i));
        add(", 'to': ");
        add_task_name(i);
        add(input_either() ? ", 'bytes': " : ", 'cost': ");
        add_amount();
        add_piece("},");
    }
    add("]}");
}

static void draw_workflow(unsigned count, bool is_split)
{
    static const char *const files[] = {
        ", 'files': [{'name': 'f', 'link': 'input', 'size': 9}]},",
        ", 'files': [{'name': 'f', 'link': 'output', 'sizeInBytes': 9}]},",
        ", 'inputFiles': ['f']},",
        ", 'outputFiles': ['f', 'f']},",
    };
    add_piece(is_split ? "{'workflow': {'specification': {'tasks': [" : "{'workflow': {'jobs': [");
    for (unsigned i = 0; i < count; i++) {
        add(is_split ? "{'id': " : "{'runtime': 2, 'machine': 'p', 'name': ");
        add_task_name(i);
        add(input_rarely() ? ", 'children': [" : ", 'parents': [");
        if (i > 0 && input_either())
            add_task_name(input_below(i));
        add("]");
        add_piece(ONE_OF(files));
    }
    if (is_split) {
        add_piece("], 'files': [{'id': 'f', 'sizeInBytes': 5}]}, 'execution': {'tasks': [");
        for (unsigned i = 0; i < count; i++) {
            add("{'id': ");
            add_task_name(i);
            add(", 'machines': ['p'], 'runtimeInSeconds': ");
            add_amount();
            add("},");
        }
    }
    add("], 'machines': [{'nodeName': 'p', 'cpu': {'count': 3, 'speed': ");
    add_amount();
    add(is_split ? "}}]}}}" : "}}]}}");
}

static void print_everything(const struct dag *dag, const struct schedule *schedule)
{
    char *output = NULL;
    size_t size = 0;
    FILE *stream = open_memstream(&output, &size);
    print_schedule_json(stream, dag, schedule);
    EXPECT(fflush(stream) == 0);
    json_t *root = json_loadb(output, size, 0, NULL);
    EXPECT(json_array_size(json_object_get(root, "tasks")) == dag->task_count);
    json_decref(root);
    print_schedule_text(stream, dag, schedule, 40 + input_below(100));
    EXPECT(fflush(stream) == 0);
    const size_t picture = size;
    print_gantt_svg(stream, dag, schedule);
    EXPECT(fclose(stream) == 0 && !strchr(output, '\x1b'));
    EXPECT(!strstr(output + picture, "<x>") && !strstr(output + picture, "nan'"));
    free(output);
}

static void schedule_files(char **words)
{
    (void)words;
    const bool has_hosts = input_either();
    struct cluster hosts = has_hosts ? cluster_read("b") : (struct cluster){0};
    struct dag dag = dag_read("a", has_hosts ? &hosts : NULL);
    struct schedule schedule = schedule_tasks(&dag);
    EXPECT(isfinite(schedule.makespan));
    for (size_t i = 0; i < dag.edge_count; i++)
        EXPECT(schedule.bookings[dag.edges[i].from].finish <=
               schedule.bookings[dag.edges[i].to].start);
    if (dag.processor_count <= MOST_PRINTED_PROCESSORS)
        print_everything(&dag, &schedule);
    target_reached(has_hosts ? "schedule on hosts" : "schedule");
    schedule_free(&schedule);
    dag_free(&dag);
    cluster_free(&hosts);
}

static void play(void)
{
    const unsigned kind = input_below(3);
    const unsigned count = 1 + input_below(MOST_ITEMS);
    if (kind == 0)
        draw_task_graph(count);
    else
        draw_workflow(count, kind == 2);
    save("a");
    draw_hosts();

    blocks_begin();
    const bool has_returned = playpen_call(schedule_files, NULL) == PLAYPEN_RETURNED;
    EXPECT(blocks_end() == 0 || !has_returned);
    if (has_returned)
        target_reached(kind == 0 ? "task graph" : kind == 1 ? "older workflow" : "workflow");
    else
        target_reached("refusal");
}

static void run_input(void)
{
    playpen_visit(play);
}

const struct target target = {
    .prepare = playpen_prepare,
    .run = run_input,
    .milestones = (const char *const[]){"refusal", "schedule", "schedule on hosts", "task graph",
                                        "older workflow", "workflow", NULL},
};
