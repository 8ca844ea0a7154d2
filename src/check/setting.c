#include "check/setting.h"

#include "core/text.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#define LEAVE_OUT "no-"

const char *av_mistake_name(enum av_mistake mistake)
{
    static const char *const names[AV_MISTAKES] = {
        [AV_CHANGED_SEND] = "changed-sends",
        [AV_FREED_MEMORY] = "freed-memory",
        [AV_OVERLAP] = "overlaps",
        [AV_SMALL_CQ] = "small-cqs",
        [AV_UNSIGNALLED] = "unsignalled",
        [AV_STALE_HANDLE] = "stale-handles",
        [AV_STALE_KEY] = "stale-keys",
        [AV_UNACKED_EVENT] = "events",
        [AV_LEAK] = "leaks",
    };
    return names[mistake];
}

static bool is_word(const char *text, size_t length, const char *word)
{
    return strlen(word) == length && strncmp(text, word, length) == 0;
}

static bool take_mode(const char *text, size_t length, struct av_check_setting *setting)
{
    if (is_word(text, length, "off") || is_word(text, length, "0"))
        setting->is_on = false;
    else if (is_word(text, length, "fail"))
        setting->fails = true;
    else
        return is_word(text, length, "on") || is_word(text, length, "1");
    return true;
}

static bool take_kind(const char *text, size_t length, struct av_check_setting *setting)
{
    const size_t prefix = strlen(LEAVE_OUT);
    if (strncmp(text, LEAVE_OUT, prefix) != 0)
        return false;
    for (enum av_mistake mistake = 0; mistake < AV_MISTAKES; mistake++) {
        if (is_word(text + prefix, length - prefix, av_mistake_name(mistake))) {
            setting->ignores[mistake] = true;
            return true;
        }
    }
    return false;
}

static int refuse_word(const char *text, size_t length, struct av_reason *why)
{
    av_fail(why, EINVAL, "'%.*s' is unknown; use off, on or fail, and after commas any of",
            (int)length, text);
    for (enum av_mistake mistake = 0; mistake < AV_MISTAKES; mistake++)
        av_reason_append(why, "%s " LEAVE_OUT "%s", mistake ? "," : "", av_mistake_name(mistake));
    return -EINVAL;
}

int av_check_setting_parse(const char *value, struct av_check_setting *setting,
                           struct av_reason *why)
{
    struct av_check_setting read = {.is_on = value && value[0] != '\0'};
    unsigned modes = 0;
    for (const char *word = read.is_on ? value : NULL; word;) {
        const size_t length = strcspn(word, ",");
        if (take_mode(word, length, &read))
            modes++;
        else if (!take_kind(word, length, &read))
            return refuse_word(word, length, why);
        word = word[length] == ',' ? word + length + 1 : NULL;
    }
    if (modes > 1)
        return av_fail(why, EINVAL, "give only one of off, on and fail");
    *setting = read;
    return 0;
}

int av_check_setting_check(const char *value, struct av_reason *why)
{
    static atomic_flag has_warned = ATOMIC_FLAG_INIT;
    struct av_check_setting setting = {0};
    const int error = av_check_setting_parse(value, &setting, why);
    if (error || !setting.is_on || anyverbs_checker_function)
        return error;
    const char *in_force = secure_getenv(AV_CHECK_VARIABLE);
    if (in_force && strcmp(in_force, value) == 0 && !atomic_flag_test_and_set(&has_warned))
        av_warn(AV_CHECK_VARIABLE " is set, but the checker is not loaded, so nothing is checked; "
                                  "start the program with `anyverbs run --check`, and link it "
                                  "with the shared libraries");
    return 0;
}
