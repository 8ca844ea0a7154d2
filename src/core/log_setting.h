/* The value of --log. */
#ifndef AV_CORE_LOG_SETTING_H
#define AV_CORE_LOG_SETTING_H

#include "core/log.h"

/* Returns 0, or -EINVAL and says which values are valid. */
int av_log_setting_check(const char *value, struct av_reason *why);

#endif
