#include "core/log.h"

#include "util/line.h"

#include <stdarg.h>
#include <stdio.h>

int av_fail(struct av_reason *why, int error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(why->text, sizeof why->text, format, arguments);
    va_end(arguments);
    av_keep_on_one_line(why->text);
    return -error;
}
