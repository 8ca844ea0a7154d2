#include "core/log_setting.h"

int av_log_setting_check(const char *value, struct av_reason *why)
{
    (void)value;
    (void)why;
    return 0;
}
