#include "report/watch.h"

#include "core/system.h"
#include "monitor/survey.h"
#include "report/recent.h"
#include "tool/ending.h"

void watch_look(struct watch *watch)
{
    struct av_figures *processes = NULL;
    size_t count = 0;
    const av_time now = av_clock();
    const int status = av_survey_all(&processes, &count);
    if (status < 0)
        die(EXIT_OWN_ERROR, "can't look at the running processes: %s", strerror(-status));
    struct snapshot snapshot = snapshot_make(processes, count, GROUP_JOBS);
    if (watch->taken_at != 0)
        find_recent(&snapshot, &watch->snapshot, now - watch->taken_at);
    snapshot_free(&watch->snapshot);
    *watch = (struct watch){snapshot, now};
}
