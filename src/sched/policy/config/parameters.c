/* A part's settings, as the numbers that its component asks for. */
#include "sched/policy/config/parts.h"
#include "tool/arrays.h"
#include "tool/words.h"
#include "util/spelling.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

static const struct suffix {
    enum anyverbs_unit unit;
    const char *text;
    double factor;
} suffixes[] = {
    {ANYVERBS_SECONDS, "ns", 1e-9},
    {ANYVERBS_SECONDS, "us", 1e-6},
    {ANYVERBS_SECONDS, "\xc2\xb5s", 1e-6},
    {ANYVERBS_SECONDS, "ms", 1e-3},
    {ANYVERBS_SECONDS, "s", 1},
    {ANYVERBS_SECONDS, "sec", 1},
    {ANYVERBS_SECONDS, "seconds", 1},
    {ANYVERBS_SECONDS, "m", 60},
    {ANYVERBS_SECONDS, "min", 60},
    {ANYVERBS_SECONDS, "minutes", 60},
    {ANYVERBS_SECONDS, "h", 3600},
    {ANYVERBS_BYTES, "B", 1},
    {ANYVERBS_BYTES, "kB", 1e3},
    {ANYVERBS_BYTES, "MB", 1e6},
    {ANYVERBS_BYTES, "GB", 1e9},
    {ANYVERBS_BYTES, "K", 0x1p10},
    {ANYVERBS_BYTES, "M", 0x1p20},
    {ANYVERBS_BYTES, "G", 0x1p30},
    {ANYVERBS_BYTES, "KiB", 0x1p10},
    {ANYVERBS_BYTES, "MiB", 0x1p20},
    {ANYVERBS_BYTES, "GiB", 0x1p30},
    {ANYVERBS_SHARE, "%", 0.01},
};

static const char *const examples[] = {
    [ANYVERBS_NUMBER] = "a number such as 1.5",
    [ANYVERBS_SECONDS] = "a time such as 500ms or 2s",
    [ANYVERBS_BYTES] = "a size such as 64MiB",
    [ANYVERBS_SHARE] = "a share such as 25%",
};

/* NAN if it is none. */
static double read_value(const char *text, enum anyverbs_unit unit)
{
    char *end;
    const double number = strtod(text, &end);
    if (end == text || !isfinite(number))
        return NAN;
    while (isspace((unsigned char)*end))
        end++;
    for (size_t i = 0; i < COUNT(suffixes); i++)
        if (suffixes[i].unit == unit && is_same_word(end, suffixes[i].text))
            return number * suffixes[i].factor;
    return *end == '\0' ? number : NAN;
}

static struct words say_value(double value, enum anyverbs_unit unit)
{
    if (unit == ANYVERBS_BYTES)
        return say_bytes(value);
    return unit == ANYVERBS_SHARE ? say_percent(value)
                                  : say("%g%s", value, unit == ANYVERBS_SECONDS ? "s" : "");
}

static bool set_parameter(const struct anyverbs_parameter *parameter,
                          const struct policy_setting *setting, double *value,
                          const struct complaint *complaint)
{
    *value = read_value(setting->value, parameter->unit);
    if (isnan(*value))
        return policy_complain(complaint, setting->line, "'%s' takes %s, not '%.80s'%s",
                               parameter->name, examples[parameter->unit], setting->value,
                               strchr(setting->value, ',') ? "; write numbers with no comma" : "");
    if (*value < parameter->least || *value > parameter->most)
        return policy_complain(complaint, setting->line, "'%s' goes from %s to %s, not '%.80s'",
                               parameter->name, say_value(parameter->least, parameter->unit).text,
                               say_value(parameter->most, parameter->unit).text, setting->value);
    return true;
}

static bool apply(struct part *part, const struct policy_setting *setting,
                  const struct complaint *complaint)
{
    const struct anyverbs_parameter *parameters = part->component->parameters;
    struct av_guess guess = {.typed = setting->key, .typed_length = strlen(setting->key)};
    for (size_t i = 0; parameters && parameters[i].name; i++) {
        if (is_same_word(parameters[i].name, setting->key))
            return set_parameter(&parameters[i], setting, &part->parameters[i], complaint);
        av_guess_offer(&guess, parameters[i].name);
    }
    av_guess_offer(&guess, "from");
    av_guess_offer(&guess, "library");
    av_guess_offer(&guess, "use");
    return policy_complain(complaint, setting->line, "'%s' has no parameter '%.80s'%s",
                           part->component->name, setting->key, policy_hint(&guess).text);
}

bool part_read_parameters(struct part *part, const struct complaint *complaint)
{
    const struct anyverbs_parameter *parameters = part->component->parameters;
    for (size_t i = 0; parameters && parameters[i].name; i++) {
        if (i == MOST_PARAMETERS || (size_t)parameters[i].unit >= COUNT(examples))
            return policy_complain(complaint, part->line,
                                   "'%s' has more than %d parameters, or one with no known unit",
                                   part->component->name, MOST_PARAMETERS);
        part->parameters[i] = parameters[i].usual;
    }
    for (size_t i = 0; i < part->setting_count; i++)
        if (!apply(part, &part->settings[i], complaint))
            return false;
    return true;
}
