/* What has changed between two snapshots. */
#ifndef AV_REPORT_RECENT_H
#define AV_REPORT_RECENT_H

#include "report/snapshot.h"

/* Sets the recent figures of `now`. */
void find_recent(struct snapshot *now, const struct snapshot *before, av_time interval);

static inline double per_second(uint64_t count, av_time interval)
{
    return (double)count * (double)AV_SECOND / (double)interval;
}

#endif
