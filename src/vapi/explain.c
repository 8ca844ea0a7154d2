#include "explain.h"

#include "../verbs/front_log.h"

#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <vapi/vapi_common.h>

/* Not allocated at its first use, which could fail. */
static _Thread_local __attribute__((tls_model("initial-exec"))) struct {
    bool is_known;
    uint64_t value;
} bad_handle;

void av_vapi_note_reason(VAPI_ret_t result, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    anyverbs_private_note_reason(result, format, arguments);
    va_end(arguments);
}

void av_vapi_note_bad_handle(uint64_t handle)
{
    bad_handle.is_known = true;
    bad_handle.value = handle;
}

void av_vapi_log_refusal(const char *call, VAPI_ret_t result)
{
    const char *name = VAPI_strerror_sym(result);
    const char *meaning = VAPI_strerror(result);
    char text[160];

    if (bad_handle.is_known && strstr(name, "_HNDL")) {
        (void)snprintf(text, sizeof text,
                       "%s: %#" PRIx64 " was never given out, is destroyed, or is another's",
                       meaning, bad_handle.value);
        meaning = text;
    }
    bad_handle.is_known = false;
    /* A wait that has ended is no refusal. */
    if (result != VAPI_ETIMEOUT && result != VAPI_EINTR)
        anyverbs_private_log_refusal(call, result, name, meaning);
}
