/* Why a call is refused. Whoever finds the fault notes the reason, and the front, which knows the
 * call's name, writes the line. */
#ifndef AV_CORE_BECAUSE_H
#define AV_CORE_BECAUSE_H

#include "core/log.h"

#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>

/* Is `-error`. The other arguments are evaluated only if refusals are logged. */
#define AV_BECAUSE(error, ...) \
    (av_logs(AV_LOG_ERROR) ? av_note_reason(error, __VA_ARGS__) : (void)0, -(error))

/* The thread keeps it for its next refusal, if that has the same code. */
AV_COLD AV_PRINTF(2) void av_note_reason(int code, const char *format, ...);
__attribute__((format(printf, 2, 0))) void av_note_reason_from(int code, const char *format,
                                                               va_list arguments);

/* Puts what the call was about before the reason that has been noted. */
AV_COLD AV_PRINTF(1) void av_note_subject(const char *format, ...);

AV_COLD void av_note_range(const char *name, int64_t value, int64_t least, int64_t most);

/* Returns 0, or -EINVAL with the field's name and range as the reason. */
static inline int av_check_range(const char *name, int64_t value, int64_t least, int64_t most)
{
    if (value >= least && value <= most)
        return 0;
    av_note_range(name, value, least, most);
    return -EINVAL;
}

/* `call` must be a constant. One that lacks its prefix, as those in a table of operations do, gets
 * "ibv_". Leaves errno alone. */
AV_COLD void av_log_refusal(const char *call, int error);
/* For a front with codes of its own. `meaning` stands in for a reason that was not noted. */
AV_COLD void av_log_refusal_as(const char *call, int code, const char *name, const char *meaning);

#endif
