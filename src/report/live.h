/* The live view of `anyverbs top`. */
#ifndef AV_REPORT_LIVE_H
#define AV_REPORT_LIVE_H

#include "core/timer.h"

/* Returns when the user quits, or the terminal is gone. */
void show_live(av_time interval);

#endif
