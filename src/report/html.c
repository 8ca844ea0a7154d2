/* A run as one page, which has no script and loads nothing. */
#include "report/formats.h"

#include "report/charts.h"
#include "report/efficiency.h"
#include "report/phrases.h"
#include "report/rows.h"
#include "tool/markup.h"

#include <stdlib.h>

enum {
    MOST_ROUTES = 100
};

static const char head[] =
    "<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
    "<meta http-equiv=\"Content-Security-Policy\" "
    "content=\"default-src 'none'; style-src 'unsafe-inline'\">\n"
    "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
    "<meta name=\"generator\" content=\"anyverbs " ANYVERBS_VERSION "\">\n"
    "<style>\n"
    ":root { color-scheme: light dark; --paper: #fff; --ink: #1c2128; --faint: #57606a;\n"
    "  --rule: #d5dae0; --useful: #0b6bb0; --waiting: #eba53a }\n"
    "@media (prefers-color-scheme: dark) { :root { --paper: #14171c; --ink: #e3e7ec;\n"
    "  --faint: #a0a9b4; --rule: #39404a; --useful: #56b0f0 } }\n"
    "body { max-width: 1000px; margin: 0 auto; padding: 16px 20px 48px; color: var(--ink);\n"
    "  background: var(--paper); font: 15px/1.5 system-ui, sans-serif }\n"
    "h1, li { overflow-wrap: anywhere } h1 { font-size: 22px; margin-bottom: 0 }\n"
    "h2 { font-size: 18px; margin: 32px 0 8px } h1 + p, .legend, small { color: var(--faint) }\n"
    ".figures { display: flex; flex-wrap: wrap; gap: 12px }\n"
    ".figures div { flex: 1 1 200px; padding: 10px 16px; border: 1px solid var(--rule);\n"
    "  border-radius: 6px }\n"
    ".figures b { display: block; font-size: 30px }\n"
    "svg { display: block; max-width: 100%; font-size: 12px } text { fill: var(--faint) }\n"
    "rect { fill: var(--colour); shape-rendering: crispEdges }\n"
    "g:hover rect { opacity: .7 } .grid { fill: none; stroke: var(--rule) }\n"
    ".on-full, .on-faint { fill: var(--ink); pointer-events: none }\n"
    ".on-full { fill: var(--paper) }\n"
    ".useful, .cell { --colour: var(--useful) } .waiting { --colour: var(--waiting) }\n"
    ".untimed { --colour: #8c959f } .cpu { --colour: var(--faint) } .queue { --colour: #d1365f }\n"
    ".legend { display: flex; flex-wrap: wrap; gap: 0 18px; font-size: 13px }\n"
    ".legend i { display: inline-block; width: 11px; height: 11px; margin-right: 5px;\n"
    "  background: var(--colour); print-color-adjust: exact }\n"
    ".table { max-height: 420px; overflow: auto } @media print { .table { max-height: none } }\n"
    "table { border-collapse: collapse; font-size: 13px; font-variant-numeric: tabular-nums }\n"
    "th, td { padding: 3px 8px; text-align: right; white-space: nowrap;\n"
    "  border-bottom: 1px solid var(--rule) }\n"
    "th { position: sticky; top: 0; background: var(--paper) } .text { text-align: left }\n"
    "</style>\n";

static void print_element(FILE *stream, const char *tag, const char *attributes, const char *text)
{
    fprintf(stream, "<%s%s>", tag, attributes);
    print_escaped(stream, text);
    fprintf(stream, "</%s>", tag);
}

static void print_table(FILE *stream, struct table *table)
{
    fputs("<div class=\"table\" tabindex=\"0\"><table>\n", stream);
    for (size_t row = 0; row <= table->row_count; row++) {
        fputs("<tr>", stream);
        for (size_t i = 0; i < table->column_count; i++)
            print_element(stream, row == 0 ? "th" : "td",
                          table->columns[i].is_text ? " class=\"text\"" : "",
                          row == 0 ? table->columns[i].heading : table_cell(table, row - 1, i));
        fputs("</tr>\n", stream);
    }
    fputs("</table></div>\n", stream);
    table_free(table);
}

static void print_figure(FILE *stream, const char *name, double ratio, const char *meaning)
{
    fprintf(stream, "<div>%s<b>%s</b><small>%s</small></div>\n", name, say_ratio(ratio).text,
            meaning);
}

static void print_efficiencies(FILE *stream, const struct efficiency *efficiency)
{
    fputs("<div class=\"figures\">\n", stream);
    print_figure(stream, "Load balance", load_balance(efficiency),
                 "mean over greatest useful time");
    print_figure(stream, "Communication efficiency", communication_efficiency(efficiency),
                 "greatest useful over elapsed time");
    print_figure(stream, "Parallel efficiency", parallel_efficiency(efficiency),
                 "mean useful over elapsed time");
    fputs("</div>\n", stream);
}

static void print_findings(FILE *stream, const char *heading, const struct findings *findings)
{
    if (findings->count == 0)
        return;
    fprintf(stream, "<h2>%s</h2>\n<ul>", heading);
    for (size_t i = 0; i < findings->count; i++)
        print_element(stream, "li", "", findings->items[i].text);
    fputs("</ul>\n", stream);
}

static void print_ranks(FILE *stream, const struct job *job)
{
    fprintf(stream, "<h2>Time by rank <small>(%s)</small></h2>\n", timing_phrase(job->timing));
    print_rank_chart(stream, job);
    struct table table = {0};
    for (size_t i = 0; i < job->rank_count; i++)
        add_reported_rank(&table, job->ranks[i]);
    print_table(stream, &table);
}

static void print_regions(FILE *stream, const struct job *job)
{
    fprintf(stream, "<h2>Time by region <small>(%s)</small></h2>\n", timing_phrase(job->timing));
    if (job->region_count == 0) {
        fputs("<p>The program names no regions; see anyverbs(3).</p>\n", stream);
        return;
    }
    print_region_chart(stream, job);
    struct table table = {0};
    for (size_t i = 0; i < job->region_count; i++)
        add_region_row(&table, &job->regions[i]);
    print_table(stream, &table);
}

static void print_traffic(FILE *stream, const struct job *job)
{
    fputs("<h2>Traffic</h2>\n", stream);
    if (job->route_count == 0) {
        fputs("<p>No messages went through verbs.</p>\n", stream);
        return;
    }
    print_traffic_chart(stream, job);
    if (job->route_count > MOST_ROUTES)
        fprintf(stream, "<p>The heaviest %d of %zu pairs:</p>\n", MOST_ROUTES, job->route_count);
    struct table table = {0};
    for (size_t i = 0; i < job->route_count && i < MOST_ROUTES; i++)
        add_route_row(&table, &job->routes[i]);
    print_table(stream, &table);
}

void print_run_html(FILE *stream, const struct run *run)
{
    const struct job *job = run->job;
    char *title = run_title(run);
    char *outline = run_outline(run);
    fputs(head, stream);
    print_element(stream, "title", "", title);
    fputs("\n</head>\n<body>\n", stream);
    print_element(stream, "h1", "", title);
    print_element(stream, "p", "", outline);
    free(title);
    free(outline);
    if (job->timing != AV_TIMING_NONE)
        print_efficiencies(stream, &job->efficiency);
    print_findings(stream, "What limits the job", &run->limits);
    print_findings(stream, "Notes", &run->notes);
    if (job->rank_count > 0) {
        print_ranks(stream, job);
        print_regions(stream, job);
        print_traffic(stream, job);
    }
    fputs("</body>\n</html>\n", stream);
}
