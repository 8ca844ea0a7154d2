#include "inject/values.h"

#include <errno.h>
#include <string.h>
#include <strings.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))
#define LONGEST_DELAY (10 * AV_SECOND)
#define LATEST_MOMENT (24 * 3600 * AV_SECOND)
#define KILO UINT64_C(1000)
#define MEGA (KILO * KILO)
#define GIGA (KILO * MEGA)
#define LOWEST_RATE (100 * KILO)
#define HIGHEST_RATE (1000 * GIGA)

struct unit {
    const char *name;
    uint64_t factor;
};

static bool is_digit(char letter)
{
    return letter >= '0' && letter <= '9';
}

/* Returns what follows the digits; NULL if there are none, or too many. */
static const char *read_whole(const char *text, uint64_t *number)
{
    if (!is_digit(*text))
        return NULL;
    for (*number = 0; is_digit(*text); text++) {
        if (__builtin_mul_overflow(*number, 10, number) ||
            __builtin_add_overflow(*number, *text - '0', number))
            return NULL;
    }
    return text;
}

/* The same for a number that may have a point. strtod would go by the program's locale. */
static const char *read_decimal(const char *text, double *number)
{
    uint64_t whole = 0;
    if (text[0] != '.' || !is_digit(text[1]))
        text = read_whole(text, &whole);
    *number = (double)whole;
    if (!text || *text != '.')
        return text;
    double weight = 1;
    for (text++; is_digit(*text); text++) {
        weight /= 10;
        *number += weight * (*text - '0');
    }
    return text;
}

static const char *skip_spaces(const char *text)
{
    return text + strspn(text, " ");
}

/* False if it is beyond `most`, or would be rounded away. */
static bool scale(double number, uint64_t factor, uint64_t most, uint64_t *result)
{
    const double exact = number * (double)factor;
    if (exact > (double)most || (exact > 0 && exact < 0.5))
        return false;
    *result = (uint64_t)(exact + 0.5);
    return true;
}

/* The unit is the `length` letters there. */
static uint64_t time_unit(const char *name, size_t length)
{
    static const struct unit units[] = {
        {"ns", 1},        {"us", AV_MICROSECOND},  {"µs", AV_MICROSECOND},  {"ms", AV_MILLISECOND},
        {"s", AV_SECOND}, {"min", 60 * AV_SECOND}, {"h", 3600 * AV_SECOND},
    };
    for (size_t i = 0; i < COUNT(units); i++)
        if (strlen(units[i].name) == length && strncasecmp(name, units[i].name, length) == 0)
            return units[i].factor;
    return 0;
}

/* It ends at a '-' or with the text; returns that place, or NULL. Only 0 needs no unit. */
static const char *read_time(const char *text, av_time most, av_time *time)
{
    double number;
    const char *unit = read_decimal(text, &number);
    if (!unit)
        return NULL;
    unit = skip_spaces(unit);
    const size_t length = strcspn(unit, "-");
    const uint64_t factor = number == 0 && length == 0 ? 1 : time_unit(unit, length);
    return factor && scale(number, factor, most, time) ? unit + length : NULL;
}

/* A bare 0.5 could be half of all, or half a percent. */
int av_read_chance(const char *text, av_chance *chance, struct av_reason *why)
{
    double number;
    uint64_t scaled;
    const char *sign = read_decimal(text, &number);
    if (!sign || (strcmp(skip_spaces(sign), "%") != 0 && (*sign || number != 0)) ||
        !scale(number, AV_PERCENT, AV_CERTAIN, &scaled))
        return av_fail(why, EINVAL,
                       "use a percentage up to 100%%, with its sign, such as 2%% or 0.1%%");
    *chance = (av_chance)scaled;
    return 0;
}

int av_read_delay(const char *text, av_time *least, av_time *most, struct av_reason *why)
{
    const char *rest = read_time(text, LONGEST_DELAY, least);
    *most = *least;
    if (rest && *rest == '-')
        rest = read_time(rest + 1, LONGEST_DELAY, most);
    if (!rest || *rest || *most < *least)
        return av_fail(why, EINVAL,
                       "use a time up to 10s with its unit (us, ms or s), such as 500us, "
                       "or a range such as 1ms-5ms");
    return 0;
}

/* Returns bits, or 0. Only a capital B means bytes. */
static uint64_t rate_unit(const char *name)
{
    static const struct unit prefixes[] = {{"ki", 1U << 10}, {"mi", 1U << 20}, {"gi", 1U << 30},
                                           {"k", KILO},      {"m", MEGA},      {"g", GIGA}};
    static const char *const bits[] = {"", "b", "b/s", "bit", "bits", "bit/s", "bps"};
    uint64_t factor = 1;
    for (size_t i = 0; i < COUNT(prefixes) && factor == 1; i++) {
        if (strncasecmp(name, prefixes[i].name, strlen(prefixes[i].name)) == 0) {
            factor = prefixes[i].factor;
            name += strlen(prefixes[i].name);
        }
    }
    if (strcmp(name, "B") == 0 || strcmp(name, "B/s") == 0 || strcmp(name, "Bps") == 0)
        return 8 * factor;
    for (size_t i = 0; i < COUNT(bits); i++)
        if (strcasecmp(name, bits[i]) == 0)
            return factor;
    return 0;
}

int av_read_rate(const char *text, uint64_t *bits_per_second, struct av_reason *why)
{
    double number;
    const char *unit = read_decimal(text, &number);
    const uint64_t factor = unit ? rate_unit(skip_spaces(unit)) : 0;
    if (!factor || !scale(number, factor, HIGHEST_RATE, bits_per_second) ||
        *bits_per_second < LOWEST_RATE)
        return av_fail(why, EINVAL,
                       "use a rate from 100kbit to 1000Gbit, such as 100Mbit or 10MB/s");
    return 0;
}

int av_read_seed(const char *text, uint64_t *seed, struct av_reason *why)
{
    const char *rest = read_whole(text, seed);
    return rest && !*rest ? 0 : av_fail(why, EINVAL, "use a whole decimal number below 2^64");
}

int av_read_selection(const char *text, struct av_selection *selection, struct av_reason *why)
{
    *selection = (struct av_selection){.first = 1, .last = UINT64_MAX, .chance = AV_CERTAIN};
    if (strchr(text, '%'))
        return av_read_chance(text, &selection->chance, why);
    const char *rest = read_whole(text, &selection->first);
    if (rest && *rest == '-')
        rest = read_whole(rest + 1, &selection->last);
    else if (rest && *rest == '+')
        rest++;
    else
        selection->last = selection->first;
    if (!rest || *rest || selection->first == 0 || selection->last < selection->first)
        return av_fail(why, EINVAL,
                       "say which, counting from 1: 5 is the fifth, 5-8 a range, 5+ all from the "
                       "fifth on, and 2%% a share");
    return 0;
}

int av_read_moment(const char *text, struct av_moment *moment, struct av_reason *why)
{
    *moment = (struct av_moment){.kind = AV_AFTER_TIME};
    if (strcasecmp(text, "now") == 0)
        return 0;
    const char *rest = read_whole(text, &moment->value);
    if (rest && !*rest && moment->value > 0)
        moment->kind = AV_AT_REQUEST;
    else
        rest = read_time(text, LATEST_MOMENT, &moment->value);
    if (!rest || *rest)
        return av_fail(why, EINVAL,
                       "use now, a time up to 24h with its unit, such as 500ms or 2s, "
                       "or the number of a request");
    return 0;
}
