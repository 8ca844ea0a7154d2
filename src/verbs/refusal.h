/* The three ways in which verbs report a failure. All set errno, since programs call perror, and
 * log the calling function's name with the reason that was noted. */
#ifndef AV_VERBS_REFUSAL_H
#define AV_VERBS_REFUSAL_H

#include "core/because.h"
#include "inject/inject.h"

#include <errno.h>
#include <stddef.h>

/* For a function that doesn't have the call's name. Returns `error`. */
static inline int av_refuse_call(const char *call, int error)
{
    av_log_refusal(call, error);
    errno = error;
    return error;
}

/* From the core's 0 or negative errno. */
static inline int av_result_of_call(const char *call, int result)
{
    return result ? av_refuse_call(call, -result) : 0;
}

/* A wait that found nothing, or that a signal ended, is no refusal. */
static inline int av_refuse_call_with_minus_one(const char *call, int error)
{
    errno = error == EAGAIN || error == EINTR ? error : av_refuse_call(call, error);
    return -1;
}

static inline void *av_refuse_call_with_null(const char *call, int error)
{
    (void)av_refuse_call(call, error);
    return NULL;
}

#define av_refuse_with_errno(error) av_refuse_call(__func__, error)
#define av_result_as_errno(result) av_result_of_call(__func__, result)
#define av_refuse_with_minus_one(error) av_refuse_call_with_minus_one(__func__, error)
#define av_refuse_with_null(error) av_refuse_call_with_null(__func__, error)

/* Is `error`, for the calls above, with its reason. */
#define AV_WHY(error, ...) (-AV_BECAUSE(error, __VA_ARGS__))

#endif
