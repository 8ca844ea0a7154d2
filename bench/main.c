/* The program that `anyverbs bench` becomes. It never opens the device: its workers do. */
#include "base/process.h"
#include "control/server.h"
#include "measure/measures.h"
#include "output/files.h"
#include "output/plots.h"
#include "output/tables.h"
#include "plan/runner.h"
#include "plan/suites.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* Now, so that a bad path doesn't show only after the whole run. Old contents stay until then. */
static void check_output(const char *path)
{
    FILE *file = path ? fopen(path, "ae") : NULL;
    if (path && !file)
        die("can't write %s: %s", path, strerror(errno));
    if (file)
        fclose(file);
}

static bool write_output(const char *path, void (*write)(FILE *, const struct results *),
                         const struct results *results)
{
    if (!path)
        return true;
    FILE *file = fopen(path, "we");
    if (file) {
        write(file, results);
        const bool has_error = ferror(file);
        if (fclose(file) == 0 && !has_error)
            return true;
    }
    notify("can't write %s: %s", path, strerror(errno));
    return false;
}

static bool write_outputs(const struct options *options, const struct results *results)
{
    bool is_written = write_output(options->csv_path, write_csv, results);
    is_written = write_output(options->json_path, write_json, results) && is_written;
    if (options->plot_folder)
        is_written = draw_plots(options->plot_folder, options->plot_format, results) && is_written;
    if (fflush(stdout) == 0 && !ferror(stdout))
        return is_written;
    notify("can't write the tables");
    return false;
}

static size_t count_cases(const struct results *results, enum status least, enum status most)
{
    size_t count = 0;
    for (size_t i = 0; i < results->experiment_count; i++) {
        const struct experiment *experiment = &results->experiments[i];
        for (size_t next = 0; next < experiment->case_count; next++)
            count +=
                experiment->cases[next].status >= least && experiment->cases[next].status <= most;
    }
    return count;
}

static void measure(const struct site *site, struct results *results)
{
    const size_t planned = count_cases(results, STATUS_PENDING, STATUS_PENDING);
    if (planned == 0)
        die("these options leave nothing to measure");
    struct progress progress = progress_start(planned * results->rounds);
    print_circumstances(stdout, results);
    for (size_t i = 0; i < results->experiment_count && !interruption(); i++) {
        run_experiment(&results->experiments[i], site, results->rounds, &progress);
        print_experiment(stdout, &results->experiments[i]);
    }
}

static int run(const struct options *options)
{
    if (options->plot_folder)
        prepare_plots(options->plot_folder, options->plot_format);
    check_output(options->csv_path);
    check_output(options->json_path);

    const uint64_t start = now();
    static struct results results;
    struct site site;
    results.rounds = options->rounds;
    site_open(&site, options, &results.circumstances);
    for (size_t i = 0; suite_at(i); i++) {
        if (has_member(options->suites, i))
            suite_at(i)->plan(options, &results);
    }
    measure(&site, &results);
    site_close(&site);

    const size_t measured = count_cases(&results, STATUS_OK, STATUS_OK);
    const size_t failed = count_cases(&results, STATUS_FAILED, STATUS_TIMED_OUT);
    printf("\nCases: %zu measured, %zu skipped and %zu failed in %.0f s%s\n", measured,
           count_cases(&results, STATUS_SKIPPED, STATUS_SKIPPED), failed,
           in_units(now() - start, SECOND), interruption() ? ", until interrupted" : "");
    const bool is_written = write_outputs(options, &results);
    free_results(&results);
    obey_interruption();
    if (!is_written)
        return EXIT_OWN_ERROR;
    return failed > 0 || measured == 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}

int main(int argc, char **argv)
{
    struct options options;
    parse_options(argv + (argc > 0), &options);
    defer_signals();
    if (!options.serves)
        return run(&options);
    serve(options.listen_address, (uint16_t)options.port, measure_pair);
    return EXIT_SUCCESS;
}
