#include "output/plots.h"

#include "base/process.h"
#include "output/plot_script.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

void prepare_plots(const char *folder, const char *format)
{
    char path[PATH_MAX];
    struct reason why;
    if (!find_program("gnuplot", path))
        die("--plots needs gnuplot, which is not installed (Debian: gnuplot-nox)");
    if (!run_command(&why, "gnuplot", "-d -e set\tterminal\t%s", plot_terminal(format)))
        die("gnuplot can't draw %s files: %s", format, why.text);
    SET_TEXT(path, "%s/", folder);
    if ((mkdir(folder, 0777) < 0 && errno != EEXIST) || access(path, W_OK | X_OK) < 0)
        die("can't write plots to %s: %s", folder, strerror(errno));
}

/* gnuplot is given no file name, since it would take some for commands. */
static bool run_gnuplot(FILE *script, const char *image_path, struct reason *why)
{
    const int image = open(image_path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    if (image < 0)
        return explain(why, "%s", strerror(errno));
    rewind(script);
    struct command command;
    const bool is_drawn = command_start(&command, "gnuplot", "-d", fileno(script), image, why) &&
                          command_finish(&command, NULL, 0, why);
    close(image);
    return is_drawn;
}

static bool draw(const char *folder, const struct plot *plot)
{
    char stem[PATH_MAX];
    char path[PATH_MAX];
    const bool is_split = plot->operation != OPERATION_COUNT;
    SET_TEXT(stem, "%s/%s-%s%s%s", folder, plot->experiment->name, metric_names[plot->metric].key,
             is_split ? "-" : "", is_split ? operation_names[plot->operation] : "");
    SET_TEXT(path, "%s.gp", stem);
    struct reason why;
    FILE *script = fopen(path, "w+e");
    if (script)
        write_plot_script(script, plot);
    bool is_drawn = (script && fflush(script) == 0) || explain(&why, "%s", strerror(errno));
    if (is_drawn) {
        SET_TEXT(path, "%s.%s", stem, plot->format);
        is_drawn = run_gnuplot(script, path, &why);
    }
    if (script)
        fclose(script);
    if (!is_drawn)
        notify("can't write %s: %s", path, why.text);
    return is_drawn;
}

static bool draw_metric(const char *folder, struct plot plot)
{
    const bool is_split = plot.experiment->plots_each_operation;
    bool is_drawn = true;
    for (plot.operation = OP_SEND; plot.operation <= OPERATION_COUNT; plot.operation++) {
        if (is_split == (plot.operation != OPERATION_COUNT) && plot_has_values(&plot))
            is_drawn = draw(folder, &plot) && is_drawn;
    }
    return is_drawn;
}

bool draw_plots(const char *folder, const char *format, const struct results *results)
{
    bool is_drawn = true;
    for (size_t i = 0; i < results->experiment_count; i++) {
        struct plot plot = {results, &results->experiments[i], .format = format};
        for (size_t place = 0; place < plot.experiment->plotted_count; place++) {
            plot.metric = plot.experiment->shown[place];
            is_drawn = draw_metric(folder, plot) && is_drawn;
        }
    }
    return is_drawn;
}
