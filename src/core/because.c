#include "core/because.h"

#include "core/names.h"
#include "core/text.h"

#include <stdio.h>
#include <string.h>

static _Thread_local struct {
    int code; /* 0: none */
    const char *format;
    struct av_reason why;
} noted;

void av_note_reason_from(int code, const char *format, va_list arguments)
{
    if (!av_logs(AV_LOG_ERROR))
        return;
    const int saved_errno = errno;
    noted.code = code;
    noted.format = format;
    (void)vsnprintf(noted.why.text, sizeof noted.why.text, format, arguments);
    errno = saved_errno;
}

void av_note_reason(int code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    av_note_reason_from(code, format, arguments);
    va_end(arguments);
}

void av_note_subject(const char *format, ...)
{
    if (!av_logs(AV_LOG_ERROR) || !noted.code)
        return;
    const struct av_reason reason = noted.why;
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(noted.why.text, sizeof noted.why.text, format, arguments);
    va_end(arguments);
    av_reason_append(&noted.why, ": %s", reason.text);
}

void av_note_range(const char *name, int64_t value, int64_t least, int64_t most)
{
    if (least == most)
        av_note_reason(EINVAL, "%s is %" PRId64 ", and must be %" PRId64, name, value, most);
    else
        av_note_reason(EINVAL, "%s is %" PRId64 ", and must be from %" PRId64 " to %" PRId64, name,
                       value, least, most);
}

static void log_line(const char *prefix, const char *call, int code, const char *name,
                     const char *meaning)
{
    const bool is_noted = noted.code == code;
    /* A loop on one refusal must not crowd out another. */
    const uintptr_t kind =
        (uintptr_t)call * 31 + (is_noted ? (uintptr_t)noted.format : 0) + (uintptr_t)code;
    noted.code = 0;
    av_log_limited(AV_LOG_ERROR, kind, "%s%s refused with %s: %s", prefix, call, name,
                   is_noted ? noted.why.text : meaning);
}

void av_log_refusal_as(const char *call, int code, const char *name, const char *meaning)
{
    if (av_logs(AV_LOG_ERROR))
        log_line("", call, code, name, meaning);
}

static bool has_prefix(const char *call)
{
    return strncmp(call, "ibv_", 4) == 0 || strstr(call, "dv_") || strncmp(call, "rdma_", 5) == 0;
}

void av_log_refusal(const char *call, int error)
{
    if (!av_logs(AV_LOG_ERROR))
        return;
    const int saved_errno = errno;
    const struct av_error_text systems = av_error_format(error);
    const char *meaning = systems.text;
    if (error == EOPNOTSUPP)
        meaning = "this device doesn't have that feature";
    else if (error == EINVAL || error == EBUSY)
        meaning = "no reason was recorded";
    call += call[0] == '_';
    log_line(has_prefix(call) ? "" : "ibv_", call, error, av_errno_name(error).text, meaning);
    errno = saved_errno;
}
