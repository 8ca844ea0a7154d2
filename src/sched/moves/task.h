/* Moves are written as plain sequences of steps, each in a *task* with a thread of its own. The
 * agent's thread and the tasks take turns: only one of them runs at a time, so a task may use all
 * that the agent's thread may. It gives up its turn for whatever blocks. */
#ifndef AV_SCHED_MOVES_TASK_H
#define AV_SCHED_MOVES_TASK_H

#include "core/timer.h"

#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>

struct turns {
    pthread_mutex_t turn;
    pthread_cond_t is_unwanted;
    atomic_uint wanting; /* tasks that have the turn, or wait for it */
    int bell;            /* an eventfd */
    size_t task_count;
    struct task *unborn; /* tasks that could not get a thread yet */
};

struct task {
    struct task *next_unborn;
    struct turns *turns;
    void (*run)(void *subject);
    void *subject;
    sem_t alarm;
};

/* These are for the agent's thread, which has the turn but while it lends it. */
void turns_open(struct turns *turns);
void turns_lend(struct turns *turns);
/* Returns false if tasks are left. They never get another turn. */
bool turns_close(struct turns *turns);

/* The task may be woken until `run` returns. */
struct task *task_start(struct turns *turns, void (*run)(void *subject), void *subject);
void task_wake(struct task *task);
/* Until it is woken, or the deadline has come. It may have been woken for an earlier cause. */
void task_wait(struct task *task, av_time deadline);
void task_sleep(struct task *task, av_time duration);

/* Between these it may block, and must touch nothing that is shared. */
void task_leave(struct task *task);
void task_enter(struct task *task);

#endif
