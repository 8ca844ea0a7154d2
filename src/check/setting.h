/* The value of --check. */
#ifndef AV_CHECK_SETTING_H
#define AV_CHECK_SETTING_H

#include "core/log.h"

/* Returns 0, or -EINVAL and says which values are valid. */
int av_check_setting_check(const char *value, struct av_reason *why);

#endif
