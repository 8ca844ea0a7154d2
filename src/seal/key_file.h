/* The file that holds the shared secret. */
#ifndef AV_SEAL_KEY_FILE_H
#define AV_SEAL_KEY_FILE_H

#include "core/log.h"

/* Returns 0, or -EINVAL and says which values are valid. */
int av_key_file_check(const char *value, struct av_reason *why);

#endif
