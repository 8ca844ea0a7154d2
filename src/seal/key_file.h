/* The file that holds the shared secret. A process reads it once, and so may give up the right to.
 */
#ifndef AV_SEAL_KEY_FILE_H
#define AV_SEAL_KEY_FILE_H

#include "core/log.h"

struct av_key;

/* The key file that the environment names, or NULL. Takes no lock. */
const char *av_key_file_named(void);

/* Returns 0, or -EINVAL and says what is wrong with the file. Takes no lock. */
int av_key_file_check(const char *value, struct av_reason *why);

/* Needs the process lock. The key lasts as long as the process. Returns 0 or a negative errno. */
int av_key_file_open(const char *path, const struct av_key **key, struct av_reason *why);

/* For a backend whose traffic can't be sealed: fails with -EINVAL if a key file is named. */
int av_key_file_forbid(const char *backend, struct av_reason *why);

#endif
