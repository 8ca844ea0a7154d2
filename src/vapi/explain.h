/* Refused calls, in the device's log. */
#ifndef AV_VAPI_EXPLAIN_H
#define AV_VAPI_EXPLAIN_H

#include <inttypes.h>
#include <vapi/vapi_types.h>

/* Is `result`. The thread keeps the reason for its next refusal, if that has the same result. */
#define AV_VAPI_BECAUSE(result, ...) (av_vapi_note_reason(result, __VA_ARGS__), (result))
__attribute__((cold, format(printf, 2, 3))) void av_vapi_note_reason(VAPI_ret_t result,
                                                                     const char *format, ...);
/* The handle that was last looked up in vain explains a result that speaks of one. */
__attribute__((cold)) void av_vapi_note_bad_handle(uint64_t handle);

__attribute__((cold)) void av_vapi_log_refusal(const char *call, VAPI_ret_t result);

/* Every verb returns through this, unless it only passes on another's result. */
#define AV_VAPI_ANSWER(result) av_vapi_answer(__func__, result)

static inline VAPI_ret_t av_vapi_answer(const char *call, VAPI_ret_t result)
{
    if (result != VAPI_OK && result != VAPI_CQ_EMPTY)
        av_vapi_log_refusal(call, result);
    return result;
}

#endif
