#include "watcher.h"

#include "../util/thread.h"
#include "result.h"

#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

static _Thread_local const struct vapi_watcher *watcher_of_this_thread;

bool av_vapi_watcher_is_caller(const struct vapi_watcher *watcher)
{
    return watcher_of_this_thread == watcher;
}

/* Every write is a new edge for epoll, so the bell is never read. */
void av_vapi_watcher_ring(struct vapi_watcher *watcher)
{
    int cancel_state;

    /* Callers hold locks, and a write is a cancellation point. */
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    eventfd_write(watcher->bell_fd, 1);
    pthread_setcancelstate(cancel_state, NULL);
}

static void *keep_watch(void *argument)
{
    struct vapi_watcher *watcher = argument;

    watcher_of_this_thread = watcher;
    for (;;) {
        struct epoll_event events[2];
        int ready = epoll_wait(watcher->epoll_fd, events, 2, -1);
        if (atomic_load(&watcher->stopping) || (ready < 0 && errno != EINTR))
            break;
        watcher->watch.on_wake(watcher->watch.argument);
    }
    av_vapi_watcher_ring(watcher); /* a ring wakes one thread only: pass it on */
    return NULL;
}

static int watch_descriptor(const struct vapi_watcher *watcher, int fd)
{
    struct epoll_event event = {.events = EPOLLIN | EPOLLET};

    return epoll_ctl(watcher->epoll_fd, EPOLL_CTL_ADD, fd, &event) ? errno : 0;
}

static int open_descriptors(struct vapi_watcher *watcher)
{
    watcher->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
    if (watcher->epoll_fd < 0)
        return errno;
    watcher->bell_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (watcher->bell_fd < 0)
        return errno;

    int error = watch_descriptor(watcher, watcher->bell_fd);
    return error ? error : watch_descriptor(watcher, watcher->watch.fd);
}

static int start_threads(struct vapi_watcher *watcher)
{
    int error = 0;
    while (!error && watcher->threads_running < watcher->watch.thread_count) {
        error = av_launch_thread(&watcher->threads[watcher->threads_running],
                                 watcher->watch.thread_name, keep_watch, watcher);
        if (!error)
            watcher->threads_running++;
    }
    return error;
}

static void take_down(struct vapi_watcher *watcher)
{
    atomic_store(&watcher->stopping, true);
    if (watcher->threads_running)
        av_vapi_watcher_ring(watcher);
    while (watcher->threads_running)
        pthread_join(watcher->threads[--watcher->threads_running], NULL);
    if (watcher->bell_fd >= 0)
        close(watcher->bell_fd);
    if (watcher->epoll_fd >= 0)
        close(watcher->epoll_fd);
}

VAPI_ret_t av_vapi_watcher_start(struct vapi_watcher *watcher, const struct vapi_watch *watch)
{
    *watcher = (struct vapi_watcher){.watch = *watch, .epoll_fd = -1, .bell_fd = -1};

    int error = open_descriptors(watcher);
    if (!error)
        error = start_threads(watcher);
    if (error)
        take_down(watcher);
    return av_vapi_result(error);
}

void av_vapi_watcher_stop(struct vapi_watcher *watcher)
{
    if (watcher->threads_running)
        take_down(watcher);
}
