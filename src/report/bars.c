/* Time by rank and by region. */
#include "report/charts.h"

#include "report/efficiency.h"
#include "report/phrases.h"
#include "tool/markup.h"

#include <inttypes.h>
#include <math.h>

enum {
    CHART_WIDTH = 960,
    RIGHT_MARGIN = 40,
    AXIS_HEIGHT = 24,
    LABEL_HEIGHT = 18,
    TALLEST_ROW = 32,
    TALLEST_CHART = 560,
    LEAST_ROW_WITH_LINES = 14,
    MOST_RANK_ROWS = 280,
    MOST_REGION_ROWS = 24,
    RANK_LABEL_WIDTH = 90,
    REGION_LABEL_WIDTH = 200,
    LONGEST_REGION_LABEL = 24,
};

struct chart {
    FILE *stream;
    int left;
    int row_height;
    double longest; /* the time at the right edge */
};

static double width_of(const struct chart *chart, double time)
{
    return fmin(time / chart->longest, 1) * (CHART_WIDTH - RIGHT_MARGIN - chart->left);
}

static struct chart begin_chart(FILE *stream, const char *name, size_t rows, int left,
                                double longest)
{
    const int row_height = (int)fmin(TALLEST_ROW, floor(TALLEST_CHART / (double)rows));
    const struct chart chart = {stream, left, row_height, fmax(longest, 1)};
    const int height = (int)rows * row_height;
    fprintf(stream, "<svg role=\"img\" aria-label=\"%s\" viewBox=\"0 -8 %d %d\">\n", name,
            CHART_WIDTH, height + AXIS_HEIGHT + 8);
    const double step = (double)round_step(chart.longest / 8);
    for (int i = 0; i * step <= chart.longest; i++) {
        const double x = left + width_of(&chart, i * step);
        fprintf(stream,
                "<path class=\"grid\" d=\"M%.1f 0v%d\"/>"
                "<text x=\"%.1f\" y=\"%d\" text-anchor=\"middle\">%s</text>\n",
                x, height + 4, x, height + LABEL_HEIGHT, say_time(i * step).text);
    }
    return chart;
}

static void print_label(const struct chart *chart, size_t row, const char *text)
{
    fprintf(chart->stream, "<text x=\"%d\" y=\"%.1f\" text-anchor=\"end\">", chart->left - 8,
            ((double)row + 0.5) * chart->row_height + 4);
    print_escaped(chart->stream, text);
    fputs("</text>", chart->stream);
}

/* `top` and `height` are shares of the row. */
static void print_bar(const struct chart *chart, const char *class, size_t row, double top,
                      double height, double from, double time)
{
    if (time > 0)
        fprintf(chart->stream,
                "<rect class=\"%s\" x=\"%.1f\" y=\"%.1f\" width=\"%.1f\" height=\"%.1f\"/>", class,
                chart->left + width_of(chart, from), ((double)row + top) * chart->row_height,
                width_of(chart, time), height * chart->row_height);
}

static void print_key(FILE *stream, const char *class, const char *meaning)
{
    fprintf(stream, "<span><i class=\"%s\"></i>%s</span>", class, meaning);
}

static void begin_legend(FILE *stream, const struct job *job)
{
    fputs("<p class=\"legend\">", stream);
    if (job->timing == AV_TIMING_NONE)
        print_key(stream, "untimed", "elapsed");
    print_key(stream, "useful", "useful");
    print_key(stream, "waiting", "waiting");
}

static void print_rank(const struct chart *chart, size_t row, const struct rank *rank)
{
    const struct av_times *times = &rank->times;
    const double useful = is_timed(rank) ? (double)useful_of(times->elapsed, times->waiting) : NAN;
    const double waiting = is_timed(rank) ? (double)times->waiting : NAN;
    const double run_queue = rank->figures->knows_run_queue ? (double)times->run_queue : NAN;
    fprintf(chart->stream, "<g><title>Rank %" PRId64 " on ", rank->number);
    print_escaped(chart->stream, rank->figures->identity.host);
    fprintf(chart->stream, ": useful %s, waiting %s, CPU %s, run queue %s</title>",
            say_time(useful).text, say_time(waiting).text, say_time((double)times->cpu).text,
            say_time(run_queue).text);
    const bool has_lines = chart->row_height >= LEAST_ROW_WITH_LINES;
    const double height = has_lines ? 0.55 : 1;
    if (!is_timed(rank))
        print_bar(chart, "untimed", row, 0, height, 0, (double)times->elapsed);
    print_bar(chart, "useful", row, 0, height, 0, useful);
    print_bar(chart, "waiting", row, 0, height, useful, waiting);
    if (has_lines) {
        print_bar(chart, "cpu", row, 0.59, 0.1, 0, (double)times->cpu);
        print_bar(chart, "queue", row, 0.73, 0.1, 0, run_queue);
    }
    fputs("</g>\n", chart->stream);
}

/* A mean would hide the one rank that holds the others up. */
static const struct rank *busiest_of(const struct job *job, size_t first, size_t count)
{
    struct efficiency group = {0};
    for (size_t i = first; i < first + count && i < job->rank_count; i++)
        efficiency_add(&group, job->ranks[i], job->ranks[i]->times.elapsed,
                       job->ranks[i]->times.waiting);
    return group.busiest;
}

void print_rank_chart(FILE *stream, const struct job *job)
{
    const size_t share = ranks_per_row(job, MOST_RANK_ROWS);
    const size_t rows = (job->rank_count + share - 1) / share;
    const struct chart chart = begin_chart(stream, "Time by rank", rows, RANK_LABEL_WIDTH,
                                           (double)job->efficiency.longest);
    const uint64_t label_step = round_step((double)LABEL_HEIGHT / chart.row_height);
    for (size_t row = 0; row < rows; row++) {
        if (row % label_step == 0)
            print_label(&chart, row, say_route_end(NULL, job->ranks[row * share]).text);
        print_rank(&chart, row, busiest_of(job, row * share, share));
    }
    fputs("</svg>\n", stream);
    begin_legend(stream, job);
    if (chart.row_height >= LEAST_ROW_WITH_LINES) {
        print_key(stream, "cpu", "CPU, cut off at the edge");
        print_key(stream, "queue", "run queue");
    }
    if (share > 1)
        fprintf(stream, "<span>Each bar is the busiest of %zu ranks.</span>", share);
    fputs("</p>\n", stream);
}

static void print_region(const struct chart *chart, size_t row, const struct region *region)
{
    const struct efficiency *efficiency = &region->efficiency;
    char label[AV_NAME_BYTES + 4];
    size_t length = strlen(region->name);
    memcpy(label, region->name, length + 1);
    if (length > LONGEST_REGION_LABEL) {
        length = LONGEST_REGION_LABEL - 1;
        while ((label[length] & 0xc0) == 0x80)
            length--;
        memcpy(label + length, "\xe2\x80\xa6", 4); /* an ellipsis */
    }
    fputs("<g><title>", chart->stream);
    print_escaped(chart->stream, region->name);
    fprintf(chart->stream, ": mean useful %s, mean waiting %s, longest %s</title>",
            say_time(mean_useful(efficiency)).text, say_time(mean_waiting(efficiency)).text,
            say_time((double)efficiency->longest).text);
    print_label(chart, row, label);
    if (efficiency->lacks_times)
        print_bar(chart, "untimed", row, 0.15, 0.7, 0, (double)efficiency->longest);
    print_bar(chart, "useful", row, 0.15, 0.7, 0, mean_useful(efficiency));
    print_bar(chart, "waiting", row, 0.15, 0.7, mean_useful(efficiency), mean_waiting(efficiency));
    fputs("</g>\n", chart->stream);
}

void print_region_chart(FILE *stream, const struct job *job)
{
    const size_t rows = job->region_count < MOST_REGION_ROWS ? job->region_count : MOST_REGION_ROWS;
    const struct chart chart = begin_chart(stream, "Time by region", rows, REGION_LABEL_WIDTH,
                                           (double)job->regions[0].efficiency.longest);
    for (size_t row = 0; row < rows; row++)
        print_region(&chart, row, &job->regions[row]);
    fputs("</svg>\n", stream);
    begin_legend(stream, job);
    fputs("<span>Means of the ranks that entered each region.</span>", stream);
    if (rows < job->region_count)
        fprintf(stream, "<span>The longest %zu of %zu.</span>", rows, job->region_count);
    fputs("</p>\n", stream);
}
