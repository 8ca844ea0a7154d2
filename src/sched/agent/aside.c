#include "sched/agent/aside.h"

#include "tool/arrays.h"
#include "tool/ending.h"
#include "util/thread.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/epoll.h>

struct errand {
    void (*work)(void *task);
    void (*finish)(void *task);
    void *task;
    int pipe;
    pthread_t thread;
    bool has_thread;
};

static void *run(void *argument)
{
    struct errand *errand = argument;
    errand->work(errand->task);
    av_write_quietly(errand->pipe, &argument, sizeof argument);
    return NULL;
}

void agent_run_aside(struct agent *agent, void (*work)(void *task), void (*finish)(void *task),
                     void *task)
{
    struct errand *errand = allocate(1, sizeof *errand);
    *errand =
        (struct errand){.work = work, .finish = finish, .task = task, .pipe = agent->task_pipe};
    const int error = av_launch_thread(&errand->thread, "agent-aside", run, errand);
    errand->has_thread = !error;
    if (error) /* to stall is better than to drop the work */
        run(errand);
}

static void finish_errand(struct agent *agent, struct watch *watch)
{
    (void)agent;
    void *pointer = NULL;
    if (read(watch->fd, &pointer, sizeof pointer) != sizeof pointer)
        return;
    struct errand *errand = pointer;
    if (errand->has_thread)
        pthread_join(errand->thread, NULL);
    if (errand->finish)
        errand->finish(errand->task);
    free(errand);
}

void aside_open(struct agent *agent)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0 ||
        av_watch_fd(agent->events, EPOLL_CTL_ADD, ends[0], EPOLLIN, &agent->finished_tasks) < 0)
        die(EXIT_OWN_ERROR, "can't make a pipe: %s", strerror(errno));
    agent->finished_tasks = (struct watch){ends[0], finish_errand};
    agent->task_pipe = ends[1];
}
