#include "check/setting.h"

int av_check_setting_check(const char *value, struct av_reason *why)
{
    (void)value;
    (void)why;
    return 0;
}
