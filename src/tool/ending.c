#include "tool/ending.h"

#include "util/line.h"

#include <errno.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void die(enum exit_status status, const char *format, ...)
{
    char line[3 * PATH_MAX];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    av_keep_on_one_line(line);
    fflush(stdout);
    fprintf(stderr, "anyverbs: %s\n", line);
    exit((int)status);
}

void finish_output(void)
{
    if (fflush(stdout) != 0 || ferror(stdout))
        die(EXIT_OWN_ERROR, "can't write the output: %s", strerror(errno));
    exit(EXIT_SUCCESS);
}

char *format_text(const char *format, ...)
{
    char *text = NULL;
    va_list arguments;
    va_start(arguments, format);
    const int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    if (length < 0)
        die(EXIT_OWN_ERROR, "out of memory");
    return text;
}
