/* The processes between a keeper and its job.
 *
 * The *warden* is the command's parent, adopts its orphans, and reports how it ended. In a movable
 * job it is the root of what CRIU dumps, below an *init* that holds the PID and mount namespaces.
 * CRIU runs inside those, so that it has neither of them to dump. */
#ifndef SCHED_KEEPER_WARDEN_H
#define SCHED_KEEPER_WARDEN_H

#include "sched/keeper/launch.h"

#include <stdnoreturn.h>

/* The pipes that lead from a job to its keeper. */
enum stream {
    STREAM_OUT,
    STREAM_ERR,
    STREAM_STATUS, /* the command's wait status, as an int */
    STREAMS,
};

/* The caller has one thread. Both return the pid of its new child, or a negative errno. */
pid_t warden_start_plainly(const struct order *order, const char *control_name,
                           const int pipes[STREAMS]);
/* Starts an init. Without an order it has no warden yet; with one, it reads it from FD_ORDER. */
pid_t warden_start_apart(const struct order *order, const char *control_name,
                         const int pipes[STREAMS]);

noreturn void warden_main(const char *control_name);

#endif
