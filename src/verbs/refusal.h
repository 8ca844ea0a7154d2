/* The three ways in which verbs report a failure. All set errno, since programs call perror. */
#ifndef AV_VERBS_REFUSAL_H
#define AV_VERBS_REFUSAL_H

#include "inject/inject.h"

#include <errno.h>
#include <stddef.h>

static inline int av_refuse_with_errno(int error)
{
    errno = error;
    return error;
}

/* From the core's 0 or negative errno. */
static inline int av_result_as_errno(int result)
{
    return result ? av_refuse_with_errno(-result) : 0;
}

static inline int av_refuse_with_minus_one(int error)
{
    errno = error;
    return -1;
}

static inline void *av_refuse_with_null(int error)
{
    errno = error;
    return NULL;
}

#endif
