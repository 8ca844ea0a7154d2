#include "monitor/waiter.h"

#include "core/lock.h"
#include "core/numbers.h"
#include "monitor/stopwatch.h"
#include "util/thread.h"

#include <fcntl.h>
#include <sys/prctl.h>

/* No sleep is shorter than the kernel's usual slack on timers. */
#define SHORTEST_SLEEP (50 * AV_MICROSECOND)
/* Falling asleep and waking up take no more of a core than this. */
#define COST_OF_SLEEP (30 * AV_MICROSECOND)
/* A program that takes an event this soon was waiting for it. */
#define PROMPT (5 * AV_MILLISECOND)

struct av_wait_rules av_wait_rules;
_Thread_local struct av_waiter av_own_waiter;

static _Atomic uint64_t taken_seats;
static pthread_key_t farewell;
static _Atomic bool has_farewell;

_Static_assert(AV_MOST_ACCOUNTS == 64, "a seat is a bit of a word");

void av_waiters_configure(void)
{
    const struct av_sheet *sheet = av_own_sheet;
    const enum av_wait_mode mode = av_wait_setting();
    av_wait_rules.mode = (uint8_t)mode;
    av_wait_rules.estimates = sheet && sheet->timing == AV_TIMING_ESTIMATED;
    av_wait_rules.times_mpi = sheet && sheet->timing == AV_TIMING_MPI;
    av_wait_rules.times_polls = av_wait_rules.estimates || mode != AV_WAIT_SPIN;
}

void av_waiters_forget(void)
{
    av_own_waiter = (struct av_waiter){.mpi_frame = av_own_waiter.mpi_frame};
    av_wait_rules.estimates = av_wait_rules.times_mpi = false;
    taken_seats = 0;
    av_dozers_close_bells();
}

/* A thread that is cancelled in a wait ends it here. */
static void leave_seat(void *argument)
{
    struct av_waiter *waiter = argument;
    struct av_account *account = waiter->account;
    if (account) {
        const av_time now = av_clock();
        av_wait_word_set(&account->waited, av_wait_word_read(&account->waited, now));
        av_wait_word_set(&account->in_mpi, av_wait_word_read(&account->in_mpi, now));
    }
    if (waiter->seat > 0)
        taken_seats &= ~(UINT64_C(1) << (waiter->seat - 1));
    waiter->seat = -1;
    waiter->account = NULL;
}

static void make_farewell(void)
{
    has_farewell = pthread_key_create(&farewell, leave_seat) == 0;
}

/* A plug-in that holds libvapi.a may be unloaded before the threads that called it end. */
__attribute__((destructor)) static void cancel_farewell(void)
{
    if (atomic_exchange(&has_farewell, false))
        (void)pthread_key_delete(farewell);
}

/* The lowest that is free, so that threads which follow each other add to one account. */
static int16_t find_seat(struct av_waiter *waiter)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    char name[16] = "";
    (void)prctl(PR_GET_NAME, name);
    pthread_once(&once, make_farewell);
    if (av_is_own_thread_name(name) || !has_farewell || pthread_setspecific(farewell, waiter) != 0)
        return -1;
    for (uint64_t taken = taken_seats; taken != UINT64_MAX;)
        if (atomic_compare_exchange_weak(&taken_seats, &taken, taken | (taken + 1)))
            return (int16_t)(1 + __builtin_ctzll(~taken));
    return -1;
}

AV_ASIDE int av_waiter_seat(struct av_waiter *waiter)
{
    if (waiter->seat == 0)
        waiter->seat = find_seat(waiter);
    if (waiter->seat < 0)
        return -1;
    const uint32_t place = (uint32_t)waiter->seat - 1;
    struct av_sheet *sheet = av_own_sheet;
    if (sheet && !waiter->account) {
        waiter->account = &sheet->accounts[place];
        waiter->waited = waiter->account->waited / 2;
        for (uint32_t count = sheet->account_count; count <= place;)
            (void)atomic_compare_exchange_weak(&sheet->account_count, &count, place + 1);
    }
    return (int)place;
}

AV_ASIDE void av_waiter_sample(struct av_waiter *waiter)
{
    waiter->sampled_cpu = av_read_clock(CLOCK_THREAD_CPUTIME_ID);
    waiter->sampled_at = av_fine_clock(&waiter->clock);
}

/* Of the gap from `left_at` to `end`, the part that the thread spent off its core; all of it, if it
 * did nothing but sleep. */
static void add_absence(struct av_waiter *waiter, av_time end)
{
    const av_time gap = av_time_between(waiter->left_at, end);
    if (gap < SHORTEST_SLEEP || waiter->sampled_at == 0 ||
        waiter->left_at > waiter->sampled_at + AV_SAMPLE_LIFE)
        return;
    const av_time span = av_time_between(waiter->sampled_at, end);
    const av_time cpu_before = waiter->sampled_cpu;
    av_waiter_sample(waiter);
    const av_time absence = av_time_between(waiter->sampled_cpu - cpu_before, span);
    const av_time waited = absence + COST_OF_SLEEP > gap ? gap : absence;
    av_waiter_add(waiter, 0, waited);
    if (av_trace_takes_verbs())
        av_worker_excuse(&waiter->worker, waited);
}

/* One empty poll is how a program finds that it has drained a CQ, and need not mean a wait. */
AV_ASIDE void av_waiter_judge_gap(struct av_waiter *waiter, av_time now)
{
    av_waiter_trace(waiter, now);
    if (av_waiting_is_estimated() && (waiter->vain_polls > 1 || waiter->has_armed))
        add_absence(waiter, now);
}

AV_ASIDE void av_waiter_note_armed_work(struct av_waiter *waiter)
{
    waiter->left_at = av_fine_clock(&waiter->clock);
    if (waiter->left_at > waiter->sampled_at + AV_SAMPLE_LIFE)
        av_waiter_sample(waiter);
}

struct av_armer av_waiter_note_arming(void)
{
    struct av_waiter *waiter = &av_own_waiter;
    if (!av_waiting_is_estimated() || !av_waiter_has_account(waiter))
        return (struct av_armer){0};
    if (waiter->thread == 0)
        waiter->thread = (pid_t)syscall(SYS_gettid);
    waiter->has_armed = true;
    av_waiter_note_armed_work(waiter);
    return (struct av_armer){waiter->thread, waiter->left_at, &waiter->account->waited};
}

void av_waiter_begin_sleep(void)
{
    struct av_waiter *waiter = &av_own_waiter;
    if (av_waiting_is_estimated() && av_waiter_has_account(waiter)) {
        waiter->entered_at = av_fine_clock(&waiter->clock);
        av_wait_word_block(&waiter->account->waited, waiter->waited, waiter->entered_at);
        av_waiter_trace(waiter, waiter->entered_at);
    }
}

/* Whether the program came for an event that it had waited for in poll or epoll. */
static bool was_awaited(const struct av_waiter *waiter, int channel_fd, av_time raised_at)
{
    if (raised_at > waiter->entered_at || waiter->entered_at < waiter->left_at + SHORTEST_SLEEP)
        return false;
    if (raised_at)
        return raised_at + PROMPT > waiter->entered_at;
    return fcntl(channel_fd, F_GETFL) & O_NONBLOCK;
}

void av_waiter_end_sleep(int channel_fd, av_time raised_at, pid_t occupied)
{
    struct av_waiter *waiter = &av_own_waiter;
    if (!waiter->account || !av_wait_word_is_blocked(&waiter->account->waited))
        return;
    const int saved_errno = errno;
    av_waiter_add(waiter, waiter->entered_at, av_fine_clock(&waiter->clock));
    if ((occupied == 0 || occupied != waiter->thread) && was_awaited(waiter, channel_fd, raised_at))
        add_absence(waiter, waiter->entered_at);
    waiter->vain_polls = 0;
    waiter->has_armed = true;
    av_waiter_note_armed_work(waiter);
    av_waiter_trace(waiter, waiter->left_at);
    errno = saved_errno;
}
