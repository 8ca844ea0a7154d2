#include "tool/table.h"

#include "tool/arrays.h"
#include "tool/ending.h"
#include "tool/words.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

enum {
    COLUMN_GAP = 2
};

void table_add_row(struct table *table)
{
    table->row_count++;
}

static void add_cell(struct table *table, const char *heading, const char *text, bool is_text)
{
    if (table->row_count == 1) {
        assert(table->column_count < MOST_COLUMNS);
        table->columns[table->column_count++] = (struct column){heading, is_text, strlen(heading)};
    }
    char *cell = format_text("%s", text);
    make_printable(cell);
    struct column *column =
        &table->columns[table->cell_count - (table->row_count - 1) * table->column_count];
    const size_t width = text_width(cell);
    if (width > column->width)
        column->width = width;
    table->cells = grow(table->cells, table->cell_count, sizeof cell);
    table->cells[table->cell_count++] = cell;
}

void table_add_figure(struct table *table, const char *heading, const char *figure)
{
    add_cell(table, heading, figure, false);
}

void table_add_text(struct table *table, const char *heading, const char *text)
{
    add_cell(table, heading, text, true);
}

void table_free(struct table *table)
{
    for (size_t i = 0; i < table->cell_count; i++)
        free(table->cells[i]);
    free(table->cells);
    *table = (struct table){0};
}

const char *table_cell(const struct table *table, size_t row, size_t column)
{
    return table->cells[row * table->column_count + column];
}

static char *lay_out(const struct table *table, const char *const *cells)
{
    size_t size = 1;
    for (size_t i = 0; i < table->column_count; i++)
        size += strlen(cells[i]) + table->columns[i].width + COLUMN_GAP;
    char *line = allocate(size, 1);
    size_t used = 0;
    for (size_t i = 0; i < table->column_count; i++) {
        const int spare = (int)(table->columns[i].width - text_width(cells[i]));
        const int before = table->columns[i].is_text ? 0 : spare;
        used += (size_t)snprintf(line + used, size - used, "%*s%s%*s", before, "", cells[i],
                                 spare - before + COLUMN_GAP, "");
    }
    while (used > 0 && line[used - 1] == ' ')
        line[--used] = '\0';
    return line;
}

char *table_heading_line(const struct table *table)
{
    const char *cells[MOST_COLUMNS];
    for (size_t i = 0; i < table->column_count; i++)
        cells[i] = table->columns[i].heading;
    return lay_out(table, cells);
}

char *table_line(const struct table *table, size_t row)
{
    const char *cells[MOST_COLUMNS];
    for (size_t i = 0; i < table->column_count; i++)
        cells[i] = table_cell(table, row, i);
    return lay_out(table, cells);
}

void table_print(const struct table *table, FILE *stream)
{
    for (size_t i = 0; i <= table->row_count; i++) {
        char *line = i == 0 ? table_heading_line(table) : table_line(table, i - 1);
        fprintf(stream, "%s\n", line);
        free(line);
    }
}
