/* The value of --check. The only part of this folder that libanyverbs and the command have too. */
#ifndef AV_CHECK_SETTING_H
#define AV_CHECK_SETTING_H

#include "core/log.h"

#include <stdbool.h>

#define AV_CHECK_VARIABLE "ANYVERBS_CHECK"

enum av_mistake {
    AV_CHANGED_SEND,
    AV_FREED_MEMORY,
    AV_OVERLAP,
    AV_SMALL_CQ,
    AV_UNSIGNALLED,
    AV_STALE_HANDLE,
    AV_STALE_KEY,
    AV_UNACKED_EVENT,
    AV_LEAK,
    AV_MISTAKES
};

struct av_check_setting {
    bool is_on;
    bool fails;
    bool ignores[AV_MISTAKES];
};

const char *av_mistake_name(enum av_mistake mistake);

/* Returns 0, or -EINVAL and says which values are valid. NULL and "" are off. */
int av_check_setting_parse(const char *value, struct av_check_setting *setting,
                           struct av_reason *why);

/* The same, and warns once if the environment asks for a checker that is not loaded. */
int av_check_setting_check(const char *value, struct av_reason *why);

/* The checker's wrapper of a verbs call, or NULL. Only the checker defines it, so its address
 * tells whether that is loaded. */
__attribute__((weak)) void *anyverbs_checker_function(const char *name);

#endif
