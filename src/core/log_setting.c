#include "core/log_setting.h"

#include "core/text.h"
#include "util/spelling.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

/* The proper names come first, in their order. */
static const struct {
    const char *name;
    enum av_log_level level;
} levels[] = {
    {"off", AV_LOG_OFF},       {"cause", AV_LOG_CAUSE},   {"error", AV_LOG_ERROR},
    {"info", AV_LOG_INFO},     {"debug", AV_LOG_DEBUG},   {"none", AV_LOG_OFF},
    {"quiet", AV_LOG_OFF},     {"default", AV_LOG_CAUSE}, {"causes", AV_LOG_CAUSE},
    {"err", AV_LOG_ERROR},     {"errors", AV_LOG_ERROR},  {"warn", AV_LOG_ERROR},
    {"warning", AV_LOG_ERROR}, {"verbose", AV_LOG_INFO},  {"trace", AV_LOG_DEBUG},
    {"all", AV_LOG_DEBUG},
};

const char *av_log_level_name(enum av_log_level level)
{
    return levels[level].name;
}

static int parse_level(const char *value, size_t length, enum av_log_level *level,
                       struct av_reason *why)
{
    /* As from a file of variables with Windows' line ends. */
    while (length > 0 && strchr(" \t\r\n", value[length - 1]))
        length--;
    for (; length > 0 && (value[0] == ' ' || value[0] == '\t'); length--)
        value++;
    struct av_guess guess = {.typed = value, .typed_length = length};
    for (size_t i = 0; i < sizeof levels / sizeof *levels; i++) {
        if (strlen(levels[i].name) == length && strncasecmp(value, levels[i].name, length) == 0) {
            *level = levels[i].level;
            return 0;
        }
        if (i <= AV_LOG_DEBUG)
            av_guess_offer(&guess, levels[i].name);
    }
    av_fail(why, EINVAL, "use off, cause, error, info or debug, and for a file, LEVEL:FILE");
    if (guess.best && length > 0)
        av_reason_append(why, "; did you mean %s?", guess.best);
    return -EINVAL;
}

static const char *last_part(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

/* Only in the last part: the folder may be the current one, whose name nobody chose for us. */
int av_log_path(const char *pattern, char path[PATH_MAX], struct av_reason *why)
{
    const char *next = last_part(pattern);
    int length = snprintf(path, PATH_MAX, "%.*s", (int)(next - pattern), pattern);
    for (; *next && length < PATH_MAX; next++) {
        const size_t room = (size_t)(PATH_MAX - length);
        if (*next != '%' || *++next == '%')
            length += snprintf(path + length, room, "%c", *next);
        else if (*next == 'p')
            length += snprintf(path + length, room, "%d", getpid());
        else
            return av_fail(why, EINVAL, "use %%p for the process id, and %%%% for a %%");
    }
    if (length >= PATH_MAX || strlen(last_part(path)) > NAME_MAX)
        return av_fail(why, EINVAL, "the name is too long");
    return 0;
}

int av_log_setting_parse(const char *value, struct av_log_setting *setting, struct av_reason *why)
{
    const size_t length = strcspn(value, ":");
    setting->pattern[0] = '\0';
    const int error = parse_level(value, length, &setting->level, why);
    if (error || value[length] == '\0')
        return error;

    const char *file = value + length + 1;
    if (file[0] == '\0' || strcmp(last_part(file), "-") == 0)
        return av_fail(why, EINVAL, "name a file after the colon, or leave both out for stderr");
    /* The program may change its folder later. */
    if (file[0] != '/' && !getcwd(setting->pattern, sizeof setting->pattern))
        return av_fail(why, EINVAL, "can't find the current folder: %s",
                       av_error_format(errno).text);
    const size_t used = strlen(setting->pattern);
    const size_t room = sizeof setting->pattern - used;
    if ((size_t)snprintf(setting->pattern + used, room, "%s%s", used ? "/" : "", file) >= room)
        return av_fail(why, EINVAL, "the name is too long");
    return 0;
}

static int refuse_file(const char *path, struct av_reason *why)
{
    return av_fail(why, EINVAL, "can't write to %.200s: %s", path, av_error_format(errno).text);
}

static int check_file(char *path, struct av_reason *why)
{
    struct stat status;
    if (stat(path, &status) == 0) {
        if (!S_ISREG(status.st_mode) && !S_ISFIFO(status.st_mode) && !S_ISCHR(status.st_mode))
            return av_fail(why, EINVAL, "%s; name a file, such as verbs.%%p.log",
                           S_ISDIR(status.st_mode) ? "it is a folder" : "it is a disk or a socket");
        return faccessat(AT_FDCWD, path, W_OK, AT_EACCESS) == 0 ? 0 : refuse_file(path, why);
    }
    if (errno != ENOENT)
        return refuse_file(path, why);
    path[last_part(path) - path] = '\0';
    return faccessat(AT_FDCWD, path, W_OK | X_OK, AT_EACCESS) == 0 ? 0 : refuse_file(path, why);
}

int av_log_setting_check(const char *value, struct av_reason *why)
{
    struct av_log_setting setting;
    char path[PATH_MAX];
    int error = av_log_setting_parse(value, &setting, why);
    if (error || setting.pattern[0] == '\0')
        return error;
    error = av_log_path(setting.pattern, path, why);
    return error ? error : check_file(path, why);
}
