#include "verbs/front_log.h"

#include "core/because.h"

#include <stdio.h>

void anyverbs_private_note_reason(int code, const char *format, va_list arguments)
{
    av_note_reason_from(code, format, arguments);
}

void anyverbs_private_log_refusal(const char *call, int code, const char *name, const char *meaning)
{
    av_log_refusal_as(call, code, name, meaning);
}

void anyverbs_private_log_error(const char *format, ...)
{
    if (!av_logs(AV_LOG_ERROR))
        return;
    char text[AV_REASON_BYTES];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    av_log_limited(AV_LOG_ERROR, (uintptr_t)format, "%s", text);
}
