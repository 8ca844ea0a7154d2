/* Reports. They are made under the lock, and printed by the same thread once it lets go. */
#ifndef AV_CHECK_REPORT_H
#define AV_CHECK_REPORT_H

#include "check/setting.h"
#include "check/trace.h"

/* The calls that a report shows beside the current one. */
struct av_history {
    const char *deed; /* as in "posted" */
    struct av_trace *trace;
    bool is_to_blame; /* the report is that call's, and the current one only found it out */
};

#define AV_AFTER(deed, trace) ((struct av_history){deed, trace, false})
#define AV_BLAMING(deed, trace) ((struct av_history){deed, trace, true})

/* Reads the environment, once. Until then everything is off. */
const struct av_check_setting *av_checking_begin(void);
bool av_is_checked(enum av_mistake mistake);

/* Take and release the lock, for the call of that name; NULL stands for the process's exit. The
 * second form also returns the call's backtrace. All leave errno alone. */
void av_enter(const char *call);
struct av_trace *av_enter_traced(const char *call);
bool av_enter_unless_forking(const char *call);
void av_leave(void);

__attribute__((format(printf, 3, 4))) void
av_report(enum av_mistake mistake, struct av_history history, const char *format, ...);

/* Says once that records are missing from now on. */
void av_report_no_memory(void);

/* Safe in a signal handler. */
bool av_must_fail(void);
void av_reports_summarise(void);
void av_reports_forget(void);

#endif
