/* The thread that armed a CQ. Between two calls, its sleep in poll or epoll looks like any other,
 * so the kernel is asked what it is doing when the event comes. */
#ifndef AV_MONITOR_ARMER_H
#define AV_MONITOR_ARMER_H

#include "monitor/sheet.h"

#include <sys/types.h>

struct av_armer {
    pid_t thread; /* 0 if its waiting is not estimated */
    av_time armed_at;
    const av_wait_word *waited;
};

/* Before the event is raised. Returns the thread if it is known not to be waiting for that, or else
 * 0. Quick unless it armed milliseconds ago, and is not in ibv_get_cq_event. */
pid_t av_armer_if_occupied(const struct av_armer *armer);

#endif
