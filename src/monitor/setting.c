#include "monitor/setting.h"

#include "core/text.h"
#include "monitor/figures.h"

#include <errno.h>
#include <libgen.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

/* The default comes first. */
static const char *const levels[] = {
    [AV_MONITOR_TIMES] = "times", [AV_MONITOR_COUNTS] = "counts", [AV_MONITOR_OFF] = "off", NULL};
static const char *const modes[] = {
    [AV_WAIT_AUTO] = "auto", [AV_WAIT_SPIN] = "spin", [AV_WAIT_SLEEP] = "sleep", NULL};
static const char *const switches[] = {"off", "on", NULL};

const char *av_setting_text(const char *variable)
{
    const char *value = secure_getenv(variable);
    return value && value[0] != '\0' ? value : NULL;
}

static int choice_of(const char *variable, const char *const *words)
{
    const int place = av_find_word(av_setting_text(variable), words);
    return place < 0 ? 0 : place;
}

enum av_monitor_level av_monitor_setting(void)
{
    return (enum av_monitor_level)choice_of(AV_MONITOR_VARIABLE, levels);
}

enum av_wait_mode av_wait_setting(void)
{
    return (enum av_wait_mode)choice_of(AV_WAIT_VARIABLE, modes);
}

bool av_cosched_setting(void)
{
    return choice_of(AV_COSCHED_VARIABLE, switches) != 0;
}

int av_monitor_setting_check(const char *value, struct av_reason *why)
{
    return av_find_word(value, levels) < 0 ? av_fail(why, EINVAL, "use times, counts or off") : 0;
}

int av_wait_setting_check(const char *value, struct av_reason *why)
{
    return av_find_word(value, modes) < 0 ? av_fail(why, EINVAL, "use auto, spin or sleep") : 0;
}

int av_cosched_setting_check(const char *value, struct av_reason *why)
{
    return av_find_word(value, switches) < 0 ? av_fail(why, EINVAL, "use on or off") : 0;
}

int av_job_setting_check(const char *value, struct av_reason *why)
{
    if (strlen(value) >= AV_NAME_BYTES)
        return av_fail(why, EINVAL, "too long; use at most %d bytes", AV_NAME_BYTES - 1);
    return 0;
}

/* Folders that are missing get made, so the nearest one that exists decides. */
int av_report_setting_check(const char *value, struct av_reason *why)
{
    char copy[PATH_MAX - NAME_MAX - 1];
    if (strlen(value) >= sizeof copy)
        return av_fail(why, EINVAL, "too long; use at most %zu bytes", sizeof copy - 1);
    char *path = memcpy(copy, value, strlen(value) + 1);
    struct stat status;
    while (stat(path, &status) != 0) {
        if ((errno != ENOENT && errno != ENOTDIR) || strcmp(path, ".") == 0)
            return av_fail(why, EINVAL, "%.200s: %s", path, av_error_format(errno).text);
        path = dirname(path);
    }
    if (!S_ISDIR(status.st_mode))
        return av_fail(why, EINVAL, "%.200s is not a folder", path);
    if (access(path, W_OK | X_OK) != 0)
        return av_fail(why, EINVAL, "can't write in %.200s: %s", path, av_error_format(errno).text);
    return 0;
}

int av_monitor_settings_agree(struct av_reason *why)
{
    const bool reports = av_setting_text(AV_REPORT_VARIABLE);
    if (av_monitor_setting() == AV_MONITOR_OFF && (reports || av_cosched_setting()))
        return av_fail(why, EINVAL, "--%s needs the figures that --monitor off leaves out",
                       reports ? "report" : "cosched");
    if (av_monitor_setting() != AV_MONITOR_TIMES && av_setting_text(AV_TRACE_VARIABLE))
        return av_fail(why, EINVAL, "--trace needs the times that --monitor %s leaves out",
                       levels[av_monitor_setting()]);
    return 0;
}
