/* `anyverbs place --dag`. */
#include "place/commands.h"
#include "place/dag/formats.h"
#include "tool/ending.h"
#include "tool/output.h"

#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum {
    USUAL_WIDTH = 80,
    LEAST_WIDTH = 40,
    MOST_WIDTH = 1000,
};

static size_t terminal_width(void)
{
    const char *columns = getenv("COLUMNS");
    unsigned long width = columns ? strtoul(columns, NULL, 10) : 0;
    struct winsize size;
    if (width == 0 && ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0)
        width = size.ws_col;
    if (width == 0)
        return USUAL_WIDTH;
    return width < LEAST_WIDTH ? LEAST_WIDTH : width > MOST_WIDTH ? MOST_WIDTH : width;
}

static bool is_dash(const char *path)
{
    return path && strcmp(path, "-") == 0;
}

static void refuse_to_replace(const char *input, const char *picture)
{
    if (input && picture && are_one_file(input, picture))
        die(EXIT_OWN_ERROR, "--svg %s would replace an input; choose another name", picture);
}

struct chart {
    const struct dag *dag;
    const struct schedule *schedule;
};

static void print_chart(FILE *stream, const void *subject)
{
    const struct chart *chart = subject;
    print_gantt_svg(stream, chart->dag, chart->schedule);
}

void place_tasks(const struct command_line *line)
{
    const char *dag_path = option_value(line, "dag");
    const char *hosts_path = option_value(line, "hosts");
    const char *picture = option_value(line, "svg");
    const bool wants_json = option_value(line, "json");
    if (is_dash(dag_path) && is_dash(hosts_path))
        die(EXIT_OWN_ERROR, "--dag and --hosts can't both be stdin");
    if (is_dash(picture) && wants_json)
        die(EXIT_OWN_ERROR, "--svg - and --json can't both go to stdout");
    refuse_to_replace(dag_path, picture);
    refuse_to_replace(hosts_path, picture);

    struct cluster hosts = hosts_path ? cluster_read(hosts_path) : (struct cluster){0};
    struct dag dag = dag_read(dag_path, hosts_path ? &hosts : NULL);
    cluster_free(&hosts);
    struct schedule schedule = schedule_tasks(&dag);
    if (picture)
        output_write_or_die(picture,
                            &(struct content){print_chart, &(struct chart){&dag, &schedule}});
    if (wants_json)
        print_schedule_json(stdout, &dag, &schedule);
    else if (!is_dash(picture))
        print_schedule_text(stdout, &dag, &schedule, terminal_width());
    schedule_free(&schedule);
    dag_free(&dag);
}
