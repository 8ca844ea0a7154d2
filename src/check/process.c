/* The start, forks and end of the process. */
#include "check/lock.h"
#include "check/next.h"
#include "check/objects.h"
#include "check/report.h"

#include <stdlib.h>
#include <unistd.h>

enum {
    FAILED_CHECK_STATUS = 99,
    STATUS_BITS = 0xff,
};

/* A child of vfork shares our memory, but not our reports. */
static pid_t owner;

static int final_status(int status)
{
    return (status & STATUS_BITS) == 0 && av_must_fail() && getpid() == owner ? FAILED_CHECK_STATUS
                                                                              : status;
}

static void end(int status, void *unused)
{
    (void)unused;
    /* A signal handler may call exit while this thread is changing the records. */
    if (!av_records_are_mine()) {
        av_enter(NULL);
        av_objects_report_leaks();
        av_leave();
    }
    av_reports_summarise();
    /* glibc goes on with the handlers that are left, and then flushes the streams. */
    if (final_status(status) != status)
        exit(FAILED_CHECK_STATUS);
}

void _exit(int status)
{
    AV_NEXT(_exit)(final_status(status));
    __builtin_unreachable();
}

void _Exit(int status)
{
    AV_NEXT(_Exit)(final_status(status));
    __builtin_unreachable();
}

static void begin_child(void)
{
    owner = getpid();
    av_objects_inherit();
    av_reports_forget();
    av_records_after_fork();
}

/* This runs before the program starts, so our handler follows the program's own and every
 * library's destructor. */
__attribute__((constructor)) static void begin(void)
{
    owner = getpid();
    pthread_atfork(av_records_before_fork, av_records_after_fork, begin_child);
    on_exit(end, NULL);
}
