#include "tool/words.h"

#include "core/timer.h"
#include "tool/arrays.h"
#include "util/utf8.h"

#include <inttypes.h>
#include <limits.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <wchar.h>

struct words say(const char *format, ...)
{
    struct words words;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(words.text, sizeof words.text, format, arguments);
    va_end(arguments);
    return words;
}

/* With at least three digits, but none after the point in the first unit. */
static struct words say_scaled(double value, double step, const char *const *units, size_t count)
{
    if (isnan(value))
        return say(NO_FIGURE);
    size_t unit = 0;
    for (; unit + 1 < count && value >= step - 0.5; unit++)
        value /= step;
    const int decimals = unit == 0 || value >= 99.95 ? 0 : value >= 9.995 ? 1 : 2;
    return say("%.*f %s", decimals, value, units[unit]);
}

struct words say_time(double nanoseconds)
{
    static const char *const units[] = {"ns", "us", "ms", "s"};
    return nanoseconds == 0 ? say("0 s") : say_scaled(nanoseconds, 1000, units, COUNT(units));
}

struct words say_bytes(double bytes)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    return say_scaled(bytes, 1024, units, COUNT(units));
}

struct words say_ratio(double ratio)
{
    return isnan(ratio) ? say(NO_FIGURE) : say("%.3f", ratio);
}

struct words say_percent(double ratio)
{
    return isnan(ratio) ? say(NO_FIGURE) : say("%.0f%%", 100 * ratio);
}

struct words say_number(uint64_t number)
{
    return say("%" PRIu64, number);
}

struct words say_count(uint64_t count, const char *one, const char *many)
{
    return say("%" PRIu64 " %s", count, count == 1 ? one : many);
}

struct words say_date(uint64_t nanoseconds)
{
    const time_t seconds = (time_t)(nanoseconds / AV_SECOND);
    struct tm parts;
    struct words words;
    if (!localtime_r(&seconds, &parts) ||
        strftime(words.text, sizeof words.text, "%Y-%m-%d %H:%M:%S %Z", &parts) == 0)
        return say(NO_FIGURE);
    return words;
}

void mend_utf8(char *text)
{
    while (*text != '\0') {
        if (av_utf8_length(text) == 0)
            *text = '?';
        text += av_utf8_length(text);
    }
}

uint32_t decode_utf8(const char *text, size_t length)
{
    uint32_t code = (uint8_t)text[0] & (length == 1 ? 0x7fU : 0x7fU >> length);
    for (size_t i = 1; i < length; i++)
        code = code << 6 | ((uint8_t)text[i] & 0x3fU);
    return code;
}

bool is_control(uint32_t code)
{
    return code < ' ' || (code >= 0x7f && code < 0xa0) || (code >= 0x2028 && code <= 0x202e) ||
           (code >= 0x2066 && code <= 0x2069);
}

void make_printable(char *text)
{
    mend_utf8(text);
    char *kept = text;
    while (*text != '\0') {
        const size_t length = av_utf8_length(text);
        if (is_control(decode_utf8(text, length))) {
            *kept++ = '?';
        } else {
            memmove(kept, text, length);
            kept += length;
        }
        text += length;
    }
    *kept = '\0';
}

size_t text_width(const char *text)
{
    size_t width = 0;
    while (*text != '\0') {
        const size_t length = av_utf8_length(text);
        const int columns = length > 1 ? wcwidth((wchar_t)decode_utf8(text, length)) : 1;
        width += columns < 0 ? 1 : (size_t)columns;
        text += length > 0 ? length : 1;
    }
    return width;
}

void remark(const char *format, ...)
{
    char line[2 * PATH_MAX];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    make_printable(line);
    fprintf(stderr, "anyverbs: %s\n", line);
}
