#include "core/text.h"

#include "util/line.h"

#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

static unsigned digit_value(char digit)
{
    if (digit >= '0' && digit <= '9')
        return (unsigned)(digit - '0');
    if (digit >= 'a' && digit <= 'f')
        return (unsigned)(digit - 'a' + 10);
    if (digit >= 'A' && digit <= 'F')
        return (unsigned)(digit - 'A' + 10);
    return UINT8_MAX;
}

const char *av_read_number(const char *text, uint64_t *number)
{
    const uint64_t too_large = (uint64_t)UINT32_MAX + 1;
    const bool is_hex = text[0] == '0' && (text[1] == 'x' || text[1] == 'X');
    const unsigned base = is_hex ? 16 : 10;
    const char *next = is_hex ? text + 2 : text;
    if (digit_value(*next) >= base)
        return NULL;

    uint64_t value = 0;
    for (; digit_value(*next) < base; next++) {
        value = value * base + digit_value(*next);
        if (value > too_large)
            value = too_large;
    }
    *number = value;
    return next;
}

int av_find_word(const char *text, const char *const *words)
{
    for (int i = 0; text && words[i]; i++)
        if (strcmp(text, words[i]) == 0)
            return i;
    return -1;
}

void av_reason_append(struct av_reason *why, const char *format, ...)
{
    const size_t used = strlen(why->text);
    const size_t room = sizeof why->text - used;
    va_list arguments;
    va_start(arguments, format);
    const int wanted = vsnprintf(why->text + used, room, format, arguments);
    va_end(arguments);
    av_keep_on_one_line(why->text + used);
    if (wanted < 0 || (size_t)wanted >= room)
        memcpy(why->text + sizeof why->text - sizeof "...", "...", sizeof "...");
}

struct av_error_text av_error_format(int error)
{
    struct av_error_text result;
    char scratch[sizeof result.text];
    (void)snprintf(result.text, sizeof result.text, "%s",
                   strerror_r(error, scratch, sizeof scratch));
    return result;
}
