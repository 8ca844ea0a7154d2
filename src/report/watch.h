/* Looking at the running processes, once or again and again. */
#ifndef AV_REPORT_WATCH_H
#define AV_REPORT_WATCH_H

#include "report/snapshot.h"

/* Begins as zeroes. */
struct watch {
    struct snapshot snapshot;
    av_time taken_at;
};

/* From the second time on, the snapshot has recent figures. */
void watch_look(struct watch *watch);

#endif
