/* The traffic matrix. Its last row and column are for peers that are no ranks. */
#include "report/charts.h"

#include "report/traffic.h"
#include "tool/arrays.h"
#include "tool/words.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

enum {
    MOST_ROWS = 64,
    LARGEST_SIDE = 650,
    LARGEST_CELL = 80,
    LEAST_CELL_WITH_TEXT = 64,
    LABEL_WIDTH = 44,
    LEFT_MARGIN = 90,
    TOP_MARGIN = 44,
    RIGHT_MARGIN = 24,
};

static const double faintest = 0.12;

struct matrix {
    const struct job *job;
    size_t share;     /* ranks in a row */
    size_t rank_rows; /* the row after these is for other peers */
    size_t rows;
    struct av_volume *cells;
    uint64_t most_bytes;
    size_t cell_size;
};

static size_t row_of(const struct matrix *matrix, const struct rank *rank)
{
    return rank ? rank->place / matrix->share : matrix->rank_rows;
}

static struct matrix fill_matrix(const struct job *job)
{
    struct matrix matrix = {.job = job, .share = ranks_per_row(job, MOST_ROWS)};
    matrix.rank_rows = (job->rank_count + matrix.share - 1) / matrix.share;
    matrix.rows = matrix.rank_rows;
    for (size_t i = 0; i < job->route_count; i++)
        if (!job->routes[i].from || !job->routes[i].to)
            matrix.rows = matrix.rank_rows + 1;
    matrix.cells = allocate(matrix.rows * matrix.rows, sizeof *matrix.cells);
    for (size_t i = 0; i < job->route_count; i++) {
        const struct route *route = &job->routes[i];
        struct av_volume *cell =
            &matrix.cells[row_of(&matrix, route->from) * matrix.rows + row_of(&matrix, route->to)];
        add_volume(cell, route->volume);
        if (cell->bytes > matrix.most_bytes)
            matrix.most_bytes = cell->bytes;
    }
    matrix.cell_size = (size_t)fmin(LARGEST_CELL, LARGEST_SIDE / (double)matrix.rows);
    return matrix;
}

static void print_who(FILE *stream, const struct matrix *matrix, size_t row)
{
    const struct job *job = matrix->job;
    const size_t first = row * matrix->share;
    const size_t end =
        first + matrix->share < job->rank_count ? first + matrix->share : job->rank_count;
    if (row == matrix->rank_rows)
        fputs("other peers", stream);
    else if (end == first + 1)
        fprintf(stream, "rank %" PRId64, job->ranks[first]->number);
    else
        fprintf(stream, "ranks %" PRId64 "-%" PRId64, job->ranks[first]->number,
                job->ranks[end - 1]->number);
}

static void print_cell(FILE *stream, const struct matrix *matrix, size_t row, size_t column)
{
    const struct av_volume *cell = &matrix->cells[row * matrix->rows + column];
    if (cell->messages == 0 && cell->bytes == 0)
        return;
    const size_t size = matrix->cell_size;
    /* The root keeps light traffic in sight beside heavy. */
    const double shade =
        faintest + (1 - faintest) * sqrt((double)cell->bytes / fmax((double)matrix->most_bytes, 1));
    fprintf(stream,
            "<rect class=\"cell\" x=\"%zu\" y=\"%zu\" width=\"%zu\" height=\"%zu\" "
            "opacity=\"%.2f\"><title>From ",
            column * size, row * size, size - 1, size - 1, shade);
    print_who(stream, matrix, row);
    fputs(" to ", stream);
    print_who(stream, matrix, column);
    fprintf(stream, ": %s in %s</title></rect>\n", say_bytes((double)cell->bytes).text,
            say_count(cell->messages, "message", "messages").text);
    if (size >= LEAST_CELL_WITH_TEXT)
        fprintf(stream, "<text class=\"%s\" x=\"%zu\" y=\"%zu\" text-anchor=\"middle\">%s</text>\n",
                shade > 0.6 ? "on-full" : "on-faint", column * size + size / 2,
                row * size + size / 2 + 4, say_bytes((double)cell->bytes).text);
}

static void print_labels(FILE *stream, const struct matrix *matrix)
{
    const size_t size = matrix->cell_size;
    const uint64_t step = round_step((double)LABEL_WIDTH / (double)size);
    for (size_t row = 0; row < matrix->rows; row++) {
        const bool is_other = row == matrix->rank_rows;
        const bool crowds_other =
            matrix->rows > matrix->rank_rows && row + step > matrix->rank_rows;
        if (!is_other && (row % step != 0 || crowds_other))
            continue;
        const struct words label =
            is_other ? (struct words){"other"}
                     : say_number((uint64_t)matrix->job->ranks[row * matrix->share]->number);
        fprintf(stream,
                "<text x=\"-8\" y=\"%zu\" text-anchor=\"end\">%s</text>"
                "<text x=\"%zu\" y=\"-8\" text-anchor=\"middle\">%s</text>\n",
                row * size + size / 2 + 4, label.text, row * size + size / 2, label.text);
    }
    const size_t middle = matrix->rows * size / 2;
    fprintf(stream,
            "<text x=\"%zu\" y=\"-28\" text-anchor=\"middle\">to rank</text>"
            "<text transform=\"translate(-64 %zu) rotate(-90)\" text-anchor=\"middle\">"
            "from rank</text>\n",
            middle, middle);
}

void print_traffic_chart(FILE *stream, const struct job *job)
{
    const struct matrix matrix = fill_matrix(job);
    const size_t side = matrix.rows * matrix.cell_size;
    const size_t width = LEFT_MARGIN + side + RIGHT_MARGIN;
    fprintf(stream,
            "<svg role=\"img\" aria-label=\"Traffic matrix\" width=\"%zu\" "
            "viewBox=\"-%d -%d %zu %zu\">\n"
            "<rect class=\"grid\" x=\"-1\" y=\"-1\" width=\"%zu\" height=\"%zu\"/>\n",
            width, LEFT_MARGIN, TOP_MARGIN, width, TOP_MARGIN + side + 4, side + 1, side + 1);
    print_labels(stream, &matrix);
    for (size_t row = 0; row < matrix.rows; row++)
        for (size_t column = 0; column < matrix.rows; column++)
            print_cell(stream, &matrix, row, column);
    fputs("</svg>\n<p class=\"legend\">", stream);
    for (int root = 1; root <= 8; root *= 2)
        fprintf(stream, "<span><i class=\"cell\" style=\"opacity:%.2f\"></i>%s</span>",
                faintest + (1 - faintest) / root,
                say_bytes((double)matrix.most_bytes / (root * root)).text);
    if (matrix.share > 1)
        fprintf(stream, "<span>Each row and column is the sum of %zu ranks.</span>", matrix.share);
    fputs("</p>\n", stream);
    free(matrix.cells);
}
