#include "monitor/reporter.h"

#include "core/numbers.h"
#include "core/process.h"
#include "core/system.h"
#include "core/text.h"
#include "monitor/own_file.h"
#include "monitor/report_text.h"
#include "monitor/setting.h"
#include "monitor/sheet.h"
#include "monitor/survey.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <stdlib.h>
#include <sys/stat.h>

#define SHORTEST_PAUSE (50 * AV_MILLISECOND)
#define LONGEST_PAUSE AV_SECOND

enum {
    /* A kill loses no more than this part of a run, and writing takes no more than that of a core.
     */
    PAUSES_PER_RUN = 20,
    PAUSE_PER_WRITING = 400,
};

static struct {
    struct av_own_file file;
    bool has_warned;
    bool has_thread;
    pthread_t thread;
    _Atomic uint32_t must_stop;
} reporter;

static int compose(char **text, size_t *length)
{
    struct av_figures figures;
    const int error = av_survey_read(av_own_sheet, getpid(), &figures);
    if (error)
        return error;
    FILE *stream = open_memstream(text, length);
    if (stream)
        av_report_print(stream, &figures);
    av_figures_free(&figures);
    const bool is_whole = stream && !ferror(stream);
    return stream && fclose(stream) == 0 && is_whole && *text ? 0 : -ENOMEM;
}

/* By a rename, so that the file is whole at every moment. */
static int store(const char *text, size_t length)
{
    char draft[NAME_MAX + 1];
    (void)snprintf(draft, sizeof draft, ".%s", reporter.file.name);
    int folder = open(reporter.file.folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0)
        return -errno;
    const int fd = openat(folder, draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, DEFFILEMODE);
    int error = fd < 0 ? -errno : av_write_quietly(fd, text, length);
    if (fd >= 0 && close(fd) != 0 && !error)
        error = -errno;
    if (!error && renameat(folder, draft, folder, reporter.file.name) != 0)
        error = -errno;
    if (error)
        (void)unlinkat(folder, draft, 0);
    av_close(&folder);
    return error;
}

static void write_edition(void)
{
    char *text = NULL;
    size_t length = 0;
    int error = compose(&text, &length);
    if (!error)
        error = store(text, length);
    free(text);
    if (error && !reporter.has_warned)
        av_warn("can't write the report %s/%s: %s", reporter.file.folder, reporter.file.name,
                av_error_format(-error).text);
    reporter.has_warned |= error != 0;
}

static av_time own_cpu_time(void)
{
    return av_read_clock(CLOCK_THREAD_CPUTIME_ID);
}

static void *keep_writing(void *argument)
{
    (void)argument;
    const av_time began = av_clock();
    for (av_time cost = 0;;) {
        const av_time share = (av_clock() - began) / PAUSES_PER_RUN;
        const av_time usual = AV_MIN(AV_MAX(share, SHORTEST_PAUSE), LONGEST_PAUSE);
        const struct timespec pause = av_timespec(AV_MAX(usual, cost * PAUSE_PER_WRITING));
        syscall(SYS_futex, &reporter.must_stop, FUTEX_WAIT_PRIVATE, 0, &pause, NULL, 0);
        if (reporter.must_stop)
            return NULL;
        const av_time before = own_cpu_time();
        write_edition();
        cost = own_cpu_time() - before;
    }
}

void av_reporter_open(void)
{
    const char *folder = av_setting_text(AV_REPORT_VARIABLE);
    if (folder && av_own_file_place(&reporter.file, folder, &av_own_sheet->identity,
                                    AV_REPORT_SUFFIX, "report"))
        write_edition();
}

void av_reporter_start(void)
{
    if (reporter.file.folder[0] == '\0' || reporter.has_thread)
        return;
    reporter.must_stop = false;
    const int error = av_thread_start(&reporter.thread, "anyverbs-report", keep_writing, NULL);
    reporter.has_thread = !error;
    if (error)
        av_warn("can't start a thread, so the report is written only at the end: %s",
                av_error_format(-error).text);
}

void av_reporter_stop(void)
{
    if (reporter.has_thread) {
        reporter.must_stop = true;
        syscall(SYS_futex, &reporter.must_stop, FUTEX_WAKE_PRIVATE, 1, NULL, NULL, 0);
        pthread_join(reporter.thread, NULL);
        reporter.has_thread = false;
    }
    if (reporter.file.folder[0] != '\0')
        write_edition();
}

void av_reporter_forget(void)
{
    reporter.file.folder[0] = '\0';
    reporter.has_thread = reporter.has_warned = false;
}
