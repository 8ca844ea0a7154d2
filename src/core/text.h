/* Reading numbers that people typed, and building sentences for them. */
#ifndef AV_CORE_TEXT_H
#define AV_CORE_TEXT_H

#include "core/log.h"

#include <stdint.h>

/* Reads a decimal or 0x number with no sign; one beyond 32 bits reads as 2^32. Returns what
 * follows it, or NULL if there is no number. */
const char *av_read_number(const char *text, uint64_t *number);

/* The place of `text` among `words`, which NULL ends; or -1. `text` may be NULL. */
int av_find_word(const char *text, const char *const *words);

/* Adds to the end of a reason. What does not fit is replaced by "...". */
__attribute__((format(printf, 2, 3))) void av_reason_append(struct av_reason *why,
                                                            const char *format, ...);

/* The system's words for an errno. Unlike strerror, safe in any thread. */
struct av_error_text {
    char text[80];
};
struct av_error_text av_error_format(int error);

#endif
