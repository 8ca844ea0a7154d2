/* The lock of the data path. A message passes eight of them between the wire and its reply, and a
 * pthread mutex costs three times as much: it must pay at every release to look for sleepers. Here
 * a waiter spins, then yields, then naps. Zeroed, it is free. */
#ifndef AV_CORE_LOCK_H
#define AV_CORE_LOCK_H

#include "core/timer.h"

#include <stdatomic.h>
#include <stdbool.h>

struct av_lock {
    _Atomic bool is_held;
    _Atomic uint32_t waiters;
};

/* Present in a program built with ThreadSanitizer, which can't see our atomics. */
extern void __tsan_acquire(void *address) __attribute__((weak));
extern void __tsan_release(void *address) __attribute__((weak));

static inline bool av_lock_try(struct av_lock *lock)
{
    if (atomic_exchange_explicit(&lock->is_held, true, memory_order_acquire))
        return false;
    if (__builtin_expect(__tsan_acquire != 0, 0))
        __tsan_acquire(lock);
    return true;
}

/* Returns false at the deadline. */
bool av_lock_before(struct av_lock *lock, av_time deadline);

static inline void av_lock(struct av_lock *lock)
{
    if (!av_lock_try(lock))
        (void)av_lock_before(lock, AV_NEVER);
}

static inline void av_unlock(struct av_lock *lock)
{
    if (__builtin_expect(__tsan_release != 0, 0))
        __tsan_release(lock);
    atomic_store_explicit(&lock->is_held, false, memory_order_release);
}

static inline bool av_lock_is_held(const struct av_lock *lock)
{
    return atomic_load_explicit(&lock->is_held, memory_order_relaxed);
}

/* The lock is not fair: a thread that takes it in a loop should let these go first. */
static inline bool av_lock_is_wanted(const struct av_lock *lock)
{
    return atomic_load_explicit(&lock->waiters, memory_order_relaxed) > 0;
}

/* For the child of a fork, where the holder and the waiters don't exist. */
static inline void av_lock_reset(struct av_lock *lock)
{
    lock->is_held = false;
    lock->waiters = 0;
}

/* Earlier stores are seen by all before later loads are made. ThreadSanitizer has no fences. */
static inline void av_full_fence(void)
{
#if defined(__SANITIZE_THREAD__)
    static _Atomic int anything;
    atomic_fetch_add(&anything, 1);
#else
    atomic_thread_fence(memory_order_seq_cst);
#endif
}

/* Sleeps a little, for waits that are rare and short. Not a cancellation point. */
void av_nap(void);

#endif
