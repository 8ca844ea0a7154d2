/* The descriptor is one end of a socket pair that holds a byte while any event waits. Unlike an
 * eventfd it can be waited on without being consumed, with the restart and O_NONBLOCK rules of the
 * read that programs expect. */
#include "core/event_queue.h"

#include "core/numbers.h"
#include "core/system.h"

#include <fcntl.h>
#include <sys/stat.h>

static void ring(const struct av_event_queue *queue)
{
    (void)av_send(queue->bell_fd, "", 1);
}

static void silence(const struct av_event_queue *queue)
{
    char byte;
    (void)av_recv(queue->fd, &byte, 1);
}

static ino_t inode_of(int fd)
{
    struct stat status;
    return fstat(fd, &status) == 0 && S_ISSOCK(status.st_mode) ? status.st_ino : 0;
}

/* A daemon closes all descriptors between its two forks, and reuses their numbers. */
static void disown_lost_descriptors(struct av_event_queue *queue)
{
    if (inode_of(queue->fd) != queue->inode)
        queue->fd = -1;
    if (inode_of(queue->bell_fd) != queue->bell_inode)
        queue->bell_fd = -1;
}

/* The child gets sockets of its own under the same numbers, or it would eat the parent's bytes. */
static void renew_in_child(struct av_fork_hook *hook)
{
    struct av_event_queue *queue = AV_CONTAINER(hook, struct av_event_queue, fork_hook);
    const int flags = fcntl(queue->fd, F_GETFL);
    int ends[2];
    pthread_mutex_init(&queue->lock, NULL);
    pthread_cond_init(&queue->acknowledged, NULL);
    av_list_init(&queue->events);
    queue->generation++;
    disown_lost_descriptors(queue);
    av_close(&queue->bell_fd);
    if (queue->fd < 0 || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) {
        av_close(&queue->fd);
        return;
    }
    (void)dup3(ends[0], queue->fd, O_CLOEXEC);
    (void)fcntl(queue->fd, F_SETFL, flags);
    av_close(&ends[0]);
    queue->bell_fd = ends[1];
    queue->inode = inode_of(queue->fd);
    queue->bell_inode = inode_of(queue->bell_fd);
}

int av_event_queue_open(struct av_event_queue *queue)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return -errno;
    *queue = (struct av_event_queue){
        .fd = ends[0],
        .bell_fd = ends[1],
        .inode = inode_of(ends[0]),
        .bell_inode = inode_of(ends[1]),
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .acknowledged = PTHREAD_COND_INITIALIZER,
        .fork_hook.in_child = renew_in_child,
    };
    av_list_init(&queue->events);
    av_process_lock();
    av_fork_hook_add(&queue->fork_hook);
    av_process_unlock();
    return 0;
}

void av_event_queue_close(struct av_event_queue *queue)
{
    av_process_lock();
    av_fork_hook_remove(&queue->fork_hook);
    av_close(&queue->fd);
    av_close(&queue->bell_fd);
    av_process_unlock();
}

void av_event_init(struct av_event *event, void *object, int kind)
{
    *event = (struct av_event){.object = object, .kind = kind};
    av_list_init(&event->in_queue);
}

/* What an event counted before a fork is the parent's business. */
static void lock_event(struct av_event_queue *queue, struct av_event *event)
{
    pthread_mutex_lock(&queue->lock);
    if (event->generation != queue->generation) {
        av_list_init(&event->in_queue);
        event->waiting = event->unacknowledged = 0;
        event->generation = queue->generation;
    }
}

AV_ASIDE void av_event_raise(struct av_event_queue *queue, struct av_event *event)
{
    lock_event(queue, event);
    atomic_store_explicit(&event->raised_at, av_clock(), memory_order_relaxed);
    /* Every event rings, for edge-triggered waiters; only one byte stays. */
    ring(queue);
    if (!av_list_is_empty(&queue->events))
        silence(queue);
    event->waiting++;
    av_list_append(&queue->events, &event->in_queue);
    pthread_mutex_unlock(&queue->lock);
}

static void drop_waiting(struct av_event_queue *queue, struct av_event *event, uint32_t count)
{
    if (count == 0)
        return;
    av_list_remove(&event->in_queue);
    event->waiting -= count;
    if (event->waiting)
        av_list_append(&queue->events, &event->in_queue);
    if (av_list_is_empty(&queue->events))
        silence(queue);
}

int av_event_take(struct av_event_queue *queue, struct av_event **event)
{
    for (;;) {
        char byte;
        const ssize_t got = recv(queue->fd, &byte, 1, MSG_PEEK);
        if (got <= 0)
            return got < 0 ? -errno : -EIO;

        pthread_mutex_lock(&queue->lock);
        const bool found = !av_list_is_empty(&queue->events);
        if (found) {
            *event = AV_CONTAINER(queue->events.next, struct av_event, in_queue);
            (*event)->unacknowledged++;
            drop_waiting(queue, *event, 1);
        }
        pthread_mutex_unlock(&queue->lock);
        if (found)
            return 0;
    }
}

void av_event_acknowledge(struct av_event_queue *queue, struct av_event *event, uint32_t count)
{
    lock_event(queue, event);
    event->unacknowledged -= AV_MIN(count, event->unacknowledged);
    pthread_cond_broadcast(&queue->acknowledged);
    pthread_mutex_unlock(&queue->lock);
}

void av_event_retire(struct av_event_queue *queue, struct av_event *event, bool wait)
{
    const int cancel_state = av_forbid_cancel();
    lock_event(queue, event);
    drop_waiting(queue, event, event->waiting);
    while (wait && event->unacknowledged)
        pthread_cond_wait(&queue->acknowledged, &queue->lock);
    pthread_mutex_unlock(&queue->lock);
    av_allow_cancel(cancel_state);
}
