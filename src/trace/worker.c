#include "trace/worker.h"

#include "core/numbers.h"
#include "monitor/run_queue.h"
#include "monitor/stopwatch.h"

#include <sys/resource.h>

/* Less is an interrupt, or the two clocks' disagreement. */
#define SHORTEST_ABSENCE (3 * AV_MICROSECOND)
/* Reading the run delay takes some microseconds, so this much absence must pay for it: to split a
 * sleep, and just to keep up. */
#define WORTH_SPLITTING AV_MILLISECOND
#define WORTH_KEEPING_UP (8 * AV_MILLISECOND)

_Atomic av_time av_work_origin;
static _Atomic int64_t waiting_cpu;

void av_workers_restart(av_time origin)
{
    av_work_origin = origin;
    waiting_cpu = 0;
}

av_time av_workers_waiting_cpu(void)
{
    const int64_t sum = waiting_cpu;
    return sum > 0 ? (av_time)sum : 0;
}

static bool has_slept(struct av_worker *worker)
{
    struct rusage usage;
    if (getrusage(RUSAGE_THREAD, &usage) != 0 || usage.ru_nvcsw == worker->sleeps)
        return false;
    worker->sleeps = usage.ru_nvcsw;
    return true;
}

/* Returns what has been added to it. A CPU quota's throttling is part of it. */
static av_time read_run_delay(struct av_worker *worker)
{
    const av_time before = worker->run_delay;
    worker->unread = 0;
    return av_run_queue_of_thread(&worker->run_delay) ? av_time_between(before, worker->run_delay)
                                                      : 0;
}

/* What the thread has done since the trace began is known only from its CPU time. */
static void join_trace(struct av_worker *worker, av_time origin, av_time cpu)
{
    const av_time used = av_time_between(worker->sampled_cpu, cpu);
    worker->origin = origin;
    av_worker_begin_segment(worker);
    worker->segment.at -= AV_MIN(used, av_time_between(origin, worker->latest.at));
    (void)has_slept(worker);
    (void)read_run_delay(worker);
}

/* `in_work` is the part of the absence that was outside waits. */
static void judge_absence(struct av_worker *worker, av_time absence, av_time in_work)
{
    const bool slept = has_slept(worker);
    av_time delay = 0;
    worker->unread += absence;
    if (worker->unread >= (slept && in_work ? WORTH_SPLITTING : WORTH_KEEPING_UP))
        delay = read_run_delay(worker);
    else if (!slept)
        worker->run_delay += absence;
    const av_time kept_off = slept ? AV_MIN(delay, in_work) : in_work;
    worker->kept_off += kept_off;
    worker->asleep += in_work - kept_off;
}

/* A long absence lies in the stretch that has just ended, since any earlier one would have been
 * sampled. If that was work, the waits before it are short beside it. A short absence is most
 * likely a wait that gave up the core. */
static void split(struct av_worker *worker, av_time used)
{
    const av_time span = av_time_between(worker->sample.at, worker->latest.at);
    const av_time waited = av_time_between(worker->sample.waited, worker->latest.waited);
    const av_time work = av_time_between(waited, span);
    const av_time absence = av_time_between(used, span);
    av_time in_work = 0;
    if (absence >= SHORTEST_ABSENCE) {
        in_work = AV_MIN(work, absence > 2 * waited ? absence : av_time_between(waited, absence));
        judge_absence(worker, absence, in_work);
    }
    if (waited > 0)
        atomic_fetch_add_explicit(&waiting_cpu, (int64_t)(used - (work - in_work)),
                                  memory_order_relaxed);
}

AV_ASIDE void av_worker_sample(struct av_worker *worker)
{
    const int saved_errno = errno;
    const av_time origin = av_work_origin;
    const av_time cpu = av_read_clock(CLOCK_THREAD_CPUTIME_ID);
    if (worker->origin != origin)
        join_trace(worker, origin, cpu);
    else if (origin != 0)
        split(worker, av_time_between(worker->sampled_cpu, cpu));
    worker->sample = worker->latest;
    worker->sampled_cpu = cpu;
    errno = saved_errno;
}

void av_worker_excuse(struct av_worker *worker, av_time absence)
{
    if (worker->sample.at != worker->latest.at) /* it has not been seen yet */
        return;
    const av_time slept = AV_MIN(worker->asleep, absence);
    worker->asleep -= slept;
    worker->kept_off -= AV_MIN(worker->kept_off, absence - slept);
    worker->sample.waited += absence;
}

static av_time part_of(av_time whole, av_time part, av_time old_whole)
{
    const av_time scaled = (av_time)((double)whole * ((double)part / (double)old_whole));
    return AV_MIN(scaled, whole);
}

AV_ASIDE void av_work_shrink(struct av_trace_work *work, av_time most)
{
    const av_time old_whole = AV_MAX(work->elapsed, work->kept_off + work->asleep);
    work->elapsed = AV_MIN(work->elapsed, most);
    work->kept_off = part_of(work->elapsed, work->kept_off, old_whole);
    work->asleep =
        AV_MIN(part_of(work->elapsed, work->asleep, old_whole), work->elapsed - work->kept_off);
}
