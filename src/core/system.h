/* System calls for code that holds a lock in the program's own threads. Unlike libc's they are not
 * cancellation points, just as posting and polling are not on hardware. They return a negative
 * errno, and never block unless that is their purpose. */
#ifndef AV_CORE_SYSTEM_H
#define AV_CORE_SYSTEM_H

#include "core/timer.h"

#include <errno.h>
#include <stdbool.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* For the few functions that every message passes: all that they call is compiled into them, but
 * for what is marked as off the usual way. */
#define AV_HOT __attribute__((flatten))
#define AV_ASIDE __attribute__((noinline))

static inline long av_system_result(long result)
{
    return result < 0 ? -errno : result;
}

/* Whether a positive errno tells of a lack that may pass, rather than of a mistake. */
static inline bool av_is_shortage(int error)
{
    return error == ENOMEM || error == ENOBUFS || error == EMFILE || error == ENFILE;
}

static inline long av_send(int fd, const void *bytes, size_t length)
{
    return av_system_result(
        syscall(SYS_sendto, fd, bytes, length, MSG_DONTWAIT | MSG_NOSIGNAL, NULL, 0));
}

static inline long av_sendmsg(int fd, const struct msghdr *message)
{
    return av_system_result(syscall(SYS_sendmsg, fd, message, MSG_DONTWAIT | MSG_NOSIGNAL));
}

static inline long av_recv(int fd, void *bytes, size_t room)
{
    return av_system_result(syscall(SYS_recvfrom, fd, bytes, room, MSG_DONTWAIT, NULL, NULL));
}

static inline long av_recvmsg(int fd, struct msghdr *message, int flags)
{
    return av_system_result(syscall(SYS_recvmsg, fd, message, MSG_DONTWAIT | flags));
}

static inline av_time av_read_clock(clockid_t clock)
{
    struct timespec now = {0};
    clock_gettime(clock, &now);
    return (av_time)now.tv_sec * AV_SECOND + (av_time)now.tv_nsec;
}

static inline av_time av_clock(void)
{
    return av_read_clock(CLOCK_MONOTONIC);
}

/* Nanoseconds since 1970. */
static inline uint64_t av_calendar_time(void)
{
    return av_read_clock(CLOCK_REALTIME);
}

struct av_rough_clock {
    av_time time;
    uint64_t cycles;
};

/* The processor's counter is quicker to read than the clock, and says when that is worth it. */
static inline av_time av_rough_clock(struct av_rough_clock *clock)
{
#if defined(__x86_64__)
    enum {
        FRESH_CYCLES = 2048
    };
    const uint64_t cycles = __builtin_ia32_rdtsc();
    if (cycles - clock->cycles < FRESH_CYCLES)
        return clock->time;
    clock->cycles = cycles;
#endif
    return clock->time = av_clock();
}

static inline struct timespec av_timespec(av_time time)
{
    return (struct timespec){.tv_sec = (time_t)(time / AV_SECOND),
                             .tv_nsec = (long)(time % AV_SECOND)};
}

/* For rare work that calls libc: returns what to give av_allow_cancel. */
int av_forbid_cancel(void);
void av_allow_cancel(int before);

/* Closes `*fd` unless it is negative, and makes it so. */
void av_close(int *fd);
/* Writes all of it, waiting if need be. A closed pipe or a limit on file size raises no signal. */
int av_write_quietly(int fd, const void *bytes, size_t length);
/* Reads the start of a small file, as in /proc, and ends it with a zero. Returns its length, which
 * is 0 if it can't be read. Keeps errno. */
size_t av_read_short_file(int folder, const char *path, char *text, size_t room);
/* Calls `visit` with each name in a folder, and says whether any call returned true. Keeps errno.
 */
bool av_visit_folder(const char *path, bool (*visit)(int folder, const char *name, void *context),
                     void *context);
int av_set_option(int fd, int level, int name, int value);
/* Adds, changes or removes a descriptor in an epoll set. */
int av_watch_fd(int set, int operation, int fd, uint32_t events, void *owner);
uint64_t av_random(void);
/* As calloc, but for a buffer inside the block, which takes no memory until it is written. */
void *av_allocate_with_buffer(size_t bytes, size_t buffer_start, size_t buffer_end);

#endif
