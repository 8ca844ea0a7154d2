/* Named parts of a program. These return a negative errno on failure; see anyverbs.h. */
#ifndef AV_MONITOR_REGIONS_H
#define AV_MONITOR_REGIONS_H

#include "monitor/sheet.h"

int av_region_named(const char *name);
int av_region_enter(int region);
int av_region_leave(int region);
/* Returns how often it has been entered. */
int64_t av_region_times(int region, struct av_times *times);

/* Held, it keeps the sheet's regions as they are. */
struct av_lock *av_regions_lock(void);

/* In the child of a fork. The numbers stay valid, and nothing is entered. */
void av_regions_forget(void);

#endif
