#include "cli/report.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void die(enum exit_status status, const char *format, ...)
{
    fflush(stdout);
    fputs("anyverbs: ", stderr);
    va_list arguments;
    va_start(arguments, format);
    vfprintf(stderr, format, arguments);
    va_end(arguments);
    fputc('\n', stderr);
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
