#include "core/lock.h"

#include "core/system.h"

#include <sched.h>

/* Spinning is in vain if the holder needs our core; yielding is, if we outrank it. */
#define SPIN_TIME (10 * AV_MICROSECOND)
#define YIELD_TIME (100 * AV_MICROSECOND)

void av_nap(void)
{
    const struct timespec length = av_timespec(20 * AV_MICROSECOND);
    const int cancel_state = av_forbid_cancel();
    nanosleep(&length, NULL);
    av_allow_cancel(cancel_state);
}

AV_ASIDE bool av_lock_before(struct av_lock *lock, av_time deadline)
{
    const av_time began = av_clock();
    bool is_taken = false;
    atomic_fetch_add(&lock->waiters, 1);
    for (av_time now = began;; now = av_clock()) {
        is_taken = !atomic_load_explicit(&lock->is_held, memory_order_relaxed) && av_lock_try(lock);
        if (is_taken || now >= deadline)
            break;
        if (now - began > YIELD_TIME)
            av_nap();
        else if (now - began > SPIN_TIME)
            sched_yield();
    }
    atomic_fetch_sub(&lock->waiters, 1);
    return is_taken;
}
