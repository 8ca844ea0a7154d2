/* Starting a thread in somebody else's process. All in the header, since libvapi needs it too. */
#ifndef AV_UTIL_THREAD_H
#define AV_UTIL_THREAD_H

#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdbool.h>
#include <string.h>

/* The library's threads are none of the program's time. `name` may end in a newline. */
static inline bool av_is_own_thread_name(const char *name)
{
    static const char *const names[] = {"anyverbs-send",   "anyverbs-recv",   "anyverbs-cm",
                                        "anyverbs-mcast",  "anyverbs-report", "av-inject",
                                        "vapi-completion", "vapi-async",      "anyverbs-ctl"};
    const size_t length = strcspn(name, "\n");
    for (size_t i = 0; i < sizeof names / sizeof names[0]; i++)
        if (strlen(names[i]) == length && strncmp(name, names[i], length) == 0)
            return true;
    return false;
}

struct av_launch {
    const char *name;
    void *(*body)(void *);
    void *argument;
    sem_t has_begun;
};

static inline void *av_launch_begin(void *argument)
{
    struct av_launch *launch = argument;
    void *(*const body)(void *) = launch->body;
    void *const bodys_argument = launch->argument;
    pthread_setname_np(pthread_self(), launch->name);
    (void)sem_post(&launch->has_begun);
    return body(bodys_argument);
}

/* The thread inherits a full signal mask, so there is no moment at which it could take one. Returns
 * 0 or an errno, once it runs: AddressSanitizer holds locks while a thread starts, and a fork just
 * then leaves the child hanging. */
static inline int av_launch_thread(pthread_t *thread, const char *name, void *(*body)(void *),
                                   void *argument)
{
    struct av_launch launch = {.name = name, .body = body, .argument = argument};
    sigset_t all;
    sigset_t before;
    int cancel_state;
    (void)sem_init(&launch.has_begun, 0, 0);
    sigfillset(&all);
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    const int error = pthread_create(thread, NULL, av_launch_begin, &launch);
    while (!error && sem_wait(&launch.has_begun) != 0)
        continue;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_setcancelstate(cancel_state, &cancel_state);
    (void)sem_destroy(&launch.has_begun);
    return error;
}

#endif
