#include "sched/client/commands.h"
#include "sched/client/overview.h"
#include "tool/arrays.h"
#include "tool/table.h"
#include "tool/words.h"

#include <jansson.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* A script waits until the mesh gives a silent node up. A person would rather look again. */
#define PATIENCE (5 * AV_SECOND)
#define PATIENCE_AT_TERMINAL AV_SECOND

enum {
    JSON_VERSION = 1
};

static const char *node_state(const struct node_view *node)
{
    return node->card.silent_since ? "unreachable" : "up";
}

static bool has_exit_status(const struct job_record *record)
{
    return record->state == JOB_DONE || record->state == JOB_CANCELLED;
}

static json_t *json_figure(double figure)
{
    return isfinite(figure) ? json_real(figure) : json_null();
}

static const char *text_or_null(const char *text)
{
    return text[0] ? text : NULL;
}

static json_t *json_of_node(const struct node_view *node)
{
    const bool has_memory = node->available_bytes >= 0 && node->available_bytes < (double)INT64_MAX;
    return json_pack(
        "{ss ss ss ss so so so so so ss? so ss?}", "name", node->card.name, "address",
        node->card.address, "hostname", node->card.hostname, "state", node_state(node), "cpus",
        json_figure(node->cpus), "load", json_figure(node->load), "pressure",
        json_figure(node->pressure), "available_bytes",
        has_memory ? json_integer((json_int_t)node->available_bytes) : json_null(), "age_seconds",
        json_figure(node->age), "policy", text_or_null(node->policy), "criu",
        node->criu == CRIU_UNKNOWN ? json_null() : json_boolean(node->criu == CRIU_WORKS),
        "criu_error", text_or_null(node->why_not));
}

static json_t *json_of_job(const struct nodes *nodes, const struct listed_job *job)
{
    const struct job_record *record = &job->record;
    return json_pack(
        "{ss ss ss ss ss so so sI ss? sI}", "id", record->id, "node",
        node_name(nodes, record->node), "address", record->node, "state", job->state, "command",
        record->command, "pid", record->pid ? json_integer(record->pid) : json_null(),
        "exit_status", has_exit_status(record) ? json_integer(record->exit_status) : json_null(),
        "moves", (json_int_t)record->moves, "last_error", text_or_null(record->last_error),
        "submitted", (json_int_t)(record->submitted / AV_SECOND));
}

static void print_json(const struct overview *overview)
{
    json_t *nodes = json_array();
    json_t *jobs = json_array();
    for (size_t i = 0; i < overview->nodes.count; i++)
        json_array_append_new(nodes, json_of_node(&overview->nodes.at[i]));
    for (size_t i = 0; i < overview->jobs.count; i++)
        json_array_append_new(jobs, json_of_job(&overview->nodes, overview->jobs.items[i]));
    json_t *all = json_pack("{si so so}", "version", JSON_VERSION, "nodes", nodes, "jobs", jobs);
    json_dumpf(all, stdout, JSON_INDENT(2) | JSON_REAL_PRECISION(4));
    puts("");
    json_decref(all);
}

static void print_nodes(const struct nodes *nodes)
{
    struct table table = {0};
    for (const struct node_view *node = nodes->at; node < nodes->at + nodes->count; node++) {
        table_add_row(&table);
        table_add_text(&table, "Node", node->card.name);
        table_add_text(&table, "Address", node->card.address);
        table_add_text(&table, "State", node_state(node));
        table_add_figure(&table, "CPUs", say_ratio(node->cpus).text);
        table_add_figure(&table, "Load", say_ratio(node->load).text);
        table_add_figure(&table, "Pressure", say_percent(node->pressure).text);
        table_add_figure(&table, "Free", say_bytes(node->available_bytes).text);
        table_add_figure(&table, "Age", say_time(node->age * AV_SECOND).text);
        table_add_text(&table, "Policy", node->policy[0] ? node->policy : NO_FIGURE);
        table_add_text(&table, "CRIU",
                       node->criu == CRIU_UNKNOWN ? NO_FIGURE
                       : node->criu == CRIU_WORKS ? "yes"
                                                  : "no");
    }
    table_print(&table, stdout);
    table_free(&table);
}

/* Each reason once, with the first node that has it. */
static void print_criu_errors(const struct nodes *nodes)
{
    for (size_t i = 0; i < nodes->count; i++) {
        size_t before = 0;
        size_t after = 0;
        for (size_t j = 0; j < nodes->count; j++)
            if (j != i && strcmp(nodes->at[i].why_not, nodes->at[j].why_not) == 0)
                ++*(j < i ? &before : &after);
        if (nodes->at[i].criu == CRIU_FAILS && before == 0)
            printf("Jobs can't move from or to %s%s: %s\n", nodes->at[i].card.name,
                   after ? say(" and %zu more", after).text : "", nodes->at[i].why_not);
    }
}

static void print_jobs(const struct overview *overview)
{
    struct table table = {0};
    for (size_t i = 0; i < overview->jobs.count; i++) {
        const struct listed_job *job = overview->jobs.items[i];
        const struct job_record *record = &job->record;
        table_add_row(&table);
        table_add_text(&table, "Job", record->id);
        table_add_text(&table, "Node", node_name(&overview->nodes, record->node));
        table_add_text(&table, "State", job->state);
        table_add_figure(&table, "PID", record->pid ? say_number(record->pid).text : NO_FIGURE);
        table_add_figure(&table, "Status",
                         has_exit_status(record) ? say_number(record->exit_status).text
                                                 : NO_FIGURE);
        table_add_figure(&table, "Moves", say_number(record->moves).text);
        table_add_text(&table, "Command", record->command);
    }
    puts(table.row_count ? "" : "\nThere are no jobs.");
    if (table.row_count)
        table_print(&table, stdout);
    table_free(&table);
    for (size_t i = 0; i < overview->jobs.count; i++) {
        const struct job_record *record = overview->jobs.items[i];
        if (record->last_error[0] && (!job_is_over(record) || record->state == JOB_LOST))
            printf("Job %s %s: %s\n", record->id,
                   record->state == JOB_LOST ? "is lost" : "could not be moved",
                   record->last_error);
    }
}

static int compare_jobs(const void *one, const void *other)
{
    const struct job_record *a = *(void *const *)one;
    const struct job_record *b = *(void *const *)other;
    return a->submitted != b->submitted ? ORDER(a->submitted, b->submitted) : strcmp(a->id, b->id);
}

int status_command(const struct command_line *line)
{
    struct session session = session_open();
    struct overview overview =
        take_overview(&session, line->operand_count ? line->operands[0] : NULL,
                      isatty(STDOUT_FILENO) ? PATIENCE_AT_TERMINAL : PATIENCE);
    sort(overview.jobs.items, overview.jobs.count, sizeof *overview.jobs.items, compare_jobs);
    if (option_value(line, "json")) {
        print_json(&overview);
    } else {
        print_nodes(&overview.nodes);
        print_criu_errors(&overview.nodes);
        print_jobs(&overview);
    }
    overview_free(&overview);
    return EXIT_SUCCESS;
}
