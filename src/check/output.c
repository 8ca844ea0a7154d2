#include "check/output.h"

#include "core/system.h"

#include <fcntl.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>

static char pattern[PATH_MAX];

void av_output_choose(void)
{
    const char *log = secure_getenv("ANYVERBS_LOG");
    const char *colon = log ? strchr(log, ':') : NULL;
    if (colon)
        (void)snprintf(pattern, sizeof pattern, "%s", colon + 1);
}

/* For each report anew, so that no descriptor is kept and a child has its own file. */
static int open_file(void)
{
    char path[PATH_MAX + sizeof "2147483647"];
    int length = 0;
    for (const char *next = pattern; *next != '\0' && length < PATH_MAX; next++) {
        const bool is_escape = next[0] == '%' && (next[1] == 'p' || next[1] == '%');
        if (is_escape && *++next == 'p')
            length += snprintf(path + length, sizeof path - (size_t)length, "%d", getpid());
        else
            path[length++] = *next;
    }
    path[length] = '\0';
    /* A pipe that nobody reads must not keep us waiting. */
    const int fd =
        (int)syscall(SYS_openat, AT_FDCWD, path,
                     O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | O_NOCTTY | O_NONBLOCK, 0666);
    if (fd >= 0)
        (void)fcntl(fd, F_SETFL, O_APPEND);
    return fd;
}

void av_output_write(const char *text, size_t length)
{
    int fd = pattern[0] != '\0' ? open_file() : -1;
    if (fd < 0 || av_write_quietly(fd, text, length) < 0)
        (void)av_write_quietly(STDERR_FILENO, text, length);
    av_close(&fd);
}
