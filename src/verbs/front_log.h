/* The log, for libvapi: it is a library of its own, and these are all that it takes from ours
 * beside the public API. No program should call them. */
#ifndef AV_VERBS_FRONT_LOG_H
#define AV_VERBS_FRONT_LOG_H

#include <stdarg.h>

/* As av_note_reason and av_log_refusal_as. The codes must be negative, unlike any errno. */
__attribute__((format(printf, 2, 0))) void
anyverbs_private_note_reason(int code, const char *format, va_list arguments);
void anyverbs_private_log_refusal(const char *call, int code, const char *name,
                                  const char *meaning);
/* A line at the level "error". */
__attribute__((format(printf, 1, 2))) void anyverbs_private_log_error(const char *format, ...);

#endif
