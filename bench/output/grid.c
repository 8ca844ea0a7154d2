#include "output/grid.h"

#include <math.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

void grid_put(struct grid *grid, const char *format, ...)
{
    if (grid->cell_count % grid->columns == 0)
        grid->cells =
            resize_array(grid->cells, grid->cell_count + grid->columns, sizeof *grid->cells);
    struct cell *cell = &grid->cells[grid->cell_count++];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cell->text, sizeof cell->text, format, arguments);
    va_end(arguments);
}

static const char *text_at(const struct grid *grid, size_t row, size_t column, bool is_transposed)
{
    return grid->cells[is_transposed ? column * grid->columns + row : row * grid->columns + column]
        .text;
}

void grid_print(struct grid *grid, FILE *file, bool is_transposed)
{
    const size_t filled_rows = grid->cell_count / grid->columns;
    const size_t rows = is_transposed ? grid->columns : filled_rows;
    const size_t columns = is_transposed ? filled_rows : grid->columns;
    int *widths = resize_array(NULL, columns, sizeof *widths);
    for (size_t column = 0; column < columns; column++) {
        widths[column] = 0;
        for (size_t row = 0; row < rows; row++)
            widths[column] =
                GREATER(widths[column], (int)strlen(text_at(grid, row, column, is_transposed)));
    }
    for (size_t row = 0; row < rows; row++) {
        for (size_t column = 0; column < columns; column++)
            fprintf(file, "  %*s", column ? widths[column] : -widths[column],
                    text_at(grid, row, column, is_transposed));
        fputc('\n', file);
    }
    free(widths);
    free(grid->cells);
}

struct cell format_value(double value)
{
    struct cell cell = {"-"};
    if (!isfinite(value))
        return cell;
    const int decimals = (value < 99.95) + (value < 9.995) + (value < 0.9995);
    SET_TEXT(cell.text, "%.*f", value == 0 ? 0 : decimals, value);
    return cell;
}
