/* Errors of libibverbs as results of VAPI. */
#ifndef AV_VAPI_RESULT_H
#define AV_VAPI_RESULT_H

#include "explain.h"

#include <errno.h>
#include <vapi/vapi_types.h>

/* For an errno value, or 0. */
static inline VAPI_ret_t av_vapi_result(int error)
{
    switch (error) {
    case 0:
        return VAPI_OK;
    case ENOMEM:
    case EAGAIN:
    case ENOSPC:
    case EMFILE:
    case ENFILE:
    case EADDRINUSE:
        return VAPI_EAGAIN;
    case EBUSY:
        return VAPI_EBUSY;
    case EINVAL:
        return VAPI_EINVAL_PARAM;
    case EPERM:
    case EACCES:
        return VAPI_EPERM;
    case ENOSYS:
    case EOPNOTSUPP:
        return VAPI_ENOSYS;
    default:
        return VAPI_ESYSCALL;
    }
}

/* For a call that has failed and should have set errno. Never VAPI_OK. */
static inline VAPI_ret_t av_vapi_failure(void)
{
    VAPI_ret_t result = av_vapi_result(errno);

    return result == VAPI_OK ? VAPI_EGEN : result;
}

/* The calls that post a list have another word for a full queue. */
static inline VAPI_ret_t av_vapi_list_result(VAPI_ret_t result)
{
    return result == VAPI_E2BIG_WR_NUM
               ? AV_VAPI_BECAUSE(VAPI_EAGAIN, "the queue has no room for the whole list")
               : result;
}

#endif
