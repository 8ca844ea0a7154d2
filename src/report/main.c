/* The program behind `anyverbs top` and `anyverbs report`. Its first word says which. */
#include "report/files.h"
#include "report/formats.h"
#include "report/live.h"
#include "report/options.h"
#include "report/watch.h"
#include "tool/ending.h"
#include "tool/words.h"

#include <errno.h>
#include <locale.h>
#include <time.h>
#include <unistd.h>

static void execute_top(const struct options *options)
{
    if (!options->is_once && isatty(STDOUT_FILENO)) {
        show_live(options->interval > 0 ? options->interval : AV_SECOND);
        return;
    }
    struct watch watch = {0};
    watch_look(&watch);
    if (options->interval > 0) {
        const struct timespec pause = {(time_t)(options->interval / AV_SECOND),
                                       (long)(options->interval % AV_SECOND)};
        nanosleep(&pause, NULL);
        watch_look(&watch);
    }
    if (options->wants_json)
        print_jobs_json(stdout, &watch.snapshot);
    else if (options->wants_prometheus)
        print_jobs_prometheus(stdout, &watch.snapshot);
    else
        print_jobs_text(stdout, &watch.snapshot);
    snapshot_free(&watch.snapshot);
}

static size_t choose_run(const struct snapshot *snapshot, size_t wanted)
{
    const size_t count = snapshot->job_count;
    if (wanted > count)
        die(EXIT_OWN_ERROR, "there is no run %zu; the files hold %s", wanted,
            say_count(count, "run", "runs").text);
    if (wanted == 0 && count > 1)
        remark(
            "the files hold %zu runs, and this is the latest, from %s; choose with --run 1 to %zu",
            count, say_date(snapshot->jobs[count - 1].started_at).text, count);
    return wanted > 0 ? wanted : count;
}

static void write_page(const char *path, const struct run *run)
{
    FILE *page = fopen(path, "we");
    if (!page)
        die(EXIT_OWN_ERROR, "can't write %s: %s", path, strerror(errno));
    print_run_html(page, run);
    if (fflush(page) != 0 || ferror(page) || fclose(page) != 0)
        die(EXIT_OWN_ERROR, "can't write %s: %s", path, strerror(errno));
}

static void execute_report(const struct options *options)
{
    const struct loaded loaded = load_reports(options->paths, options->path_count);
    struct snapshot snapshot = snapshot_make(loaded.processes, loaded.count, GROUP_RUNS);
    struct run run = run_make(&snapshot, choose_run(&snapshot, options->run), loaded.unread_count);
    const bool prints_page = options->html_path && strcmp(options->html_path, "-") == 0;
    if (options->html_path && !prints_page)
        write_page(options->html_path, &run);
    if (prints_page)
        print_run_html(stdout, &run);
    else if (options->wants_json)
        print_run_json(stdout, &run);
    else
        print_run_text(stdout, &run);
    run_free(&run);
    snapshot_free(&snapshot);
}

int main(int argc, char **argv)
{
    /* Numbers keep their point, whatever the locale. */
    setlocale(LC_CTYPE, "");
    if (argc < 2 || (strcmp(argv[1], "top") != 0 && strcmp(argv[1], "report") != 0))
        die(EXIT_OWN_ERROR, "run this program as `anyverbs top` or `anyverbs report`");
    const enum tool tool = strcmp(argv[1], "top") == 0 ? TOOL_TOP : TOOL_REPORT;
    const struct options options = read_options(tool, argv + 2);
    if (tool == TOOL_TOP)
        execute_top(&options);
    else
        execute_report(&options);
    finish_output();
}
