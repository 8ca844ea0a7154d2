#include "output/plot_script.h"

#include "output/grid.h"
#include "output/quoting.h"

#include <anyverbs/anyverbs.h>
#include <math.h>
#include <string.h>

enum {
    WIDTH = 1000,
    SWEEP_HEIGHT = 580,
    BARS_MARGIN = 150,
    BAR_HEIGHT = 22,
    MAX_TICS = 12,
    /* Values that span more than this factor get a logarithmic axis. */
    LINEAR_SPAN = 40,
};

struct extent {
    double least; /* above 0 */
    double most;
    size_t count;
};

const char *plot_terminal(const char *format)
{
    return strcmp(format, "png") == 0 ? "pngcairo" : "svg";
}

static bool belongs(const struct plot *plot, const struct bench_case *one)
{
    const struct job *job = &one->job;
    const bool is_common_yardstick = !uses_device(job) && job->operation == OP_SEND;
    return (plot->operation == OPERATION_COUNT || plot->operation == job->operation ||
            is_common_yardstick) &&
           summarise_metric(one, plot->metric).count > 0;
}

static struct extent extent_of(const struct plot *plot)
{
    struct extent extent = {INFINITY, 0, 0};
    for (size_t i = 0; i < plot->experiment->case_count; i++) {
        const struct bench_case *one = &plot->experiment->cases[i];
        if (!belongs(plot, one))
            continue;
        const struct summary summary = summarise_metric(one, plot->metric);
        if (summary.median > 0)
            extent.least = LESSER(extent.least, summary.median);
        extent.most = GREATER(extent.most, summary.median);
        extent.count++;
    }
    return extent;
}

bool plot_has_values(const struct plot *plot)
{
    for (size_t i = 0; i < plot->experiment->case_count; i++) {
        const struct bench_case *one = &plot->experiment->cases[i];
        if (belongs(plot, one) && (uses_device(&one->job) || plot->operation == OPERATION_COUNT))
            return extent_of(plot).most > 0;
    }
    return false;
}

/* A backend or a yardstick has one colour in every plot. */
static unsigned colour_of(const struct bench_case *one)
{
    static const unsigned of_backends[] = {0x009e73, 0x0072b2, 0xe69f00,
                                           0xd62728, 0x7b3294, 0x17becf};
    static const unsigned of_yardsticks[TRANSPORT_COUNT] = {
        [VIA_TCP] = 0x303030,        [VIA_UDP] = 0x808080,    [VIA_PACKET] = 0xb8b8b8,
        [VIA_UCX_TCP] = 0x8c564b,    [VIA_UCX_SM] = 0xc49c94, [VIA_FABRIC_TCP] = 0xcc4fa8,
        [VIA_FABRIC_SHM] = 0xe6a8d7,
    };
    if (!uses_device(&one->job))
        return of_yardsticks[one->job.transport];
    size_t index = 0;
    while (anyverbs_backend_name(index) && strcmp(anyverbs_backend_name(index), one->family) != 0)
        index++;
    return of_backends[index % COUNT(of_backends)];
}

static void put_setting(FILE *file, const char *setting, const char *text, const char *rest)
{
    fprintf(file, "set %s ", setting);
    quote_for_gnuplot(file, text);
    fprintf(file, "%s\n", rest);
}

static void put_frame(FILE *file, const struct plot *plot, size_t height, char value_axis)
{
    const struct circumstances *at = &plot->results->circumstances;
    const struct metric_names *names = &metric_names[plot->metric];
    const bool is_split = plot->operation != OPERATION_COUNT;
    const bool is_svg = strcmp(plot->format, "svg") == 0;
    fprintf(file,
            "set encoding utf8\n"
            "set terminal %s size %d,%zu noenhanced font \"sans,%d\" background \"white\"\n"
            "set border 3\nset tics nomirror out\nset bmargin 5.5\n",
            plot_terminal(plot->format), WIDTH, height, is_svg ? 13 : 10);
    char text[2 * REASON_SIZE];
    SET_TEXT(text, "%s%s%s", plot->experiment->title, is_split ? ": " : "",
             is_split ? operation_names[plot->operation] : "");
    put_setting(file, "title", text, "");
    SET_TEXT(text, "%s, %s", names->description, names->unit);
    put_setting(file, value_axis == 'x' ? "xlabel" : "ylabel", text, "");
    const char *path = plot->experiment->routed_hosts ? "namespaces around a router" : at->path;
    SET_TEXT(text, "Medians of %u round%s; %s, %s, MTU %u; %s%s%s, %u cores", plot->results->rounds,
             plot->results->rounds == 1 ? "" : "s", path, at->interface, at->mtu, at->host,
             at->peer[0] ? " with " : "", at->peer, at->cores);
    put_setting(file, "label", text, " at screen 0.01, character 0.8 textcolor rgb \"#707070\"");
}

static bool is_logarithmic(const struct plot *plot, struct extent extent)
{
    return extent.most > LINEAR_SPAN * extent.least &&
           (plot->metric != BANDWIDTH || !plot->experiment->axis);
}

static void put_bars(FILE *file, const struct plot *plot)
{
    const struct experiment *experiment = plot->experiment;
    const struct extent extent = extent_of(plot);
    const bool has_sizes =
        experiment->cases[0].x != experiment->cases[experiment->case_count - 1].x;
    const bool is_log = is_logarithmic(plot, extent);
    const double left = is_log ? extent.least / 2 : 0;
    const double right = extent.most * (is_log ? 2.5 : 1.3);
    put_frame(file, plot, BARS_MARGIN + BAR_HEIGHT * extent.count, 'x');
    fprintf(file, "%sset xrange [%g:%g]\nset yrange [%zu.7:0.3]\n",
            is_log ? "set logscale x\n" : "", left, right, extent.count);
    fputs("set ytics () scale 0\nset grid xtics\nunset key\nset style fill solid 0.85 noborder\n",
          file);

    size_t row = 0;
    for (size_t i = 0; i < experiment->case_count; i++) {
        const struct bench_case *one = &experiment->cases[i];
        if (!belongs(plot, one))
            continue;
        const struct summary value = summarise_metric(one, plot->metric);
        const double reach = LESSER(value.most, right / (is_log ? 1.8 : 1.1));
        char text[2 * NAME_SIZE];
        SET_TEXT(text, "%s%s%s", one->name, has_sizes ? ", " : "",
                 has_sizes ? format_size(one->x).text : "");
        fputs("set ytics add (", file);
        quote_for_gnuplot(file, text);
        fprintf(file, " %zu)\n", ++row);
        fprintf(file,
                "set object rectangle from %g,%zu-0.38 to %g,%zu+0.38 fillcolor rgb \"#%06x\" "
                "fillstyle solid 0.85 noborder\n",
                left, row, GREATER(value.median, left), row, colour_of(one));
        fprintf(file, "set arrow from %g,%zu to %g,%zu nohead front\n", GREATER(value.least, left),
                row, GREATER(reach, left), row);
        fprintf(file, "set label \"%s\" at %g,%zu offset 0.7,0 front\n",
                format_value(value.median).text, GREATER(reach, left), row);
    }
    fputs("plot -1\n", file);
}

/* A logarithmic axis has no place for 0, so it stands a step before the next size. */
static double place_of(const struct experiment *experiment, uint32_t x)
{
    for (size_t i = 0; x == 0 && i < experiment->case_count; i++) {
        if (experiment->cases[i].x > 0)
            return experiment->cases[i].x / 4.0;
    }
    return GREATER(x, 1);
}

static void put_size_axis(FILE *file, const struct experiment *experiment)
{
    const double first = place_of(experiment, experiment->cases[0].x);
    const double last = place_of(experiment, experiment->cases[experiment->case_count - 1].x);
    char text[NAME_SIZE];
    SET_TEXT(text, "%s, bytes", experiment->axis);
    put_setting(file, "xlabel", text, "");
    fprintf(file, "set logscale x\nset xrange [%g:%g]\nset xtics (", first / 1.3, last * 1.3);
    const double least_step = pow(last / first, 1.0 / MAX_TICS) * 0.9;
    double previous = 0;
    for (size_t i = 0; i < experiment->case_count; i++) {
        const uint32_t x = experiment->cases[i].x;
        const double place = place_of(experiment, x);
        if (place <= previous || place < previous * least_step)
            continue;
        fprintf(file, "%s\"%s\" %.2f", previous > 0 ? ", " : "", format_size(x).text, place);
        previous = place;
    }
    fputs(")\n", file);
}

/* Returns how many points it has. With a NULL file, it only counts. */
static size_t put_points(FILE *file, const struct plot *plot, const char *name)
{
    size_t count = 0;
    for (size_t i = 0; i < plot->experiment->case_count; i++) {
        const struct bench_case *one = &plot->experiment->cases[i];
        if (strcmp(one->name, name) != 0 || !belongs(plot, one))
            continue;
        count++;
        if (file)
            fprintf(file, "%.2f %g\n", place_of(plot->experiment, one->x),
                    summarise_metric(one, plot->metric).median);
    }
    return count;
}

static const struct bench_case *next_line(const struct plot *plot, const struct bench_case *line)
{
    do
        line = next_series(plot->experiment, line);
    while (line && put_points(NULL, plot, line->name) == 0);
    return line;
}

static void put_lines(FILE *file, const struct plot *plot)
{
    put_frame(file, plot, SWEEP_HEIGHT, 'y');
    put_size_axis(file, plot->experiment);
    fputs(is_logarithmic(plot, extent_of(plot)) ? "set logscale y\n" : "set yrange [0:*]\n", file);
    fputs("set grid\nset key outside right top Left reverse spacing 1.3\nplot", file);
    const struct bench_case *previous = NULL;
    unsigned variant = 0;
    for (const struct bench_case *line = next_line(plot, NULL); line;
         line = next_line(plot, line)) {
        const bool is_ours = uses_device(&line->job);
        variant = previous && strcmp(previous->family, line->family) == 0 ? variant + 1 : 0;
        fprintf(file,
                "%s \\\n  \"-\" with linespoints linecolor rgb \"#%06x\" linewidth %s dashtype %u "
                "pointtype %u pointsize 0.7 title ",
                previous ? "," : "", colour_of(line), is_ours ? "2.2" : "1.2", variant % 5 + 1,
                (is_ours ? 7U : 5U) - variant % 2);
        quote_for_gnuplot(file, line->name);
        previous = line;
    }
    fputc('\n', file);
    for (const struct bench_case *line = next_line(plot, NULL); line;
         line = next_line(plot, line)) {
        put_points(file, plot, line->name);
        fputs("e\n", file);
    }
}

void write_plot_script(FILE *file, const struct plot *plot)
{
    if (plot->experiment->axis)
        put_lines(file, plot);
    else
        put_bars(file, plot);
}
