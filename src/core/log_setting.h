/* The value of --log. */
#ifndef AV_CORE_LOG_SETTING_H
#define AV_CORE_LOG_SETTING_H

#include "core/log.h"

#include <limits.h>

struct av_log_setting {
    enum av_log_level level;
    char pattern[PATH_MAX]; /* of the file's name, from the root; empty for stderr */
};

/* These return 0, or -EINVAL and say which values are valid. Only the check looks at the file, and
 * it creates nothing. */
int av_log_setting_parse(const char *value, struct av_log_setting *setting, struct av_reason *why);
int av_log_setting_check(const char *value, struct av_reason *why);

/* The name of this process's file. */
int av_log_path(const char *pattern, char path[PATH_MAX], struct av_reason *why);

const char *av_log_level_name(enum av_log_level level);

#endif
