#include "core/process.h"

#include "core/system.h"
#include "util/thread.h"

static pthread_mutex_t process_lock = PTHREAD_MUTEX_INITIALIZER;
static int holders_cancel_state;
static struct av_list fork_hooks = {&fork_hooks, &fork_hooks};

static void take_lock(void)
{
    const int cancel_state = av_forbid_cancel();
    pthread_mutex_lock(&process_lock);
    holders_cancel_state = cancel_state;
}

void av_process_unlock(void)
{
    const int cancel_state = holders_cancel_state;
    pthread_mutex_unlock(&process_lock);
    av_allow_cancel(cancel_state);
}

static void each_hook_lock(void (*act)(struct av_lock *))
{
    AV_LIST_EACH (node, &fork_hooks) {
        struct av_fork_hook *hook = AV_CONTAINER(node, struct av_fork_hook, in_process);
        if (hook->lock)
            act(hook->lock);
    }
}

static void before_fork(void)
{
    take_lock();
    each_hook_lock(av_lock);
}

static void in_parent(void)
{
    each_hook_lock(av_unlock);
    av_process_unlock();
}

static void in_child(void)
{
    each_hook_lock(av_lock_reset);
    AV_LIST_EACH (node, &fork_hooks) {
        struct av_fork_hook *hook = AV_CONTAINER(node, struct av_fork_hook, in_process);
        hook->in_child(hook);
    }
    av_process_unlock();
}

static void watch_forks(void)
{
    pthread_atfork(before_fork, in_parent, in_child);
}

void av_process_lock(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
    take_lock();
}

bool av_process_lock_before(av_time deadline)
{
    while (pthread_mutex_trylock(&process_lock) != 0) {
        if (av_clock() >= deadline)
            return false;
        av_nap();
    }
    holders_cancel_state = av_forbid_cancel();
    return true;
}

void av_fork_hook_add(struct av_fork_hook *hook)
{
    av_list_init(&hook->in_process);
    av_list_append(&fork_hooks, &hook->in_process);
}

void av_fork_hook_remove(struct av_fork_hook *hook)
{
    av_list_remove(&hook->in_process);
}

int av_thread_start(pthread_t *thread, const char *name, void *(*body)(void *), void *argument)
{
    return -av_launch_thread(thread, name, body, argument);
}
