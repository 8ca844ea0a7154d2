/* Threads that sleep on a descriptor of libibverbs. Each wake-up goes to one idle thread. */
#ifndef AV_VAPI_WATCHER_H
#define AV_VAPI_WATCHER_H

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <vapi/vapi_types.h>

enum {
    VAPI_MAX_WATCHER_THREADS = 2
};

struct vapi_watch {
    const char *thread_name;
    int thread_count;
    int fd; /* non-blocking */
    /* Must read `fd` until it is empty. */
    void (*on_wake)(void *argument);
    void *argument;
};

/* All zero is a watcher that is not running. */
struct vapi_watcher {
    struct vapi_watch watch;
    int epoll_fd;
    int bell_fd;
    atomic_bool stopping;
    int threads_running;
    pthread_t threads[VAPI_MAX_WATCHER_THREADS];
};

VAPI_ret_t av_vapi_watcher_start(struct vapi_watcher *watcher, const struct vapi_watch *watch);
/* Joins the threads, if there are any. */
void av_vapi_watcher_stop(struct vapi_watcher *watcher);
/* Has an idle thread call on_wake. */
void av_vapi_watcher_ring(struct vapi_watcher *watcher);
bool av_vapi_watcher_is_caller(const struct vapi_watcher *watcher);

#endif
