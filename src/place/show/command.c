/* `anyverbs graph`. */
#include "place/commands.h"
#include "place/show/labels.h"
#include "place/show/views.h"
#include "tool/ending.h"
#include "tool/output.h"
#include "trace/coding.h"

#include <stdlib.h>
#include <strings.h>
#include <sys/stat.h>

enum {
    MOST_DRAFTED_TASKS = 100000
};

static const struct option_usage options[] = {
    {"json", NULL, "print JSON, with the whole graph, in place of the text"},
    {"dot", "FILE", "also write the task graph for Graphviz; `-` prints it in place of the text"},
    {"by-rank", NULL, "with --dot, draw the ranks and their traffic in place of the tasks"},
    {"perfetto", "FILE", "also write a timeline for Perfetto; `-` prints it in place of the text"},
    {"run", "N", RUN_HELP},
    {"partial", NULL, PARTIAL_HELP},
    {0},
};

static const struct usage usage = {
    "graph", "[OPTION...] DIR...",
    "Shows the task graph, the traffic and the critical path of the run that\n"
    "`anyverbs run --trace DIR` has recorded.\n"
    "\n"
    "Example: anyverbs graph run1 --perfetto run1.json",
    options};

/* The least difference of clocks that is worth a remark, in seconds. */
static const double notable_shift = 1e-6;

static bool is_stdout(const char *path)
{
    return path && strcmp(path, "-") == 0;
}

static noreturn void ask_for_file(const char *option)
{
    die(EXIT_OWN_ERROR,
        "--%s needs a file to write: anyverbs graph DIR --%s FILE, or --%s - to print it", option,
        option, option);
}

static noreturn void explain_format(const char *form)
{
    if (strcasecmp(form, "json") == 0)
        die(EXIT_OWN_ERROR, "there is no --format here; use --json");
    for (const char *const *name = (const char *[]){"dot", "perfetto", NULL}; *name; name++)
        if (strcasecmp(form, *name) == 0)
            die(EXIT_OWN_ERROR, "there is no --format here; use --%s FILE, or --%s - to print it",
                *name, *name);
    die(EXIT_OWN_ERROR, "there is no --format here; use --json, --dot FILE or --perfetto FILE");
}

static void catch_likely_slips(char *const *words)
{
    for (; *words && strcmp(*words, "--") != 0; words++) {
        if (strcmp(*words, "--format") == 0)
            explain_format(words[1] ? words[1] : "");
        if (strncmp(*words, "--format=", strlen("--format=")) == 0)
            explain_format(strchr(*words, '=') + 1);
        if ((strcmp(*words, "--dot") == 0 || strcmp(*words, "--perfetto") == 0) &&
            (!words[1] || strncmp(words[1], "--", 2) == 0))
            ask_for_file(*words + 2);
    }
}

/* By its name or, since a link may have any, by its first bytes. */
static bool is_trace(const char *path)
{
    const char *suffix = strrchr(path, '.');
    if (suffix && strcmp(suffix, AV_TRACE_SUFFIX) == 0)
        return true;
    struct stat status;
    FILE *file = stat(path, &status) == 0 && S_ISREG(status.st_mode) ? fopen(path, "re") : NULL;
    if (!file)
        return false;
    uint8_t bytes[AV_TRACE_HEADER_BYTES] = {0};
    struct av_trace_header header;
    const bool has_header =
        fread(bytes, 1, sizeof bytes, file) > 0 && av_trace_decode_header(bytes, &header) != 0;
    fclose(file);
    return has_header;
}

static void check_output(const struct command_line *line, const char *option)
{
    const char *path = option_value(line, option);
    if (!path || is_stdout(path))
        return;
    struct stat status;
    if (stat(path, &status) == 0 && S_ISDIR(status.st_mode))
        ask_for_file(option);
    if (is_trace(path))
        die(EXIT_OWN_ERROR, "--%s won't write to %s, which is a trace or is named like one", option,
            path);
}

static void check_outputs(const struct command_line *line)
{
    check_output(line, "dot");
    check_output(line, "perfetto");
    const char *dot = option_value(line, "dot");
    const char *perfetto = option_value(line, "perfetto");
    if (is_stdout(dot) + is_stdout(perfetto) + (option_value(line, "json") != NULL) > 1)
        die(EXIT_OWN_ERROR, "only one of --json, --dot - and --perfetto - can be printed; "
                            "give --dot or --perfetto a file");
    if (dot && perfetto && strcmp(dot, perfetto) == 0)
        die(EXIT_OWN_ERROR, "--dot and --perfetto both name %s; give each a file of its own", dot);
    if (option_value(line, "by-rank") && !dot)
        die(EXIT_OWN_ERROR, "--by-rank goes with --dot FILE");
}

static void remark_on_clocks(const struct timeline *timeline)
{
    const struct traced_host *furthest = &timeline->hosts[0];
    size_t count = 0;
    for (size_t i = 0; i < timeline->host_count; i++) {
        count += timeline->hosts[i].shift >= notable_shift;
        if (timeline->hosts[i].shift > furthest->shift)
            furthest = &timeline->hosts[i];
    }
    if (count == 1)
        remark("the clock of %s is behind: its times were moved on by %s, so that nothing arrives "
               "before it leaves",
               furthest->name, duration_label(furthest->shift).text);
    if (count > 1)
        remark("the clocks of %zu hosts are behind: their times were moved on by up to %s (%s), so "
               "that nothing arrives before it leaves",
               count, duration_label(furthest->shift).text, furthest->name);
    if (timeline->drift >= notable_shift)
        remark("clocks drifted during the run: a rank's waits were lengthened by up to %s in all",
               duration_label(timeline->drift).text);
}

struct drawing {
    void (*view)(struct sink *sink, const struct analysis *analysis);
    const struct analysis *analysis;
};

static void draw(struct sink *sink, const struct drawing *drawing)
{
    drawing->view(sink, drawing->analysis);
    sink_close(sink);
}

static void print_drawing(FILE *stream, const void *drawing)
{
    draw(sink_on(stream), drawing);
}

/* A draft of gigabytes would need the room twice, and an interruption would leave it behind. */
static void write_view(const char *path, const struct analysis *analysis,
                       void (*view)(struct sink *sink, const struct analysis *analysis))
{
    if (!path)
        return;
    const struct drawing drawing = {view, analysis};
    const bool is_small =
        view == write_rank_dot || analysis->graph->step_count <= MOST_DRAFTED_TASKS;
    if (is_small && !is_stdout(path))
        output_write_or_die(path, &(struct content){print_drawing, &drawing});
    else
        draw(sink_open(path), &drawing);
}

void execute_graph(char **words)
{
    catch_likely_slips(words);
    const struct command_line line = read_command_line(&usage, words);
    check_outputs(&line);
    if (line.operand_count == 0)
        die(EXIT_OWN_ERROR, "no trace is named; usage: anyverbs %s %s", usage.name, usage.operands);

    struct graph graph = graph_load(&(struct load_request){
        .paths = line.operands,
        .path_count = line.operand_count,
        .run = option_value(&line, "run"),
        .takes_partial = option_value(&line, "partial") != NULL,
    });
    struct analysis analysis = {
        .graph = &graph, .timeline = timeline_of(&graph), .traffic = traffic_of(&graph)};
    remark_on_clocks(&analysis.timeline);
    analysis.path = critical_path_of(&analysis.timeline);
    analysis.totals = path_totals_of(&graph, &analysis.traffic, &analysis.path);

    const char *dot = option_value(&line, "dot");
    const char *perfetto = option_value(&line, "perfetto");
    write_view(dot, &analysis, option_value(&line, "by-rank") ? write_rank_dot : write_task_dot);
    write_view(perfetto, &analysis, write_perfetto);
    if (option_value(&line, "json"))
        write_view("-", &analysis, write_graph_json);
    else if (!is_stdout(dot) && !is_stdout(perfetto))
        print_graph_text(&analysis);

    path_totals_free(&analysis.totals);
    free(analysis.path.tasks);
    free(analysis.traffic.flows);
    timeline_free(&analysis.timeline);
    graph_free(&graph);
}
