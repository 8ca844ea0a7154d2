/* From a key file's bytes to the secret in them. */
#ifndef AV_SEAL_KEY_TEXT_H
#define AV_SEAL_KEY_TEXT_H

#include "core/log.h"

#include <stddef.h>
#include <stdint.h>

#define AV_KEY_RECIPE "(umask 077; head -c 32 /dev/urandom | base64 > FILE)"

enum {
    AV_SHORTEST_SECRET = 16,
    AV_LARGEST_KEY_FILE = 64 * 1024,
};

/* Text loses what editors and shells change: its byte order mark, and the kind and amount of its
 * white space. Anything else stays as it is. Works in place, and returns the secret's length, or
 * -EINVAL and a reason that quotes none of it. */
long av_key_text_extract(uint8_t *bytes, size_t length, struct av_reason *why);

#endif
