/* The options of monitoring and waiting. They hold for real devices and for MPI too, where the
 * software device's settings are never read. */
#ifndef AV_MONITOR_SETTING_H
#define AV_MONITOR_SETTING_H

#include "core/log.h"

#define AV_MONITOR_VARIABLE "ANYVERBS_MONITOR"
#define AV_WAIT_VARIABLE "ANYVERBS_WAIT"
#define AV_COSCHED_VARIABLE "ANYVERBS_COSCHED"
#define AV_JOB_VARIABLE "ANYVERBS_JOB"
#define AV_REPORT_VARIABLE "ANYVERBS_REPORT"
#define AV_TRACE_VARIABLE "ANYVERBS_TRACE"

enum av_monitor_level {
    AV_MONITOR_TIMES,
    AV_MONITOR_COUNTS,
    AV_MONITOR_OFF,
};

enum av_wait_mode {
    AV_WAIT_AUTO,
    AV_WAIT_SPIN,
    AV_WAIT_SLEEP,
};

/* Each reads its variable. A bad value reads as the default. */
enum av_monitor_level av_monitor_setting(void);
enum av_wait_mode av_wait_setting(void);
bool av_cosched_setting(void);
/* NULL if it is unset or empty. */
const char *av_setting_text(const char *variable);

/* These return 0, or -EINVAL and say what is valid. */
int av_monitor_setting_check(const char *value, struct av_reason *why);
int av_wait_setting_check(const char *value, struct av_reason *why);
int av_cosched_setting_check(const char *value, struct av_reason *why);
int av_job_setting_check(const char *value, struct av_reason *why);
int av_report_setting_check(const char *value, struct av_reason *why);
int av_monitor_settings_agree(struct av_reason *why);

#endif
