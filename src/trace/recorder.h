/* Writing this process's trace, for --trace. Any thread may call these, under any lock. They keep
 * errno, are no cancellation points, and a failure costs only the trace. */
#ifndef AV_TRACE_RECORDER_H
#define AV_TRACE_RECORDER_H

#include "trace/format.h"

#include <stdatomic.h>

/* Whether --trace is given. For set-up, since it reads the environment. */
bool av_trace_is_wanted(void);

extern __attribute__((visibility("hidden"))) _Atomic bool av_trace_records_mpi;

/* As MPI_Init returns. From then on verbs are not recorded, and what was is dropped. */
void av_trace_begin_mpi(int32_t rank, int32_t size);
/* As MPI_Finalize begins. Ends the file. */
void av_trace_end_mpi(void);

/* The thread's time between these two is waiting, and the rest is work. They take av_fine_clock. */
void av_trace_enter(av_time now);
void av_trace_leave(av_time now);

/* Events that are written between these two stand together, and in the order of the locking. */
void av_trace_lock(void);
void av_trace_unlock(void);

/* Needs the lock. Sets the event's time to that of the thread's last entering or leaving, and its
 * work to what the thread has done since its event before. */
void av_trace_write(struct av_trace_event *event);
/* Needs the lock. For an event that only declares: it has the time of the one before, and no work.
 */
void av_trace_write_timeless(struct av_trace_event *event);

/* Whether verbs are recorded, or will be from the first connection on. */
extern __attribute__((visibility("hidden"))) _Atomic bool av_trace_records_verbs;

static inline bool av_trace_takes_verbs(void)
{
    return __builtin_expect(atomic_load_explicit(&av_trace_records_verbs, memory_order_relaxed),
                            false);
}

/* As the monitor starts. */
void av_trace_prepare(void);
/* A QP has a peer, or is about to. Quick if that changes nothing. */
void av_trace_begin_verbs(void);
/* The last QP is gone. Ends the file, until there is another event. */
void av_trace_pause_verbs(void);
/* In the child of a fork. */
void av_trace_forget(void);

#endif
