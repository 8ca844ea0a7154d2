/* A queue of events behind a descriptor that programs can poll, or make non-blocking. */
#ifndef AV_CORE_EVENT_QUEUE_H
#define AV_CORE_EVENT_QUEUE_H

#include "core/list.h"
#include "core/process.h"

#include <pthread.h>
#include <stdint.h>
#include <sys/types.h>

/* One kind of event of one object. The object embeds it, so raising an event allocates nothing. */
struct av_event {
    struct av_list in_queue;
    void *object;
    int kind;
    uint32_t waiting;
    uint32_t unacknowledged;
    uint32_t generation;
    _Atomic av_time raised_at; /* last */
    _Atomic pid_t occupied;    /* a thread that was not waiting for it then, or 0 */
};

struct av_event_queue {
    int fd; /* readable exactly while an event waits */
    int bell_fd;
    ino_t inode, bell_inode;
    pthread_mutex_t lock;
    pthread_cond_t acknowledged;
    struct av_list events;
    uint32_t generation; /* counts forks */
    struct av_fork_hook fork_hook;
};

int av_event_queue_open(struct av_event_queue *queue);
void av_event_queue_close(struct av_event_queue *queue);

void av_event_init(struct av_event *event, void *object, int kind);
void av_event_raise(struct av_event_queue *queue, struct av_event *event);
/* Waits as a read of the descriptor would. Returns 0 or a negative errno. */
int av_event_take(struct av_event_queue *queue, struct av_event **event);
void av_event_acknowledge(struct av_event_queue *queue, struct av_event *event, uint32_t count);
/* Drops what was not taken, and may wait until what was taken is acknowledged. */
void av_event_retire(struct av_event_queue *queue, struct av_event *event, bool wait);

#endif
