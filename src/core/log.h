/* Words for people: why something failed, handed to the caller or written to the log. */
#ifndef AV_CORE_LOG_H
#define AV_CORE_LOG_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#define AV_COLD __attribute__((cold, noinline))
#define AV_PRINTF(format_at) __attribute__((format(printf, format_at, (format_at) + 1)))

enum {
    AV_REASON_BYTES = 512
};

/* One line with no final newline: the cause, then what to do about it. */
struct av_reason {
    char text[AV_REASON_BYTES];
};

/* Fills `why` and returns `-error`. */
AV_PRINTF(3) int av_fail(struct av_reason *why, int error, const char *format, ...);

/* Each includes those before it. */
enum av_log_level {
    AV_LOG_OFF,
    AV_LOG_CAUSE, /* warnings, and why a QP failed */
    AV_LOG_ERROR, /* refused calls and failed completions */
    AV_LOG_INFO,  /* states, connections and drops */
    AV_LOG_DEBUG, /* requests and completions */
    AV_LOG_UNREAD,
};

extern __attribute__((visibility("hidden"))) _Atomic int av_log_threshold;
AV_COLD bool av_log_confirms(enum av_log_level level);

/* One test where the answer is no. */
static inline bool av_logs(enum av_log_level level)
{
    return atomic_load_explicit(&av_log_threshold, memory_order_relaxed) >= (int)level &&
           av_log_confirms(level);
}

/* These write one line, "anyverbs: ...", whatever characters the text has. They may be called at
 * any time and under any lock, are not cancellation points, and leave errno alone. */
AV_COLD AV_PRINTF(2) void av_log(enum av_log_level level, const char *format, ...);
/* At AV_LOG_CAUSE. */
AV_COLD AV_PRINTF(1) void av_warn(const char *format, ...);
/* For what a peer or a loop can repeat without end. Lines of one `kind` that come too fast are only
 * counted. A kind of 0 stands for the format. */
AV_COLD AV_PRINTF(3) void av_log_limited(enum av_log_level level, uintptr_t kind,
                                         const char *format, ...);

/* Reads ANYVERBS_LOG again. The first line does so by itself. */
void av_log_configure(void);

#endif
