#include "explain/log.h"

#include <fnmatch.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    MOST_BYTES = 1 << 18,
    MOST_LINES = 2048
};

static int log_fd = -1;
static char text[MOST_BYTES];
static const char *lines[MOST_LINES];
static bool is_used[MOST_LINES];

void watch_log(int fd)
{
    log_fd = fd;
    memset(is_used, 0, sizeof is_used);
}

void start_log(const char *level)
{
    watch_log(CHECK_SYS(memfd_create("log", MFD_CLOEXEC)));
    char value[64];
    (void)snprintf(value, sizeof value, "%s:/proc/%d/fd/%d", level, getpid(), log_fd);
    CHECK_SYS(setenv("ANYVERBS_LOG", value, 1));
}

static size_t read_lines(void)
{
    text[CHECK_SYS(pread(log_fd, text, sizeof text - 1, 0))] = '\0';
    size_t count = 0;
    for (char *start = text, *end; (end = strchr(start, '\n')); start = end + 1) {
        CHECK(count < MOST_LINES);
        *end = '\0';
        lines[count++] = start;
    }
    return count;
}

static bool ends_like(const char *line, const char *pattern)
{
    char whole[1024];
    (void)snprintf(whole, sizeof whole, "*%s", pattern);
    return fnmatch(whole, line, 0) == 0;
}

size_t count_lines(const char *pattern)
{
    size_t matches = 0;
    for (size_t i = read_lines(); i-- > 0;)
        matches += ends_like(lines[i], pattern);
    return matches;
}

static bool use_line(const char *pattern)
{
    for (size_t i = 0, count = read_lines(); i < count; i++) {
        if (!is_used[i] && ends_like(lines[i], pattern)) {
            is_used[i] = true;
            return true;
        }
    }
    return false;
}

void expect_line(const char *file, int line, const char *format, ...)
{
    char pattern[1000];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(pattern, sizeof pattern, format, arguments);
    va_end(arguments);
    /* Sooner than the other side gives up on us. */
    const int64_t deadline = (test_now_ns() + test_deadline()) / 2;
    while (!use_line(pattern)) {
        if (test_now_ns() > deadline) {
            for (size_t i = 0, count = read_lines(); i < count; i++)
                if (!is_used[i])
                    printf("%s\n", lines[i]);
            (void)fflush(stdout);
            test_fail(file, line, "no line in the log ends like: %s", pattern);
        }
        test_sleep_ms(1);
    }
}
