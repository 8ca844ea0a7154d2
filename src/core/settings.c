#include "core/settings.h"

#include "capture/file.h"
#include "capture/name.h"
#include "check/setting.h"
#include "control/message.h"
#include "core/limits.h"
#include "core/log_setting.h"
#include "core/system.h"
#include "core/text.h"
#include "inject/inject.h"
#include "monitor/setting.h"
#include "seal/key_file.h"
#include "util/spelling.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#define VARIABLE_PREFIX "ANYVERBS_"
#define COUNT(array) (sizeof(array) / sizeof *(array))

enum {
    KIB = 1024,
    MIB = KIB * KIB,
    GIB = KIB * MIB,
    SECOND_MS = 1000,
    MAX_PATIENCE_MS = 24 * 3600 * SECOND_MS,
    MIN_PORT_BASE = 1024,
    MAX_PORT_BASE = UINT16_MAX + 1 - AV_SLOTS,
    MIN_SNAP_BYTES = 128, /* every header fits */
    MAX_SNAP_BYTES = 256 * KIB,
};

/* Stores the value, or returns -EINVAL and says which values are valid. */
typedef int value_parser(const char *value, struct av_settings *settings, struct av_reason *why);

struct unit {
    const char *suffix;
    uint32_t factor;
};

/* Returns a whole number times its unit, or 0 if `value` is not that. */
static uint64_t read_quantity(const char *value, const struct unit *units, size_t unit_count)
{
    uint64_t number = 0;
    const char *suffix = av_read_number(value, &number);
    for (size_t i = 0; suffix && number <= UINT32_MAX && i < unit_count; i++) {
        if (strcasecmp(suffix, units[i].suffix) == 0)
            return number * units[i].factor;
    }
    return 0;
}

static uint64_t read_bytes(const char *value)
{
    static const struct unit units[] = {{"", 1},      {"K", KIB}, {"KiB", KIB}, {"M", MIB},
                                        {"MiB", MIB}, {"G", GIB}, {"GiB", GIB}};
    return read_quantity(value, units, COUNT(units));
}

static int copy_text(const char *value, char *field, size_t size, struct av_reason *why)
{
    const size_t length = strlen(value);
    if (length >= size)
        return av_fail(why, EINVAL, "too long; use at most %zu characters", size - 1);
    memcpy(field, value, length + 1);
    return 0;
}

static int parse_backend(const char *value, struct av_settings *settings, struct av_reason *why)
{
    if (copy_text(value, settings->backend, sizeof settings->backend, why) < 0)
        return av_fail(why, EINVAL, "no such backend; `anyverbs info` lists them");
    return 0;
}

static int parse_interface(const char *value, struct av_settings *settings, struct av_reason *why)
{
    return copy_text(value, settings->interface, sizeof settings->interface, why);
}

/* Programs put the name in paths, and in lists such as "name:1,other:1". */
static int parse_device_name(const char *value, struct av_settings *settings, struct av_reason *why)
{
    static const char allowed[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-.";
    if (value[strspn(value, allowed)] != '\0' || value[0] == '.' || value[0] == '-')
        return av_fail(why, EINVAL,
                       "use letters, digits and '_', and after the first, '-' and '.'");
    return copy_text(value, settings->device_name, sizeof settings->device_name, why);
}

static int parse_hosts_file(const char *value, struct av_settings *settings, struct av_reason *why)
{
    return copy_text(value, settings->hosts_file, sizeof settings->hosts_file, why);
}

static int parse_progress(const char *value, struct av_settings *settings, struct av_reason *why)
{
    static const char *const modes[] = {
        [AV_PROGRESS_AUTO] = "auto",
        [AV_PROGRESS_PER_QP] = "per-qp",
        [AV_PROGRESS_SHARED] = "shared",
        NULL,
    };
    const int mode = av_find_word(value, modes);
    if (mode < 0)
        return av_fail(why, EINVAL, "use auto, per-qp or shared");
    settings->progress = (enum av_progress_mode)mode;
    return 0;
}

static int parse_fragment_order(const char *value, struct av_settings *settings,
                                struct av_reason *why)
{
    static const char *const orders[] = {
        [AV_ORDER_AUTO] = "auto",
        [AV_ORDER_REVERSE] = "reverse",
        [AV_ORDER_FORWARD] = "forward",
        NULL,
    };
    const int order = av_find_word(value, orders);
    if (order < 0)
        return av_fail(why, EINVAL, "use auto, reverse or forward");
    settings->fragment_order = (enum av_fragment_order)order;
    return 0;
}

static int parse_ip_version(const char *value, struct av_settings *settings, struct av_reason *why)
{
    static const char *const versions[] = {"auto", "4", "6", NULL};
    static const int families[] = {AF_UNSPEC, AF_INET, AF_INET6};
    const int version = av_find_word(value, versions);
    if (version < 0)
        return av_fail(why, EINVAL, "use auto, 4 or 6");
    settings->family = families[version];
    return 0;
}

static int parse_single_copy(const char *value, struct av_settings *settings, struct av_reason *why)
{
    settings->avoids_single_copy = strcmp(value, "off") == 0;
    if (!settings->avoids_single_copy && strcmp(value, "auto") != 0)
        return av_fail(why, EINVAL, "use auto or off");
    return 0;
}

static int parse_fragment_size(const char *value, struct av_settings *settings,
                               struct av_reason *why)
{
    const uint64_t bytes = read_bytes(value);
    if (strcmp(value, "auto") != 0 &&
        (bytes < AV_MIN_FRAGMENT_BYTES || bytes > AV_MAX_FRAGMENT_BYTES))
        return av_fail(why, EINVAL,
                       "use auto, or a whole number of bytes from %d to %dM, such as 5000 or 64K",
                       AV_MIN_FRAGMENT_BYTES, AV_MAX_FRAGMENT_BYTES / MIB);
    settings->fragment_bytes = (uint32_t)bytes;
    return 0;
}

/* A bare number is refused: seconds and milliseconds are equally likely to be meant. */
static int parse_patience(const char *value, struct av_settings *settings, struct av_reason *why)
{
    static const struct unit units[] = {
        {"ms", 1}, {"s", SECOND_MS}, {"min", 60 * SECOND_MS}, {"h", 3600 * SECOND_MS}};
    const uint64_t milliseconds = read_quantity(value, units, COUNT(units));
    if (milliseconds == 0 || milliseconds > MAX_PATIENCE_MS)
        return av_fail(why, EINVAL,
                       "use a whole number and its unit (ms, s, min or h) from 1ms to 24h, "
                       "such as 500ms or 30s");
    settings->patience_ms = (uint32_t)milliseconds;
    return 0;
}

static int parse_port_base(const char *value, struct av_settings *settings, struct av_reason *why)
{
    const uint64_t port = read_quantity(value, &(struct unit){"", 1}, 1);
    if (port < MIN_PORT_BASE || port > MAX_PORT_BASE)
        return av_fail(why, EINVAL, "use a port from %d to %d, since %d ports in a row are needed",
                       MIN_PORT_BASE, MAX_PORT_BASE, AV_SLOTS);
    settings->port_base = (uint16_t)port;
    return 0;
}

/* A process that has its file may since have given up the right to make one. */
static int parse_capture(const char *value, struct av_settings *settings, struct av_reason *why)
{
    const int error = copy_text(value, settings->capture_file, sizeof settings->capture_file, why);
    return error || av_capture_file_exists() ? error : av_capture_check_name(value, why);
}

static int parse_capture_snap(const char *value, struct av_settings *settings,
                              struct av_reason *why)
{
    const uint64_t bytes = strcmp(value, "all") == 0 ? MAX_SNAP_BYTES : read_bytes(value);
    if (bytes < MIN_SNAP_BYTES || bytes > MAX_SNAP_BYTES)
        return av_fail(why, EINVAL, "use all, or a whole number of bytes from %d to %dK",
                       MIN_SNAP_BYTES, MAX_SNAP_BYTES / KIB);
    settings->capture_snap_bytes = (uint32_t)bytes;
    return 0;
}

static int parse_capture_limit(const char *value, struct av_settings *settings,
                               struct av_reason *why)
{
    settings->capture_limit_bytes = strcmp(value, "none") == 0 ? UINT64_MAX : read_bytes(value);
    if (settings->capture_limit_bytes < KIB)
        return av_fail(why, EINVAL,
                       "use none, or a whole number of bytes from 1K, such as 500M; "
                       "from 4G on, with a unit");
    return 0;
}

static int parse_log(const char *value, struct av_settings *settings, struct av_reason *why)
{
    const int error = copy_text(value, settings->log, sizeof settings->log, why);
    return error ? error : av_log_setting_check(value, why);
}

static int parse_check(const char *value, struct av_settings *settings, struct av_reason *why)
{
    const int error = copy_text(value, settings->check, sizeof settings->check, why);
    return error ? error : av_check_setting_check(value, why);
}

static int parse_inject(const char *value, struct av_settings *settings, struct av_reason *why)
{
    if (strcmp(value, "off") == 0)
        value = "";
    const int error = copy_text(value, settings->inject, sizeof settings->inject, why);
    return error ? error : av_inject_check(value, why);
}

static int parse_key_file(const char *value, struct av_settings *settings, struct av_reason *why)
{
    const int error = copy_text(value, settings->key_file, sizeof settings->key_file, why);
    return error ? error : av_key_file_check(value, why);
}

/* The monitor reads its variables itself. */
#define CHECK_ONLY(name)                                                     \
    static int parse_##name(const char *value, struct av_settings *settings, \
                            struct av_reason *why)                           \
    {                                                                        \
        (void)settings;                                                      \
        return av_##name##_setting_check(value, why);                        \
    }
CHECK_ONLY(monitor)
CHECK_ONLY(report)
CHECK_ONLY(job)
CHECK_ONLY(wait)
CHECK_ONLY(cosched)

static const struct option {
    struct anyverbs_option about;
    value_parser *parse;
} options[] = {
    {{"backend", "ANYVERBS_BACKEND", "NAME", "auto", "how bytes travel", 0}, parse_backend},
    {{"interface", "ANYVERBS_INTERFACE", "IF", NULL,
      "the network interface (default: that of the default route)", 0},
     parse_interface},
    {{"ip-version", "ANYVERBS_IP_VERSION", "auto|4|6", "auto",
      "which of the interface's addresses to use", 0},
     parse_ip_version},
    {{"device-name", "ANYVERBS_DEVICE_NAME", "NAME", "anyverbs0", "the name that programs see", 0},
     parse_device_name},
    {{"hosts-file", "ANYVERBS_HOSTS_FILE", "FILE", NULL,
      "lines of \"LID address\", for hosts outside the subnet", ANYVERBS_OPTION_IS_PATH},
     parse_hosts_file},
    {{"progress", "ANYVERBS_PROGRESS", "auto|per-qp|shared", "auto",
      "whether each QP has its own send and receive threads", 0},
     parse_progress},
    {{"fragment-size", "ANYVERBS_FRAGMENT_SIZE", "BYTES", "auto",
      "the pieces of a long message, such as 5000 or 64K", 0},
     parse_fragment_size},
    {{"fragment-order", "ANYVERBS_FRAGMENT_ORDER", "auto|reverse|forward", "auto",
      "whether a long message travels last piece first", 0},
     parse_fragment_order},
    {{"single-copy", "ANYVERBS_SINGLE_COPY", "auto|off", "auto",
      "whether shm may copy straight between processes", 0},
     parse_single_copy},
    {{"patience", "ANYVERBS_PATIENCE", "TIME", "5s",
      "the least wait for a silent peer, such as 500ms or 2min", 0},
     parse_patience},
    {{"port-base", "ANYVERBS_PORT_BASE", "PORT", "21000",
      "the first port to use; the same on every host", 0},
     parse_port_base},
    {{"capture", "ANYVERBS_CAPTURE", "FILE", NULL,
      "write the traffic there, for Wireshark; %p is the process id", ANYVERBS_OPTION_IS_PATH},
     parse_capture},
    {{"capture-snap", "ANYVERBS_CAPTURE_SNAP", "BYTES", "all",
      "how much of each packet to keep; 128 holds every header", 0},
     parse_capture_snap},
    {{"capture-limit", "ANYVERBS_CAPTURE_LIMIT", "BYTES", "none",
      "the size at which a capture ends, such as 500M", 0},
     parse_capture_limit},
    {{"log", "ANYVERBS_LOG", "LEVEL[:FILE]", "cause",
      "what is explained: off, cause, error, info or debug", ANYVERBS_OPTION_ENDS_IN_PATH},
     parse_log},
    {{"check", "ANYVERBS_CHECK", "MODE", "off",
      "report mistakes that hardware lets through; =fail also fails the program",
      ANYVERBS_OPTION_MAY_STAND_ALONE},
     parse_check},
    {{"inject", "ANYVERBS_INJECT", "SPEC", NULL,
      "faults to cause, such as drop=2%,delay=1ms,seed=7", 0},
     parse_inject},
    {{"key-file", "ANYVERBS_KEY_FILE", "FILE", NULL,
      "a secret that peers must share; their traffic is then encrypted", ANYVERBS_OPTION_IS_PATH},
     parse_key_file},
    {{"monitor", AV_MONITOR_VARIABLE, "times|counts|off", "times",
      "what a process publishes for `anyverbs top`", 0},
     parse_monitor},
    {{"report", AV_REPORT_VARIABLE, "DIR", NULL,
      "leave each process's figures there, for `anyverbs report`", ANYVERBS_OPTION_IS_PATH},
     parse_report},
    {{"trace", AV_TRACE_VARIABLE, "DIR", NULL,
      "record computing and messages there, for `anyverbs graph` and `place`",
      ANYVERBS_OPTION_IS_PATH},
     parse_report},
    {{"job", AV_JOB_VARIABLE, "NAME", NULL,
      "the job's name in top and reports (default: that from mpirun or srun)", 0},
     parse_job},
    {{"wait", AV_WAIT_VARIABLE, "auto|spin|sleep", "auto",
      "whether a thread that polls in vain gives up its core", 0},
     parse_wait},
    {{"cosched", AV_COSCHED_VARIABLE, "MODE", "off",
      "raise a process's CPU weight while it communicates; on or off",
      ANYVERBS_OPTION_MAY_STAND_ALONE},
     parse_cosched},
};

const struct anyverbs_option *av_option_at(size_t index)
{
    return index < COUNT(options) ? &options[index].about : NULL;
}

int av_option_check(const char *name, const char *value, struct av_reason *why)
{
    for (size_t i = 0; i < COUNT(options); i++) {
        if (strcmp(name, options[i].about.name) != 0)
            continue;
        struct av_settings scratch;
        struct av_reason valid;
        if (value[0] == '\0')
            return av_fail(why, EINVAL, "--%s needs a value, and was given an empty one", name);
        if (options[i].parse(value, &scratch, &valid) < 0)
            return av_fail(why, EINVAL, "bad --%s '%.100s': %s", name, value, valid.text);
        return 0;
    }
    return av_fail(why, ENOENT, "unknown option --%.100s", name);
}

/* `name` is what follows the prefix. */
static int check_name(const char *name, size_t length, struct av_reason *why)
{
    /* No option: a job's keeper sets it. */
    const char *control = &AV_CONTROL_VARIABLE[strlen(VARIABLE_PREFIX)];
    if (strlen(control) == length && memcmp(control, name, length) == 0)
        return 0;
    struct av_guess guess = {.typed = name, .typed_length = length};
    for (size_t i = 0; i < COUNT(options); i++) {
        const char *known = options[i].about.variable + strlen(VARIABLE_PREFIX);
        if (strlen(known) == length && memcmp(known, name, length) == 0)
            return 0;
        av_guess_offer(&guess, known);
    }
    av_fail(why, EINVAL, "unknown variable " VARIABLE_PREFIX "%.*s; ", (int)length, name);
    if (guess.best)
        av_reason_append(why, "did you mean " VARIABLE_PREFIX "%s?", guess.best);
    else
        av_reason_append(why, "unset it, or see `anyverbs run --help` for the valid ones");
    return -EINVAL;
}

int av_settings_check_names(struct av_reason *why)
{
    for (char **entry = environ; entry && *entry; entry++) {
        if (strncmp(*entry, VARIABLE_PREFIX, strlen(VARIABLE_PREFIX)) != 0)
            continue;
        const char *name = *entry + strlen(VARIABLE_PREFIX);
        const int status = check_name(name, strcspn(name, "="), why);
        if (status < 0)
            return status;
    }
    return 0;
}

static void warn_once_of_unknown_names(void)
{
    static atomic_bool warned;
    struct av_reason why;
    if (av_settings_check_names(&why) < 0 && !atomic_exchange(&warned, true))
        av_warn("warning: %s", why.text);
}

int av_settings_read(struct av_settings *settings, struct av_reason *why)
{
    warn_once_of_unknown_names();

    struct av_settings result = {0};
    for (size_t i = 0; i < COUNT(options); i++) {
        const struct anyverbs_option *about = &options[i].about;
        /* A set-uid program that links us must not read files of its caller's choosing. */
        const char *value = secure_getenv(about->variable);
        if (!value || value[0] == '\0')
            value = about->default_value;
        struct av_reason valid;
        const int error = value ? options[i].parse(value, &result, &valid) : 0;
        if (av_is_shortage(-error))
            return av_fail(why, -error, "can't use %s='%.100s': %s", about->variable, value,
                           valid.text);
        if (error < 0)
            return av_fail(why, EINVAL, "bad %s='%.100s': %s", about->variable, value, valid.text);
    }
    if (av_monitor_settings_agree(why) != 0)
        return -EINVAL;
    if (result.inject[0] && strcmp(result.backend, "rdma") == 0)
        return av_fail(why, EINVAL, "--inject can't reach into an adapter; use another backend");
    if (av_settings_capture(&result)) {
        if (strcmp(result.backend, "rdma") == 0)
            return av_fail(why, EINVAL,
                           "--capture can't see an adapter's traffic; use another backend");
        /* A capture sees only what is in the stream, and must hold all that travels backwards. */
        result.avoids_single_copy = true;
        if (result.fragment_order == AV_ORDER_AUTO)
            result.fragment_order = AV_ORDER_FORWARD;
    }
    /* What is copied straight between processes would pass the faults by. */
    result.avoids_single_copy |= result.inject[0] != '\0';
    *settings = result;
    return 0;
}
