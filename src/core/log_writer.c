/* Where the log's lines go, and how many. A file is opened for each line, so there is no descriptor
 * to leak, to inherit, or for the program to close. */
#include "core/lock.h"
#include "core/log_setting.h"
#include "core/system.h"
#include "core/text.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    TEXT_BYTES = 2 * AV_REASON_BYTES,
    PREFIX_BYTES = 96,
    PRIVATE_MODE = 0600, /* it holds addresses and keys */
    KINDS = 128,
    SAMPLE_BYTES = 120,
    /* Lines of a kind that may come at once. After those, one a second. */
    DEFAULT_BURST = 10,
    CHOSEN_BURST = 100,
};

struct kind {
    uintptr_t id;
    av_time busy_until; /* each line adds a second */
    uint64_t left_out;
    enum av_log_level level;
    char sample[SAMPLE_BYTES];
};

_Atomic int av_log_threshold = AV_LOG_UNREAD;

/* The lock holds its owner's process id, so a child of a fork sees that nobody will release it. */
static _Atomic pid_t holder;
static struct {
    char value[PATH_MAX];
    struct av_log_setting setting;
    bool has_failed;
    pid_t counter; /* whose the counts are */
    struct kind kinds[KINDS];
} state;

static void lock_state(void)
{
    const pid_t self = getpid();
    while (atomic_exchange(&holder, self) == self)
        av_nap();
    if (__tsan_acquire)
        __tsan_acquire(&state);
    if (state.counter != self)
        memset(state.kinds, 0, sizeof state.kinds);
    state.counter = self;
}

static void unlock_state(void)
{
    if (__tsan_release)
        __tsan_release(&state);
    holder = 0;
}

/* A bad value is reported where the settings are read, and that needs the default. */
void av_log_configure(void)
{
    const int saved_errno = errno;
    const char *value = secure_getenv("ANYVERBS_LOG");
    value = value && value[0] ? value : "cause";
    struct av_reason why;
    lock_state();
    if (strcmp(value, state.value) != 0) {
        (void)snprintf(state.value, sizeof state.value, "%s", value);
        if (av_log_setting_check(value, &why) < 0 ||
            av_log_setting_parse(value, &state.setting, &why) < 0) {
            state.setting.level = AV_LOG_CAUSE;
            state.setting.pattern[0] = state.value[0] = '\0';
        }
        state.has_failed = false;
    }
    av_log_threshold = (int)state.setting.level;
    unlock_state();
    errno = saved_errno;
}

bool av_log_confirms(enum av_log_level level)
{
    if (av_log_threshold == AV_LOG_UNREAD)
        av_log_configure();
    return av_log_threshold >= (int)level;
}

/* One write, so that the lines of several processes don't mix. */
static int write_line(int fd, const char *prefix, const char *text)
{
    char line[PREFIX_BYTES + TEXT_BYTES];
    const int wanted = snprintf(line, sizeof line, "%s%s", prefix, text);
    const size_t length = (size_t)wanted < sizeof line ? (size_t)wanted : sizeof line - 1;
    for (size_t i = 0; i < length; i++)
        if ((unsigned char)line[i] < ' ' || line[i] == '\x7f')
            line[i] = '?';
    line[length] = '\n';
    return av_write_quietly(fd, line, length + 1);
}

/* gmtime_r would take a lock that a fork may have left held, and read the zone's file. */
static void stamp(char prefix[PREFIX_BYTES], enum av_log_level level)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    (void)snprintf(prefix, PREFIX_BYTES, "%lld.%06ld anyverbs[%d] %s: ", (long long)now.tv_sec,
                   now.tv_nsec / 1000, getpid(), av_log_level_name(level));
}

static int append(const char *path, enum av_log_level level, const char *text)
{
    /* Opening a FIFO must not wait for a reader, though writing to it does. */
    const int how = O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC | O_NOCTTY | O_NONBLOCK;
    int fd = (int)av_system_result(syscall(SYS_openat, AT_FDCWD, path, how, PRIVATE_MODE));
    if (fd < 0)
        return fd;
    (void)fcntl(fd, F_SETFL, O_APPEND);
    char prefix[PREFIX_BYTES];
    stamp(prefix, level);
    const int error = write_line(fd, prefix, text);
    av_close(&fd);
    return error;
}

/* Returns false if the line is for stderr. */
static bool write_to_file(enum av_log_level level, const char *text)
{
    char path[PATH_MAX];
    struct av_reason why;
    lock_state();
    const bool has_file =
        state.setting.pattern[0] && av_log_path(state.setting.pattern, path, &why) == 0;
    unlock_state();
    const int error = has_file ? append(path, level, text) : 0;
    if (!error)
        return has_file;

    lock_state();
    const bool is_news = !state.has_failed;
    state.has_failed = true;
    unlock_state();
    av_fail(&why, 0, "can't write to %.300s, so its lines come here: %s", path,
            av_error_format(-error).text);
    if (is_news)
        (void)write_line(STDERR_FILENO, "anyverbs: ", why.text);
    return false;
}

static void emit(enum av_log_level level, const char *text)
{
    if (!write_to_file(level, text))
        (void)write_line(STDERR_FILENO, "anyverbs: ", text);
}

static void report_left_out(const struct kind *kind)
{
    if (kind->left_out == 0)
        return;
    struct av_reason line;
    av_fail(&line, 0, "left out %" PRIu64 " more like this: %s...", kind->left_out, kind->sample);
    emit(kind->level, line.text);
}

/* Or else the one that has been quiet the longest. */
static struct kind *find_kind(uintptr_t id)
{
    struct kind *quietest = state.kinds;
    for (struct kind *kind = state.kinds; kind < state.kinds + KINDS; kind++) {
        if (kind->id == id)
            return kind;
        if (kind->busy_until < quietest->busy_until)
            quietest = kind;
    }
    return quietest;
}

static bool admit(enum av_log_level level, uintptr_t id, const char *text)
{
    const av_time burst = av_log_threshold == AV_LOG_CAUSE ? DEFAULT_BURST : CHOSEN_BURST;
    const av_time now = av_clock();
    lock_state();
    struct kind *kind = find_kind(id);
    const struct kind before = *kind;
    if (kind->id != id || kind->busy_until < now)
        *kind = (struct kind){.id = id, .busy_until = now};
    const bool is_admitted = kind->busy_until - now <= (burst - 1) * AV_SECOND;
    if (is_admitted) {
        kind->busy_until += AV_SECOND;
        kind->left_out = 0;
    } else if (kind->left_out++ == 0) {
        kind->level = level;
        (void)snprintf(kind->sample, sizeof kind->sample, "%.*s", SAMPLE_BYTES - 1, text);
    }
    unlock_state();
    if (is_admitted)
        report_left_out(&before);
    return is_admitted;
}

__attribute__((destructor)) static void report_all_left_out(void)
{
    if (av_log_threshold == AV_LOG_UNREAD)
        return;
    for (size_t i = 0; i < KINDS; i++) {
        /* A signal handler that calls exit may have interrupted the holder. */
        if (holder == getpid())
            av_nap();
        if (holder == getpid())
            continue;
        lock_state();
        const struct kind before = state.kinds[i];
        state.kinds[i].left_out = 0;
        unlock_state();
        report_left_out(&before);
    }
}

__attribute__((format(printf, 3, 0))) static void say(enum av_log_level level, uintptr_t kind,
                                                      const char *format, va_list arguments)
{
    if (!av_logs(level))
        return;
    const int saved_errno = errno;
    char text[TEXT_BYTES];
    (void)vsnprintf(text, sizeof text, format, arguments);
    if (!kind || av_log_threshold == AV_LOG_DEBUG || admit(level, kind, text))
        emit(level, text);
    errno = saved_errno;
}

void av_log(enum av_log_level level, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    say(level, 0, format, arguments);
    va_end(arguments);
}

void av_warn(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    say(AV_LOG_CAUSE, 0, format, arguments);
    va_end(arguments);
}

void av_log_limited(enum av_log_level level, uintptr_t kind, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    say(level, kind ? kind : (uintptr_t)format, format, arguments);
    va_end(arguments);
}
