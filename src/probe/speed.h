/* How fast this host computes. */
#ifndef AV_PROBE_SPEED_H
#define AV_PROBE_SPEED_H

#include "core/timer.h"

struct speed {
    double core_speed; /* the work in a second of CPU time */
    double lone_share; /* the CPU time that one busy thread gets in a second */
    double cpus;       /* the work of all threads in a second, over `core_speed` */
};

/* Takes a little more than `window` for one thread, and as much again for all. A CPU quota's period
 * should be at most a quarter of it. */
struct speed measure_speed(uint32_t threads, av_time window);

#endif
