/* A thread's time outside waits, split into CPU time, time kept off a core, and sleep. Whoever
 * knows of its waits passes `waited`, their sum so far. */
#ifndef AV_TRACE_WORKER_H
#define AV_TRACE_WORKER_H

#include "trace/format.h"

#include <stdatomic.h>

/* Asking for the CPU time takes a system call. */
#define AV_WORK_SAMPLE_LIFE (400 * AV_MICROSECOND)

struct av_work_mark {
    av_time at, waited;
};

/* Zeroed, it is ready. */
struct av_worker {
    av_time origin;              /* of the trace that the rest belongs to */
    struct av_work_mark latest;  /* where a wait last began or ended */
    struct av_work_mark segment; /* where the open one began */
    av_time kept_off, asleep;    /* in that segment */
    struct av_work_mark sample;
    av_time sampled_cpu;
    long sleeps;         /* voluntary switches, as of the last absence */
    av_time run_delay;   /* as last read, plus the absences since that were nothing else */
    av_time unread;      /* absence since that reading */
    uint32_t lock_depth; /* the recorder's; above 1 in a signal handler */
};

/* When the trace began, on av_clock; 0 before. */
extern __attribute__((visibility("hidden"))) _Atomic av_time av_work_origin;

/* Starts every thread's count anew. */
void av_workers_restart(av_time origin);
/* The CPU time that all threads' waits have taken. */
av_time av_workers_waiting_cpu(void);

/* Brings the split up to `latest`. Keeps errno. */
void av_worker_sample(struct av_worker *worker);

/* A wait begins or ends, or an event is due. */
static inline void av_worker_pass(struct av_worker *worker, av_time now, av_time waited)
{
    worker->latest = (struct av_work_mark){now, waited};
    if (now >= worker->sample.at + AV_WORK_SAMPLE_LIFE ||
        worker->origin != atomic_load_explicit(&av_work_origin, memory_order_relaxed))
        av_worker_sample(worker);
}

/* Time off the core, before `latest`, has turned out to be waiting. */
void av_worker_excuse(struct av_worker *worker, av_time absence);

/* Shrinks the parts alike, so that they fit in `most`. */
void av_work_shrink(struct av_trace_work *work, av_time most);

/* The open segment, up to `latest`, as far as it fits in `most`. */
static inline void av_worker_segment(const struct av_worker *worker, av_time most,
                                     struct av_trace_work *work)
{
    const int64_t elapsed = (int64_t)(worker->latest.at - worker->segment.at -
                                      (worker->latest.waited - worker->segment.waited));
    *work = (struct av_trace_work){elapsed > 0 ? (av_time)elapsed : 0, worker->kept_off,
                                   worker->asleep};
    if (work->elapsed > most || work->kept_off + work->asleep > work->elapsed)
        av_work_shrink(work, most);
}

static inline void av_worker_begin_segment(struct av_worker *worker)
{
    worker->segment = worker->latest;
    worker->kept_off = worker->asleep = 0;
}

#endif
