/* How the command and its programs end. */
#ifndef AV_TOOL_ENDING_H
#define AV_TOOL_ENDING_H

#include <stdnoreturn.h>

/* As env(1) and shells have them, so that they stand out from a program's own. */
enum exit_status {
    EXIT_OWN_ERROR = 125,
    EXIT_CANNOT_RUN = 126,
    EXIT_NOT_FOUND = 127,
};

/* Prints "anyverbs: ..." as one line on stderr, and exits. */
__attribute__((format(printf, 2, 3))) noreturn void die(enum exit_status status, const char *format,
                                                        ...);

/* Exits with 0, unless some of stdout could not be written. */
noreturn void finish_output(void);

/* The caller frees the result. Dies if there is no memory. */
__attribute__((format(printf, 1, 2), returns_nonnull)) char *format_text(const char *format, ...);

#endif
