#include "seal/key_file.h"

int av_key_file_check(const char *value, struct av_reason *why)
{
    (void)value;
    (void)why;
    return 0;
}
