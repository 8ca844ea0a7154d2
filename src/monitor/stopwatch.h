/* Adding up stretches of a process's time. */
#ifndef AV_MONITOR_STOPWATCH_H
#define AV_MONITOR_STOPWATCH_H

#include "core/system.h"
#include "monitor/sheet.h"

#include <sys/types.h>

static inline av_time av_time_between(av_time earlier, av_time later)
{
    return later > earlier ? later - earlier : 0;
}

/* The clock and the time waited: that of the thread that has waited longest. */
struct av_times av_times_at(const struct av_sheet *sheet, av_time now);

static inline struct av_times av_times_now(const struct av_sheet *sheet)
{
    return av_times_at(sheet, av_clock());
}

/* That of this process's time namespace, in two's complement. */
av_time av_own_clock_offset(void);

/* Adds what the kernel knows. Returns false if the run queue's time is not among that. */
bool av_times_ask_kernel(struct av_times *times, pid_t pid);

/* One writer at a time. Each does nothing if the stopwatch is in that state already. */
void av_stopwatch_start(struct av_timed *timed, const struct av_times *now);
void av_stopwatch_stop(struct av_timed *timed, const struct av_times *now);
void av_stopwatch_clear(struct av_timed *timed);

struct av_stopwatch av_stopwatch_copy(const struct av_timed *timed);
struct av_times av_stopwatch_total(const struct av_stopwatch *stopwatch,
                                   const struct av_times *now);

#endif
