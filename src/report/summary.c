/* A run as plain text. What matters most comes last, where a terminal still shows it. */
#include "report/formats.h"

#include "report/efficiency.h"
#include "report/phrases.h"
#include "report/rows.h"
#include "tool/arrays.h"

#include <stdlib.h>

enum {
    MOST_RANKS = 64,
    MOST_REGIONS = 32,
    MOST_ROUTES = 10,
    MOST_RUNS = 10,
    LINE_WIDTH = 80,
};

static void print_table(FILE *stream, struct table *table, size_t all, const char *which)
{
    if (table->row_count > 0) {
        fputc('\n', stream);
        table_print(table, stream);
    }
    if (table->row_count < all)
        fprintf(stream, "(%zu of %zu: %s)\n", table->row_count, all, which);
    table_free(table);
}

static void print_runs(FILE *stream, const struct run *run)
{
    const size_t count = run->snapshot->job_count;
    struct table table = {0};
    for (size_t i = count > MOST_RUNS ? count - MOST_RUNS : 0; i < count; i++) {
        const struct job *job = &run->snapshot->jobs[i];
        table_add_row(&table);
        table_add_figure(&table, "Run", say_number(i + 1).text);
        table_add_text(&table, "", job == run->job ? "(this)" : "");
        table_add_text(&table, "Started", say_date(job->started_at).text);
        table_add_figure(&table, "Ranks", say_number(job->rank_count).text);
        table_add_text(&table, "Job", job->name);
        table_add_text(&table, "Command", job->ranks[0]->figures->identity.command);
    }
    print_table(stream, &table, count, "the latest");
}

static int by_useful_time(const void *left, const void *right)
{
    const struct rank *a = *(struct rank *const *)left;
    const struct rank *b = *(struct rank *const *)right;
    const int order = ORDER(useful_of(b->times.elapsed, b->times.waiting),
                            useful_of(a->times.elapsed, a->times.waiting));
    return order != 0 ? order : ORDER(a->place, b->place);
}

static void print_ranks(FILE *stream, const struct job *job)
{
    struct rank **ranks = allocate(job->rank_count, sizeof *ranks);
    for (size_t i = 0; i < job->rank_count; i++)
        ranks[i] = job->ranks[i];
    const bool shows_all = job->rank_count <= MOST_RANKS;
    if (!shows_all)
        sort(ranks, job->rank_count, sizeof *ranks, by_useful_time);
    struct table table = {0};
    for (size_t i = 0; i < job->rank_count; i++)
        if (shows_all || i < MOST_RANKS / 4 || i >= job->rank_count - MOST_RANKS / 4)
            add_reported_rank(&table, ranks[i]);
    free(ranks);
    print_table(stream, &table, job->rank_count,
                "the busiest and the idlest; --json and --html have all");
}

static void print_regions_and_routes(FILE *stream, const struct job *job)
{
    struct table table = {0};
    for (size_t i = 0; i < job->region_count && i < MOST_REGIONS; i++)
        add_region_row(&table, &job->regions[i]);
    print_table(stream, &table, job->region_count, "the longest; --json and --html have all");
    for (size_t i = 0; i < job->route_count && i < MOST_ROUTES; i++)
        add_route_row(&table, &job->routes[i]);
    print_table(stream, &table, job->route_count, "the heaviest; --json has all");
}

static void print_item(FILE *stream, const char *text)
{
    const size_t indent = 1;
    size_t used = indent;
    fputc('-', stream);
    while (*text != '\0') {
        const size_t length = strcspn(text, " ");
        if (used > indent && used + 1 + length > LINE_WIDTH) {
            fputs("\n ", stream);
            used = indent;
        }
        fprintf(stream, " %.*s", (int)length, text);
        used += 1 + length;
        text += length + (text[length] == ' ');
    }
    fputc('\n', stream);
}

static void print_findings(FILE *stream, const char *heading, const struct findings *findings)
{
    if (findings->count > 0)
        fprintf(stream, "\n%s\n", heading);
    for (size_t i = 0; i < findings->count; i++)
        print_item(stream, findings->items[i].text);
}

void print_run_text(FILE *stream, const struct run *run)
{
    const struct job *job = run->job;
    char *title = run_title(run);
    char *outline = run_outline(run);
    fprintf(stream, "%s\n%s\n", title, outline);
    free(title);
    free(outline);
    if (run->snapshot->job_count > 1)
        print_runs(stream, run);
    print_ranks(stream, job);
    print_regions_and_routes(stream, job);
    if (job->timing != AV_TIMING_NONE)
        fprintf(stream,
                "\nLoad balance              %5s  (%s)\n"
                "Communication efficiency  %5s\n"
                "Parallel efficiency       %5s\n",
                say_ratio(load_balance(&job->efficiency)).text, timing_phrase(job->timing),
                say_ratio(communication_efficiency(&job->efficiency)).text,
                say_ratio(parallel_efficiency(&job->efficiency)).text);
    print_findings(stream, "What limits the job", &run->limits);
    print_findings(stream, "Notes", &run->notes);
}
