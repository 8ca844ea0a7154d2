#include "monitor/armer.h"

#include "core/system.h"
#include "core/text.h"

#include <fcntl.h>
#include <stdio.h>

/* Asking takes some microseconds. */
#define WORTH_ASKING (2 * AV_MILLISECOND)

static bool is_plain_sleep(uint64_t call)
{
#ifdef SYS_clock_nanosleep_time64
    if (call == SYS_clock_nanosleep_time64)
        return true;
#endif
    return call == SYS_clock_nanosleep || call == SYS_nanosleep;
}

/* The file begins with the number of the system call that the thread is blocked in, if any. */
static bool is_occupied(pid_t thread)
{
    char path[48];
    char text[16];
    uint64_t call;
    (void)snprintf(path, sizeof path, "/proc/self/task/%d/syscall", (int)thread);
    av_read_short_file(AT_FDCWD, path, text, sizeof text);
    return av_read_number(text, &call) ? is_plain_sleep(call) : text[0] != '\0';
}

AV_ASIDE pid_t av_armer_if_occupied(const struct av_armer *armer)
{
    if (armer->thread == 0 || av_wait_word_is_blocked(armer->waited) ||
        av_clock() < armer->armed_at + WORTH_ASKING)
        return 0;
    const int saved_errno = errno;
    const pid_t thread = is_occupied(armer->thread) ? armer->thread : 0;
    errno = saved_errno;
    return thread;
}
