/* The schedule as a table, and as JSON. */
#include "place/dag/formats.h"

#include "tool/ending.h"
#include "tool/table.h"

#include <jansson.h>
#include <math.h>
#include <stdlib.h>

enum {
    SCHEDULE_VERSION = 1,
    WIDEST_NAME = 120,
    JSON_DIGITS = 15,
};

static void add_name(struct table *table, const char *heading, const char *name)
{
    char *cell = shortened(name, WIDEST_NAME);
    table_add_text(table, heading, cell);
    free(cell);
}

void print_schedule_text(FILE *stream, const struct dag *dag, const struct schedule *schedule,
                         size_t width)
{
    const double makespan = schedule->makespan;
    struct table table = {0};
    double busy = 0;
    for (size_t i = 0; i < dag->task_count; i++) {
        const struct booking *booking = &schedule->bookings[schedule->order[i]];
        char *processor = processor_name(dag, booking->processor);
        table_add_row(&table);
        add_name(&table, "Task", dag->tasks[schedule->order[i]].name);
        table_add_figure(&table, "Rank", say_moment(booking->rank, makespan).text);
        add_name(&table, "Processor", processor);
        table_add_figure(&table, "Start", say_moment(booking->start, makespan).text);
        table_add_figure(&table, "Finish", say_moment(booking->finish, makespan).text);
        free(processor);
        busy += booking->finish - booking->start;
    }
    table_print(&table, stream);
    table_free(&table);

    /* These come last, so that they are still on the screen after a long table. */
    fputc('\n', stream);
    if (makespan > 0) {
        print_gantt_text(stream, dag, schedule, width);
        fputc('\n', stream);
    }
    for (size_t i = 0; i < dag->note_count; i++)
        fprintf(stream, "%s\n", dag->notes[i]);
    fprintf(stream, "Makespan %s%s: %s", say_moment(makespan, makespan).text,
            dag->is_in_seconds ? " s" : "", say_extent(dag).text);
    if (makespan > 0)
        fprintf(stream, ", busy for %s of the time",
                say_percent(busy / makespan / (double)dag->processor_count).text);
    fputc('\n', stream);
}

/* 80, and not 80.0. */
static json_t *json_time(double time)
{
    return time == floor(time) && time < pow(10, JSON_DIGITS) ? json_integer((json_int_t)time)
                                                              : json_real(time);
}

static void append(json_t *list, json_t *value)
{
    if (json_array_append_new(list, value) < 0)
        die(EXIT_OWN_ERROR, "out of memory");
}

void print_schedule_json(FILE *stream, const struct dag *dag, const struct schedule *schedule)
{
    json_t *notes = json_array();
    json_t *processors = json_array();
    json_t *tasks = json_array();
    for (size_t i = 0; i < dag->note_count; i++)
        append(notes, json_string(dag->notes[i]));
    for (uint32_t i = 0; i < dag->processor_count; i++) {
        char *name = processor_name(dag, i);
        append(processors, json_string(name));
        free(name);
    }
    for (size_t i = 0; i < dag->task_count; i++) {
        const struct booking *booking = &schedule->bookings[schedule->order[i]];
        append(tasks,
               json_pack("{s:s, s:o, s:O, s:s, s:o, s:o}", "name",
                         dag->tasks[schedule->order[i]].name, "rank", json_time(booking->rank),
                         "processor", json_array_get(processors, booking->processor), "host",
                         dag->sites[booking->site].name, "start", json_time(booking->start),
                         "finish", json_time(booking->finish)));
    }
    json_t *root =
        json_pack("{s:i, s:o, s:s?, s:o, s:o, s:o}", "version", SCHEDULE_VERSION, "makespan",
                  json_time(schedule->makespan), "unit", dag->is_in_seconds ? "s" : NULL, "notes",
                  notes, "processors", processors, "tasks", tasks);
    if (!root)
        die(EXIT_OWN_ERROR, "out of memory");
    json_dumpf(root, stream, JSON_INDENT(2) | JSON_REAL_PRECISION(JSON_DIGITS));
    fputc('\n', stream);
    json_decref(root);
}
