#include "core/log.h"

#include "core/system.h"

#include <errno.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

int av_fail(struct av_reason *why, int error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(why->text, sizeof why->text, format, arguments);
    va_end(arguments);
    return -error;
}

/* A closed pipe on stderr must not kill the program on our account. */
static void write_without_sigpipe(const char *line, size_t length)
{
    sigset_t pipe_only;
    sigset_t before;
    sigemptyset(&pipe_only);
    sigaddset(&pipe_only, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &pipe_only, &before);
    if (write(STDERR_FILENO, line, length) < 0 && errno == EPIPE && !sigismember(&before, SIGPIPE))
        (void)sigtimedwait(&pipe_only, NULL, &(struct timespec){0});
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

void av_warn(const char *format, ...)
{
    const int saved_errno = errno;
    char text[AV_REASON_BYTES];
    char line[sizeof text + sizeof "anyverbs: \n"];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    const int cancel_state = av_forbid_cancel();
    write_without_sigpipe(line, (size_t)snprintf(line, sizeof line, "anyverbs: %s\n", text));
    av_allow_cancel(cancel_state);
    errno = saved_errno;
}
