/* The Gantt chart for a terminal. A task with room gets a bar; other cells show their load. */
#include "place/dag/formats.h"

#include "tool/arrays.h"
#include "tool/ending.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_ROWS = 32,
    NARROWEST_BAR = 3,
    NARROWEST_CUT_NAME = 7,
    COLUMNS_PER_TICK = 10,
    BORDERS = 3, /* " |" and "|" */
};

struct cell {
    double busy;           /* summed over the row's processors */
    const char *task_name; /* of the bar that begins here, or NULL */
    size_t bar_width;
};

struct chart {
    struct chart_lanes lanes;
    size_t lanes_per_row, row_count;
    char *labels[MOST_ROWS];
    size_t label_width, column_count;
    struct cell *cells;
    bool has_shades;
};

static size_t lanes_in_row(const struct chart *chart, size_t row)
{
    const size_t left = chart->lanes.count - row * chart->lanes_per_row;
    return left < chart->lanes_per_row ? left : chart->lanes_per_row;
}

static void label_rows(struct chart *chart, const struct dag *dag, size_t widest)
{
    for (size_t row = 0; row < chart->row_count; row++) {
        char *name = processor_name(dag, chart->lanes.processors[row * chart->lanes_per_row]);
        const size_t others = lanes_in_row(chart, row) - 1;
        char *label = format_text("%s%s", name, others > 0 ? say(" +%zu", others).text : "");
        chart->labels[row] = shortened(label, widest);
        if (text_width(chart->labels[row]) > chart->label_width)
            chart->label_width = text_width(chart->labels[row]);
        free(label);
        free(name);
    }
}

static void draw_task(struct chart *chart, const char *name, const struct booking *booking,
                      double makespan)
{
    const size_t row = chart->lanes.lane_of[booking->processor] / chart->lanes_per_row;
    struct cell *cells = &chart->cells[row * chart->column_count];
    const double left = booking->start / makespan * (double)chart->column_count;
    const double right = booking->finish / makespan * (double)chart->column_count;
    const size_t first = (size_t)round(left);
    const size_t width = (size_t)round(right) - first;
    if (lanes_in_row(chart, row) == 1 && width >= NARROWEST_BAR) {
        cells[first].task_name = name;
        cells[first].bar_width = width;
        return;
    }
    for (size_t column = (size_t)left; column < chart->column_count && (double)column < right;
         column++)
        cells[column].busy += fmin(right, (double)column + 1) - fmax(left, (double)column);
}

static void repeat(FILE *stream, char character, size_t count)
{
    for (; count > 0; count--)
        fputc(character, stream);
}

static void print_bar(FILE *stream, const struct cell *cell)
{
    const size_t room = cell->bar_width - 2;
    const bool has_name = room >= NARROWEST_CUT_NAME || text_width(cell->task_name) <= room;
    char *name = shortened(has_name ? cell->task_name : "", room);
    fprintf(stream, "[%s", name);
    repeat(stream, '=', room - text_width(name));
    fputc(']', stream);
    free(name);
}

static void print_row(FILE *stream, struct chart *chart, size_t row)
{
    const struct cell *cells = &chart->cells[row * chart->column_count];
    fputs(chart->labels[row], stream);
    repeat(stream, ' ', chart->label_width - text_width(chart->labels[row]));
    fputs(" |", stream);
    for (size_t column = 0; column < chart->column_count;) {
        const struct cell *cell = &cells[column];
        if (cell->task_name) {
            print_bar(stream, cell);
            column += cell->bar_width;
            continue;
        }
        const double load = cell->busy / (double)lanes_in_row(chart, row);
        fputc(load <= 0 ? ' ' : load < 1.0 / 3 ? '.' : load < 2.0 / 3 ? '+' : '#', stream);
        chart->has_shades |= load > 0;
        column++;
    }
    fputs("|\n", stream);
}

static void print_axis(FILE *stream, const struct chart *chart, double makespan)
{
    const double distance = tick_distance(makespan, 1 + chart->column_count / COLUMNS_PER_TICK);
    size_t printed = 0;
    repeat(stream, ' ', chart->label_width + 2);
    for (unsigned i = 0; i * distance <= makespan; i++) {
        const struct words label = say_moment(i * distance, makespan);
        const size_t length = strlen(label.text);
        size_t column = (size_t)round(i * distance / makespan * (double)chart->column_count);
        if (column == chart->column_count && length <= column)
            column -= length - 1;
        if ((i > 0 && column <= printed) || column + length > chart->column_count + 1)
            continue;
        repeat(stream, ' ', column - printed);
        fputs(label.text, stream);
        printed = column + length;
    }
    fputc('\n', stream);
}

void print_gantt_text(FILE *stream, const struct dag *dag, const struct schedule *schedule,
                      size_t width)
{
    struct chart chart = {.lanes = chart_lanes_of(dag, schedule)};
    chart.lanes_per_row = (chart.lanes.count + MOST_ROWS - 1) / MOST_ROWS;
    chart.row_count = (chart.lanes.count + chart.lanes_per_row - 1) / chart.lanes_per_row;
    label_rows(&chart, dag, width / 3);
    chart.column_count = width - chart.label_width - BORDERS;
    chart.cells = allocate(chart.row_count * chart.column_count, sizeof *chart.cells);
    for (size_t i = 0; i < dag->task_count; i++)
        draw_task(&chart, dag->tasks[i].name, &schedule->bookings[i], schedule->makespan);

    for (size_t row = 0; row < chart.row_count; row++) {
        print_row(stream, &chart, row);
        free(chart.labels[row]);
    }
    print_axis(stream, &chart, schedule->makespan);
    if (chart.has_shades)
        fputs("Busy: . under 1/3  + under 2/3  # more\n", stream);
    if (chart.lanes_per_row > 1)
        fprintf(stream, "A row is %zu processors.\n", chart.lanes_per_row);
    if (chart.lanes.count < dag->processor_count)
        fprintf(stream, "%s no task.\n",
                say_count(dag->processor_count - chart.lanes.count, "more processor has",
                          "more processors have")
                    .text);
    free(chart.cells);
    chart_lanes_free(&chart.lanes);
}
