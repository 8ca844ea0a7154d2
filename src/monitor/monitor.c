#include "monitor/monitor.h"

#include "control/control.h"
#include "core/process.h"
#include "core/system.h"
#include "monitor/guardian.h"
#include "monitor/identity.h"
#include "monitor/regions.h"
#include "monitor/reporter.h"
#include "monitor/setting.h"
#include "monitor/stopwatch.h"
#include "monitor/tally.h"
#include "monitor/waiter.h"
#include "trace/verbs.h"

/* Guards the period and the reporter. Only the regions' and the tallies' are taken under it. */
static struct av_lock lock;
static _Atomic bool is_measuring;
static uint32_t qp_count;

static void forget_in_child(struct av_fork_hook *hook)
{
    (void)hook;
    struct av_sheet *parents = atomic_exchange(&av_own_sheet, NULL);
    if (parents)
        av_sheet_disown(parents);
    av_lock_reset(&lock);
    is_measuring = false;
    qp_count = 0;
    av_reporter_forget();
    av_tallies_forget();
    av_regions_forget();
    av_waiters_forget();
    av_trace_forget();
    av_trace_forget_qps();
}

static void publish(enum av_monitor_level level)
{
    struct av_sheet *sheet = av_sheet_create();
    if (!sheet)
        return;
    sheet->identity = av_own_identity();
    sheet->timing = level == AV_MONITOR_TIMES ? AV_TIMING_ESTIMATED : AV_TIMING_NONE;
    sheet->mark = AV_SHEET_MARK;
    av_lock(&lock);
    av_own_sheet = sheet;
    av_reporter_open();
    av_unlock(&lock);
    av_trace_prepare();
    if (av_cosched_setting())
        av_guardian_start();
}

void av_monitor_start(void)
{
    static struct av_fork_hook fork_hook;
    if (av_own_sheet)
        return;
    const int saved_errno = errno;
    const enum av_monitor_level level = av_monitor_setting();
    av_process_lock();
    if (!fork_hook.in_child) {
        fork_hook.in_child = forget_in_child;
        av_fork_hook_add(&fork_hook);
    }
    if (!av_own_sheet && level != AV_MONITOR_OFF)
        publish(level);
    av_waiters_configure();
    av_process_unlock();
    av_control_start();
    errno = saved_errno;
}

static void set_measuring(bool measures)
{
    struct av_sheet *sheet = av_own_sheet;
    if (!sheet || measures == is_measuring)
        return;
    const int saved_errno = errno;
    const int cancel_state = av_forbid_cancel();
    struct av_times now = av_times_now(sheet);
    (void)av_times_ask_kernel(&now, getpid());
    is_measuring = measures;
    if (measures) {
        av_stopwatch_start(&sheet->period, &now);
        av_reporter_start();
    } else {
        av_stopwatch_stop(&sheet->period, &now);
        av_reporter_stop();
    }
    av_allow_cancel(cancel_state);
    errno = saved_errno;
}

static bool follows_qps(void)
{
    return av_own_sheet && av_own_sheet->timing != AV_TIMING_MPI;
}

void av_monitor_add_qp(void)
{
    av_lock(&lock);
    qp_count++;
    av_unlock(&lock);
}

void av_monitor_remove_qp(void)
{
    av_lock(&lock);
    const bool was_last = qp_count > 0 && --qp_count == 0 && follows_qps();
    if (was_last)
        set_measuring(false);
    av_unlock(&lock);
    if (was_last)
        av_trace_pause_verbs();
}

void av_monitor_note_connection(void)
{
    if (is_measuring || !follows_qps())
        return;
    av_lock(&lock);
    if (qp_count > 0 && follows_qps() && !av_own_sheet->has_exited)
        set_measuring(true);
    av_unlock(&lock);
    if (is_measuring)
        av_trace_begin_verbs();
}

/* What verbs did inside MPI_Init is no part of the job. */
void av_monitor_begin_mpi(void)
{
    av_monitor_start();
    av_lock(&lock);
    struct av_sheet *sheet = av_own_sheet;
    if (sheet && sheet->timing == AV_TIMING_ESTIMATED) {
        set_measuring(false);
        sheet->timing = AV_TIMING_MPI;
        av_stopwatch_clear(&sheet->period);
        av_waiters_configure();
        set_measuring(true);
    }
    av_unlock(&lock);
}

void av_monitor_end_mpi(void)
{
    av_lock(&lock);
    if (!follows_qps())
        set_measuring(false);
    av_unlock(&lock);
}

void av_monitor_note_clock(void)
{
    if (av_own_sheet)
        av_own_sheet->clock_offset = av_own_clock_offset();
}

/* The period stands still meanwhile, since a restored process's CPU time starts anew. */
static void move_sheet(bool is_shared)
{
    struct av_sheet *sheet = av_own_sheet;
    if (!sheet)
        return;
    av_lock(&lock);
    struct av_times now = av_times_now(sheet);
    (void)av_times_ask_kernel(&now, getpid());
    if (!is_shared)
        av_stopwatch_stop(&sheet->period, &now);
    else if (is_measuring)
        av_stopwatch_start(&sheet->period, &now);
    av_lock(av_regions_lock());
    av_lock(av_tallies_lock());
    av_sheet_move(sheet, is_shared);
    av_unlock(av_tallies_lock());
    av_unlock(av_regions_lock());
    av_unlock(&lock);
}

void av_monitor_withdraw(void)
{
    move_sheet(false);
}

void av_monitor_return(void)
{
    av_monitor_note_clock();
    move_sheet(true);
}

/* Before the lanes linger, which is not the program's time. A signal handler may have called exit
 * while this very thread held the lock. */
__attribute__((destructor(102))) static void finish_at_exit(void)
{
    if (!av_own_sheet || !av_lock_before(&lock, av_clock() + AV_SECOND))
        return;
    av_own_sheet->has_exited = true;
    if (is_measuring)
        set_measuring(false);
    else
        av_reporter_stop();
    av_unlock(&lock);
}
