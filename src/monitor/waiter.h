/* Each thread's waiting, as its calls show it; docs/monitor.md has the rules. */
#ifndef AV_MONITOR_WAITER_H
#define AV_MONITOR_WAITER_H

#include "monitor/armer.h"
#include "monitor/fine_clock.h"
#include "monitor/setting.h"
#include "monitor/sheet.h"
#include "trace/recorder.h"
#include "trace/worker.h"
#include "wait/doze.h"

/* A program that polls again this soon has done nothing else. */
#define AV_IDLE_GAP (4 * AV_MICROSECOND)
/* How long a reading of the thread's CPU time serves; it takes a system call. */
#define AV_SAMPLE_LIFE (200 * AV_MICROSECOND)

struct av_waiter {
    uint32_t vain_polls; /* in the present wait; 0 if there is none */
    uintptr_t mpi_frame; /* on its stack, that of the MPI call that it is in; or 0 */
    bool has_news;       /* something has arrived in this poll, though perhaps no completion */
    bool has_armed;      /* a CQ, so it may sleep where we don't see it */
    int16_t seat; /* 1 and its account's place; 0 until it needs one, and -1 if it gets none */
    av_time entered_at, left_at; /* of its last call that was timed */
    av_time mpi_entered_at;
    av_time waited;
    struct av_account *account;
    pid_t thread; /* 0 until it arms a CQ */
    struct av_fine_clock clock;
    av_time sampled_at, sampled_cpu;
    struct av_dozer dozer;
    struct av_worker worker; /* for --trace */
};

struct av_wait_rules {
    _Atomic bool times_polls; /* to estimate, or to give up the core */
    _Atomic bool estimates;
    _Atomic bool times_mpi;
    _Atomic uint8_t mode; /* enum av_wait_mode */
};

extern __attribute__((visibility("hidden"))) struct av_wait_rules av_wait_rules;
extern __attribute__((visibility("hidden"))) _Thread_local struct av_waiter av_own_waiter;

/* NULL if polls need no timing. */
static inline struct av_waiter *av_poller(void)
{
    return atomic_load_explicit(&av_wait_rules.times_polls, memory_order_relaxed) ? &av_own_waiter
                                                                                  : NULL;
}

static inline bool av_waiting_is_estimated(void)
{
    return atomic_load_explicit(&av_wait_rules.estimates, memory_order_relaxed);
}

/* Follows the settings and the sheet. */
void av_waiters_configure(void);
/* In the child of a fork. */
void av_waiters_forget(void);

/* Returns the place of the thread's account, which no other living thread has, or -1. */
int av_waiter_seat(struct av_waiter *waiter);
/* Off the usual way of the calls below. */
void av_waiter_judge_gap(struct av_waiter *waiter, av_time now);
void av_waiter_sample(struct av_waiter *waiter);

static inline bool av_waiter_has_account(struct av_waiter *waiter)
{
    return waiter->account || (waiter->seat >= 0 && av_waiter_seat(waiter) >= 0 && waiter->account);
}

static inline void av_waiter_add(struct av_waiter *waiter, av_time from, av_time to)
{
    if (!av_waiter_has_account(waiter))
        return;
    waiter->waited += to > from ? to - from : 0;
    av_wait_word_set(&waiter->account->waited, waiter->waited);
}

/* Taking an account makes the sum leap, so that comes first. */
static inline av_time av_waiter_waited(struct av_waiter *waiter)
{
    (void)av_waiter_has_account(waiter);
    return waiter->waited;
}

/* For --trace: a wait begins or ends, or an event is due. */
static inline void av_waiter_trace(struct av_waiter *waiter, av_time now)
{
    if (av_trace_takes_verbs())
        av_worker_pass(&waiter->worker, now, av_waiter_waited(waiter));
}

/* A poll begins that may come back empty. */
static inline void av_waiter_begin_poll(struct av_waiter *waiter)
{
    const av_time now = av_fine_clock(&waiter->clock);
    const int64_t gap = (int64_t)(now - waiter->left_at);
    waiter->entered_at = now;
    const bool is_in_one_call = waiter->mpi_frame && waiter->left_at > waiter->mpi_entered_at;
    if (waiter->vain_polls == 0) {
        av_dozer_begin_wait(&waiter->dozer, now);
        av_waiter_trace(waiter, now);
        return;
    }
    if (gap > (int64_t)(is_in_one_call ? AV_TIGHT_GAP_IN_MPI : AV_TIGHT_GAP))
        av_dozer_note_work(&waiter->dozer, now);
    if (gap <= (int64_t)AV_IDLE_GAP)
        waiter->entered_at = waiter->left_at;
    else
        av_waiter_judge_gap(waiter, now);
}

/* The poll is over. If it found nothing, the thread may now give up its core, so it must hold no
 * lock that another needs in order to complete something. */
static inline void av_waiter_end_poll(struct av_waiter *waiter, bool has_found)
{
    av_time now = av_fine_clock(&waiter->clock);
    if (has_found) /* the rest can wait, since a reply may be due */
        waiter->dozer.found_at = now;
    else if (waiter->has_news)
        av_dozer_note_news(&waiter->dozer, now);
    else if (now >= waiter->dozer.acts_at)
        now = av_dozer_act(waiter, now);
    waiter->has_news = false;
    waiter->vain_polls = has_found ? 0 : waiter->vain_polls + (waiter->vain_polls < UINT32_MAX);
    waiter->left_at = now;
    if (!av_waiting_is_estimated())
        return;
    av_waiter_add(waiter, waiter->entered_at, now);
    av_waiter_trace(waiter, now);
    if (now > waiter->sampled_at + AV_SAMPLE_LIFE && (waiter->vain_polls > 1 || waiter->has_armed))
        av_waiter_sample(waiter);
}

/* A poll found completions at once. */
static inline void av_waiter_note_completion(struct av_waiter *waiter)
{
    if (waiter->vain_polls > 0) {
        av_waiter_begin_poll(waiter);
        av_waiter_end_poll(waiter, true);
    }
}

void av_waiter_note_armed_work(struct av_waiter *waiter);

/* The thread has posted to a send queue. */
static inline void av_waiter_note_post(void)
{
    struct av_waiter *waiter = av_poller();
    if (!waiter)
        return;
    waiter->vain_polls = 0;
    if (waiter->has_armed)
        av_waiter_note_armed_work(waiter);
}

/* The thread arms a CQ. */
struct av_armer av_waiter_note_arming(void);

/* ibv_get_cq_event is between these two. `raised_at` is when its event came: 0 if that is not
 * known, and AV_NEVER if there was none. `occupied` is what av_armer_if_occupied said then. The
 * thread may be cancelled in between. */
void av_waiter_begin_sleep(void);
void av_waiter_end_sleep(int channel_fd, av_time raised_at, pid_t occupied);

#endif
