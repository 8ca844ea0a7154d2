#include "report/options.h"

#include "monitor/report_text.h"
#include "tool/ending.h"
#include "tool/paths.h"
#include "tool/usage.h"

#include <stdlib.h>

static const struct option_usage top_options[] = {
    {"interval", "SECONDS",
     "the time between updates, from 0.1 to 3600 (default: 1); with --once or\n"
     "      --json, wait that long, and add the rates and efficiencies of that time"},
    {"once", NULL, "print plain text once, as happens when stdout is no terminal"},
    {"json", NULL, "print JSON once"},
    {"prometheus", NULL, "print Prometheus' text format once"},
    {0},
};

static const struct option_usage report_options[] = {
    {"json", NULL, "print JSON in place of the text"},
    {"html", "FILE", "also write one page with charts, which needs no network"},
    {"run", "N", "which run to report, from 1 for the oldest (default: the latest)"},
    {0},
};

static const struct usage usages[] = {
    [TOOL_TOP] = {"top", "[OPTION...]",
                  "Shows this user's jobs on this host: their efficiency, their ranks' times, and\n"
                  "their QPs' traffic. The arrow keys scroll, Enter folds a job or a rank, `a`\n"
                  "shows or hides all QPs, and `q` quits.\n"
                  "\n"
                  "Example: anyverbs top --json | jq '.jobs[].load_balance'",
                  top_options},
    [TOOL_REPORT] =
        {"report", "[OPTION...] DIR...",
         "Merges the files that `anyverbs run --report DIR` has left, from any number of\n"
         "hosts, and says what limits the job. Each DIR may also be one such file.\n"
         "\n"
         "Example: anyverbs report results --html results.html",
         report_options},
};

static av_time read_interval(const char *value)
{
    char *unit = NULL;
    const double number = strtod(value, &unit);
    const double seconds = strcmp(unit, "ms") == 0 ? number / 1000 : number;
    if (unit != value + strspn(value, "0123456789.") || !(seconds >= 0.1 && seconds <= 3600) ||
        (*unit != '\0' && strcmp(unit, "s") != 0 && strcmp(unit, "ms") != 0))
        die(EXIT_OWN_ERROR, "--interval is '%s'; use seconds from 0.1 to 3600, such as 0.5", value);
    return (av_time)(seconds * (double)AV_SECOND);
}

static void check_together(enum tool tool, const struct options *options)
{
    const struct usage *usage = &usages[tool];
    if (tool == TOOL_REPORT && options->path_count == 0)
        die(EXIT_OWN_ERROR, "no folder to read; usage: anyverbs %s %s", usage->name,
            usage->operands);
    if (options->wants_json && options->wants_prometheus)
        die(EXIT_OWN_ERROR, "--json and --prometheus both print to stdout; use one of them");
    if (options->wants_prometheus && options->interval > 0)
        die(EXIT_OWN_ERROR, "--prometheus takes no --interval; Prometheus works out the rates");
    if (options->html_path && has_suffix(options->html_path, AV_REPORT_SUFFIX))
        die(EXIT_OWN_ERROR, "--html would write to %s, the name of a report file; use --html FILE",
            options->html_path);
    if (options->html_path && options->wants_json && strcmp(options->html_path, "-") == 0)
        die(EXIT_OWN_ERROR, "--json and --html - both print to stdout; give --html a file");
}

struct options read_options(enum tool tool, char **words)
{
    const struct command_line line = read_command_line(&usages[tool], words);
    const char *interval = option_value(&line, "interval");
    const char *run = option_value(&line, "run");
    struct options options = {
        .wants_json = option_value(&line, "json"),
        .wants_prometheus = option_value(&line, "prometheus"),
        .interval = interval ? read_interval(interval) : 0,
        .html_path = option_value(&line, "html"),
        .run = run ? read_run_number(run) : 0,
        .paths = line.operands,
        .path_count = line.operand_count,
    };
    options.is_once = option_value(&line, "once") || options.wants_json || options.wants_prometheus;
    if (tool == TOOL_TOP)
        limit_operands(&line, 0);
    check_together(tool, &options);
    return options;
}
