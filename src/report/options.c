#include "report/options.h"

#include "cli/report.h"
#include "report/files.h"
#include "util/spelling.h"

#include <stdio.h>
#include <stdlib.h>

struct option {
    const char *name;
    const char *value_name; /* NULL if it takes none */
    const char *help;
};

static const struct option top_options[] = {
    {"interval", "SECONDS",
     "the time between updates, from 0.1 to 3600 (default: 1); with --once or\n"
     "      --json, wait that long, and add the rates and efficiencies of that time"},
    {"once", NULL, "print plain text once, as happens when stdout is no terminal"},
    {"json", NULL, "print JSON once"},
    {"prometheus", NULL, "print Prometheus' text format once"},
    {0},
};

static const struct option report_options[] = {
    {"json", NULL, "print JSON in place of the text"},
    {"html", "FILE", "also write one page with charts, which needs no network"},
    {"run", "N", "which run to report, from 1 for the oldest (default: the latest)"},
    {0},
};

static const struct usage {
    const char *name;
    const char *operands;
    const char *details;
    const struct option *options;
} usages[] = {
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

static noreturn void show_help(const struct usage *usage)
{
    printf("Usage: anyverbs %s %s\n\n%s\n\nOptions:\n", usage->name, usage->operands,
           usage->details);
    for (const struct option *option = usage->options; option->name; option++)
        printf("  --%s%s%s\n      %s\n", option->name, option->value_name ? " " : "",
               option->value_name ? option->value_name : "", option->help);
    finish_output();
}

static bool names_option(const char *word, const char *name)
{
    const size_t length = strlen(name);
    return strncmp(word, "--", 2) == 0 && strncmp(word + 2, name, length) == 0 &&
           (word[2 + length] == '\0' || word[2 + length] == '=');
}

static const struct option *find_option(const struct usage *usage, const char *word)
{
    if (strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0)
        show_help(usage);
    if (strcmp(word, "--version") == 0) {
        puts("anyverbs " ANYVERBS_VERSION);
        finish_output();
    }
    const char *name = word + strspn(word, "-");
    struct av_guess guess = {.typed = name, .typed_length = strcspn(name, "=")};
    av_guess_offer(&guess, "help");
    av_guess_offer(&guess, "version");
    for (const struct option *option = usage->options; option->name; option++) {
        if (names_option(word, option->name) && (option->value_name || !strchr(word, '=')))
            return option;
        av_guess_offer(&guess, option->name);
    }
    const int length = (int)strcspn(word, "=");
    if (guess.best && names_option(word, guess.best))
        die(EXIT_OWN_ERROR, "--%s takes no value", guess.best);
    if (guess.best)
        die(EXIT_OWN_ERROR, "unknown option %.*s; did you mean --%s?", length, word, guess.best);
    die(EXIT_OWN_ERROR, "unknown option %.*s; see `anyverbs %s --help`", length, word, usage->name);
}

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

static size_t read_run(const char *value)
{
    const size_t digits = strspn(value, "0123456789");
    const size_t number = strtoul(value, NULL, 10);
    if (value[digits] != '\0' || digits > 9 || number == 0)
        die(EXIT_OWN_ERROR, "--run is '%s'; use a run's number, from 1 for the oldest", value);
    return number;
}

/* Returns how many words it took. */
static size_t take_value(struct options *options, const struct option *option, char **words)
{
    const char *equals = strchr(words[0], '=');
    const char *value = equals ? equals + 1 : words[1];
    if (!value || *value == '\0' || (!equals && strncmp(value, "--", 2) == 0))
        die(EXIT_OWN_ERROR, "--%s needs a value: --%s %s", option->name, option->name,
            option->value_name);
    if (strcmp(option->name, "interval") == 0)
        options->interval = read_interval(value);
    else if (strcmp(option->name, "run") == 0)
        options->run = read_run(value);
    else
        options->html_path = value;
    return equals ? 1 : 2;
}

static size_t take_option(struct options *options, const struct usage *usage, char **words)
{
    const struct option *option = find_option(usage, words[0]);
    if (option->value_name)
        return take_value(options, option, words);
    options->is_once = true;
    options->wants_json |= strcmp(option->name, "json") == 0;
    options->wants_prometheus |= strcmp(option->name, "prometheus") == 0;
    return 1;
}

static void check_together(enum tool tool, const struct options *options)
{
    const struct usage *usage = &usages[tool];
    if (tool == TOOL_TOP && options->path_count > 0)
        die(EXIT_OWN_ERROR, "unexpected '%s'; usage: anyverbs %s %s", options->paths[0],
            usage->name, usage->operands);
    if (tool == TOOL_REPORT && options->path_count == 0)
        die(EXIT_OWN_ERROR, "no folder to read; usage: anyverbs %s %s", usage->name,
            usage->operands);
    if (options->wants_json && options->wants_prometheus)
        die(EXIT_OWN_ERROR, "--json and --prometheus both print to stdout; use one of them");
    if (options->wants_prometheus && options->interval > 0)
        die(EXIT_OWN_ERROR, "--prometheus takes no --interval; Prometheus works out the rates");
    if (options->html_path && has_report_suffix(options->html_path))
        die(EXIT_OWN_ERROR, "--html would write to %s, the name of a report file; use --html FILE",
            options->html_path);
    if (options->html_path && options->wants_json && strcmp(options->html_path, "-") == 0)
        die(EXIT_OWN_ERROR, "--json and --html - both print to stdout; give --html a file");
}

struct options read_options(enum tool tool, char **words)
{
    struct options options = {.paths = words};
    bool has_more_options = true;
    while (*words) {
        if (!has_more_options || (*words)[0] != '-') {
            options.paths[options.path_count++] = *words++;
        } else if (strcmp(*words, "--") == 0) {
            has_more_options = false;
            words++;
        } else {
            words += take_option(&options, &usages[tool], words);
        }
    }
    check_together(tool, &options);
    return options;
}
