#include "trace/recorder.h"

#include "core/lock.h"
#include "core/numbers.h"
#include "monitor/identity.h"
#include "monitor/stopwatch.h"
#include "monitor/waiter.h"
#include "trace/coding.h"
#include "trace/file.h"

#define FLUSH_PERIOD AV_SECOND

enum {
    BUFFER_BYTES = 256 * 1024
};

enum state {
    UNBEGUN,
    RECORDING,
    PAUSED, /* the file has an END, which the next event takes back */
    OVER,
};

_Atomic bool av_trace_records_mpi, av_trace_records_verbs;

static struct av_lock lock;
static _Atomic enum state state;
static struct {
    bool is_mpi;
    bool has_file;
    av_time latest; /* the last event's time */
    av_time flushed_at;
    size_t end_bytes; /* while it is paused */
    size_t used;
    uint8_t buffer[BUFFER_BYTES];
} recorder;

bool av_trace_is_wanted(void)
{
    return av_setting_text(AV_TRACE_VARIABLE) && av_monitor_setting() == AV_MONITOR_TIMES;
}

/* A signal handler that calls exit may come back here, by way of the program's clean-up. */
void av_trace_lock(void)
{
    if (av_own_waiter.worker.lock_depth++ > 0)
        return;
    atomic_signal_fence(memory_order_seq_cst);
    av_lock(&lock);
}

void av_trace_unlock(void)
{
    struct av_worker *worker = &av_own_waiter.worker;
    if (worker->lock_depth == 1)
        av_unlock(&lock);
    atomic_signal_fence(memory_order_seq_cst);
    worker->lock_depth--;
}

static void stop(void)
{
    state = OVER;
    av_trace_records_mpi = av_trace_records_verbs = false;
}

/* The buffer may be halfway through a change, so the trace stays cut off. */
static bool is_interrupted(void)
{
    if (av_own_waiter.worker.lock_depth <= 1)
        return false;
    stop();
    return true;
}

AV_ASIDE static void flush(void)
{
    if (!av_trace_file_append(recorder.buffer, recorder.used))
        stop();
    recorder.used = 0;
    recorder.flushed_at = recorder.latest;
}

static void begin(struct av_trace_header *header)
{
    const char *folder = av_setting_text(AV_TRACE_VARIABLE);
    const av_time origin = av_clock();
    header->identity.started_at = av_calendar_time();
    header->pid = getpid();
    recorder.latest = recorder.flushed_at = recorder.used = 0;
    recorder.has_file = folder && av_trace_file_create(folder, header);
    av_workers_restart(origin);
    state = RECORDING;
    if (!recorder.has_file)
        stop();
}

static struct av_identity_figures identity_keeping_errno(void)
{
    const int saved_errno = errno;
    const struct av_identity_figures identity = av_own_identity();
    errno = saved_errno;
    return identity;
}

static void stamp(const struct av_worker *worker, struct av_trace_event *event)
{
    const av_time at = av_time_between(atomic_load_explicit(&av_work_origin, memory_order_relaxed),
                                       worker->latest.at);
    event->at = AV_MAX(at, recorder.latest);
    av_worker_segment(worker, event->at - recorder.latest, &event->work);
}

/* Leaves the thread's segment open, in case the trace goes on. */
static void write_end(enum state next)
{
    struct av_waiter *waiter = &av_own_waiter;
    struct av_worker *worker = &waiter->worker;
    worker->latest =
        (struct av_work_mark){av_fine_clock(&waiter->clock),
                              recorder.is_mpi ? worker->latest.waited : av_waiter_waited(waiter)};
    av_worker_sample(worker);
    struct av_trace_event end = {.kind = AV_TRACE_END, .end.waiting_cpu = av_workers_waiting_cpu()};
    stamp(worker, &end);
    recorder.end_bytes = av_trace_encode(recorder.buffer + recorder.used, &end, recorder.latest);
    recorder.used += recorder.end_bytes;
    state = next;
    flush();
}

AV_ASIDE static bool resume(void)
{
    if (is_interrupted() || state != PAUSED)
        return false;
    state = RECORDING;
    if (!av_trace_file_shorten(recorder.end_bytes))
        stop();
    return state == RECORDING;
}

/* A thread of MPI's own may have been amid a verbs call as MPI_Init returned. */
static bool takes_event(const struct av_worker *worker, const struct av_trace_event *event)
{
    if (recorder.is_mpi && event->kind >= AV_TRACE_QP)
        return false;
    return (atomic_load_explicit(&state, memory_order_relaxed) == RECORDING &&
            worker->lock_depth == 1) ||
           resume();
}

static void append(const struct av_trace_event *event)
{
    recorder.used += av_trace_encode(recorder.buffer + recorder.used, event, recorder.latest);
    recorder.latest = event->at;
    if (recorder.used > BUFFER_BYTES - AV_TRACE_MOST_EVENT_BYTES ||
        event->at > recorder.flushed_at + FLUSH_PERIOD)
        flush();
}

AV_HOT void av_trace_write(struct av_trace_event *event)
{
    struct av_worker *worker = &av_own_waiter.worker;
    if (!takes_event(worker, event))
        return;
    stamp(worker, event);
    av_worker_begin_segment(worker);
    append(event);
}

void av_trace_write_timeless(struct av_trace_event *event)
{
    if (!takes_event(&av_own_waiter.worker, event))
        return;
    event->at = recorder.latest;
    event->work = (struct av_trace_work){0};
    append(event);
}

void av_trace_enter(av_time now)
{
    struct av_worker *worker = &av_own_waiter.worker;
    av_worker_pass(worker, now, worker->latest.waited);
}

void av_trace_leave(av_time now)
{
    struct av_worker *worker = &av_own_waiter.worker;
    av_worker_pass(worker, now, worker->latest.waited + av_time_between(worker->latest.at, now));
}

void av_trace_begin_mpi(int32_t rank, int32_t size)
{
    if (!av_trace_is_wanted())
        return;
    av_trace_lock();
    if (!is_interrupted() && !recorder.is_mpi) {
        struct av_trace_header header = {.identity = identity_keeping_errno(), .is_mpi = true};
        header.identity.rank = rank;
        header.identity.job_size = size;
        recorder.is_mpi = true;
        av_trace_records_verbs = false;
        if (recorder.has_file)
            av_trace_file_remove();
        if (state != OVER)
            begin(&header);
        av_trace_enter(av_work_origin);
        av_trace_records_mpi = state == RECORDING;
    }
    av_trace_unlock();
}

void av_trace_end_mpi(void)
{
    av_trace_lock();
    if (!is_interrupted() && recorder.is_mpi && state == RECORDING)
        write_end(OVER);
    stop();
    av_trace_unlock();
}

void av_trace_prepare(void)
{
    av_trace_records_verbs = state == UNBEGUN && av_trace_is_wanted();
}

void av_trace_begin_verbs(void)
{
    if (!av_trace_takes_verbs() || state != UNBEGUN)
        return;
    av_trace_lock();
    if (!is_interrupted() && state == UNBEGUN) {
        struct av_waiter *waiter = &av_own_waiter;
        begin(&(struct av_trace_header){.identity = identity_keeping_errno()});
        av_worker_pass(&waiter->worker, av_work_origin, av_waiter_waited(waiter));
    }
    av_trace_unlock();
}

void av_trace_pause_verbs(void)
{
    if (!av_trace_takes_verbs())
        return;
    av_trace_lock();
    if (!is_interrupted() && !recorder.is_mpi && state == RECORDING)
        write_end(PAUSED);
    av_trace_unlock();
}

void av_trace_forget(void)
{
    av_lock_reset(&lock);
    av_trace_records_mpi = av_trace_records_verbs = false;
    state = UNBEGUN;
    recorder.is_mpi = recorder.has_file = false;
    av_workers_restart(0);
}

/* Before the lanes linger. An MPI process that has not finalized gets no END. */
__attribute__((destructor(102))) static void finish_at_exit(void)
{
    if (!av_trace_records_mpi && !av_trace_records_verbs)
        return;
    if (av_own_waiter.worker.lock_depth > 0 || !av_lock_before(&lock, av_clock() + AV_SECOND))
        return;
    av_own_waiter.worker.lock_depth = 1;
    if (state == RECORDING && recorder.is_mpi)
        flush();
    else if (state == RECORDING)
        write_end(OVER);
    stop();
    av_trace_unlock();
}
