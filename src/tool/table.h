/* Rows of printable text, for a terminal or a page. */
#ifndef AV_TOOL_TABLE_H
#define AV_TOOL_TABLE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>

enum {
    MOST_COLUMNS = 20
};

struct column {
    const char *heading;
    bool is_text; /* set to the left; figures go to the right */
    size_t width;
};

/* Begins as zeroes. */
struct table {
    struct column columns[MOST_COLUMNS];
    size_t column_count;
    char **cells;
    size_t cell_count;
    size_t row_count;
};

/* The cells of the first row make the columns, and every later row has the same. */
void table_add_row(struct table *table);
void table_add_figure(struct table *table, const char *heading, const char *figure);
void table_add_text(struct table *table, const char *heading, const char *text);
void table_free(struct table *table);

const char *table_cell(const struct table *table, size_t row, size_t column);

/* The caller frees these. */
char *table_heading_line(const struct table *table);
char *table_line(const struct table *table, size_t row);

void table_print(const struct table *table, FILE *stream);

#endif
