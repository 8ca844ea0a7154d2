/* How long threads have been ready to run but kept off a core. Nothing here allocates, changes
 * errno, or is a cancellation point. Both return false where the kernel doesn't tell. */
#ifndef AV_MONITOR_RUN_QUEUE_H
#define AV_MONITOR_RUN_QUEUE_H

#include "core/timer.h"

#include <stdbool.h>
#include <sys/types.h>

bool av_run_queue_of_thread(av_time *waited);
/* The longest among its living threads, but for the library's own. */
bool av_run_queue_of_process(pid_t pid, av_time *waited);

#endif
