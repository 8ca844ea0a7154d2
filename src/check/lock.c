#include "check/lock.h"

#include <pthread.h>
#include <stdatomic.h>
#include <time.h>

enum {
    SECOND_NS = 1000000000,
    LOOK_FOR_FORK_NS = 1000000,
};

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static atomic_bool is_forking;
static AV_PER_THREAD unsigned depth;

void av_records_lock(void)
{
    if (depth++ == 0)
        pthread_mutex_lock(&mutex);
}

void av_records_unlock(void)
{
    if (depth == 1)
        pthread_mutex_unlock(&mutex);
    depth--;
}

bool av_records_are_mine(void)
{
    return depth > 0;
}

static bool lock_soon(void)
{
    struct timespec end;
    clock_gettime(CLOCK_REALTIME, &end);
    end.tv_nsec += LOOK_FOR_FORK_NS;
    end.tv_sec += end.tv_nsec / SECOND_NS;
    end.tv_nsec %= SECOND_NS;
    return pthread_mutex_timedlock(&mutex, &end) == 0;
}

bool av_records_lock_unless_forking(void)
{
    if (depth++ > 0 || pthread_mutex_trylock(&mutex) == 0)
        return true;
    while (!is_forking)
        if (lock_soon())
            return true;
    depth--;
    return false;
}

void av_records_before_fork(void)
{
    av_records_lock();
    is_forking = true;
}

void av_records_after_fork(void)
{
    is_forking = false;
    av_records_unlock();
}
