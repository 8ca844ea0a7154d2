#include "sched/moves/task.h"

#include "core/system.h"
#include "tool/arrays.h"
#include "tool/ending.h"
#include "util/thread.h"

#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>

void turns_open(struct turns *turns)
{
    turns->bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (turns->bell < 0)
        die(EXIT_OWN_ERROR, "can't make an eventfd: %s", strerror(errno));
    pthread_cond_init(&turns->is_unwanted, NULL);
    pthread_mutex_init(&turns->turn, NULL);
    pthread_mutex_lock(&turns->turn);
}

bool turns_close(struct turns *turns)
{
    if (turns->task_count > 0)
        return false;
    pthread_mutex_unlock(&turns->turn);
    close(turns->bell);
    return true;
}

static void take_turn(struct turns *turns)
{
    turns->wanting++;
    eventfd_write(turns->bell, 1);
    pthread_mutex_lock(&turns->turn);
}

static void give_up_turn(struct turns *turns)
{
    turns->wanting--;
    pthread_cond_signal(&turns->is_unwanted);
    pthread_mutex_unlock(&turns->turn);
}

void task_enter(struct task *task)
{
    take_turn(task->turns);
}

void task_leave(struct task *task)
{
    give_up_turn(task->turns);
}

static void *perform(void *argument)
{
    struct task *const task = argument;
    struct turns *const turns = task->turns;
    take_turn(turns);
    task->run(task->subject);
    sem_destroy(&task->alarm);
    free(task);
    turns->task_count--;
    give_up_turn(turns);
    return NULL;
}

static bool launch_tasks(struct turns *turns)
{
    for (pthread_t thread; turns->unborn; turns->unborn = turns->unborn->next_unborn) {
        if (av_launch_thread(&thread, "agent-move", perform, turns->unborn))
            return false;
        pthread_detach(thread);
    }
    return true;
}

void turns_lend(struct turns *turns)
{
    eventfd_t rings = 0;
    eventfd_read(turns->bell, &rings);
    /* Short of threads, the agent slows down, and lets other tasks finish. */
    if (!launch_tasks(turns)) {
        usleep(10000);
        eventfd_write(turns->bell, 1);
    }
    while (turns->wanting > 0)
        pthread_cond_wait(&turns->is_unwanted, &turns->turn);
}

struct task *task_start(struct turns *turns, void (*run)(void *subject), void *subject)
{
    struct task *const task = allocate(1, sizeof *task);
    *task =
        (struct task){.next_unborn = turns->unborn, .turns = turns, .run = run, .subject = subject};
    sem_init(&task->alarm, 0, 0);
    turns->task_count++;
    turns->unborn = task;
    eventfd_write(turns->bell, 1);
    return task;
}

void task_wake(struct task *task)
{
    sem_post(&task->alarm);
}

void task_wait(struct task *task, av_time deadline)
{
    const struct timespec end = av_timespec(deadline);
    task_leave(task);
    sem_clockwait(&task->alarm, CLOCK_MONOTONIC, &end);
    task_enter(task);
}

void task_sleep(struct task *task, av_time duration)
{
    for (const av_time end = av_clock() + duration; av_clock() < end;)
        task_wait(task, end);
}
