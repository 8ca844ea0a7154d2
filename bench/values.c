#include "values.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

void refuse_value(struct argument argument, const char *format, ...)
{
    char advice[REASON_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(advice, sizeof advice, format, arguments);
    va_end(arguments);
    make_printable(argument.value);
    die("bad --%s '%.100s': %s", argument.option, argument.value, advice);
}

/* Returns what follows the digits, or NULL. */
static const char *read_digits(const char *text, uint64_t *number)
{
    char *end;
    *number = strtoull(text, &end, 10);
    return isdigit((unsigned char)text[0]) && *number <= UINT32_MAX ? end : NULL;
}

uint32_t parse_count(struct argument argument, uint32_t least, uint32_t most)
{
    uint64_t count;
    const char *rest = read_digits(argument.value, &count);
    if (!rest || rest[0] || count < least || count > most)
        refuse_value(argument, "use a whole number from %u to %u", least, most);
    return (uint32_t)count;
}

uint32_t parse_bytes(struct argument argument, uint32_t least, uint32_t most)
{
    static const struct {
        const char *suffix;
        uint64_t bytes;
    } units[] = {{"", 1}, {"K", KIB}, {"KiB", KIB}, {"M", MIB}, {"MiB", MIB}};
    uint64_t count;
    const char *suffix = read_digits(argument.value, &count);
    for (size_t i = 0; suffix && i < COUNT(units); i++) {
        const uint64_t bytes = count * units[i].bytes;
        if (strcasecmp(suffix, units[i].suffix) == 0 && bytes >= least && bytes <= most)
            return (uint32_t)bytes;
    }
    refuse_value(argument, "use a whole number of bytes from %s to %s, such as 50000 or 64K",
                 format_size(least).text, format_size(most).text);
}

double parse_percent(struct argument argument, double most)
{
    char *end;
    const double percent = strtod(argument.value, &end);
    if (end == argument.value || *end || !(percent >= 0 && percent <= most))
        refuse_value(argument, "use a number from 0 to %g", most);
    return percent;
}

bool next_item(struct argument *list, struct argument *item)
{
    *item = (struct argument){list->option, strsep(&list->value, ",")};
    return item->value != NULL;
}

size_t parse_word(struct argument argument, const char *const *words)
{
    char choices[REASON_SIZE] = "";
    for (size_t i = 0; words[i]; i++) {
        if (strcasecmp(argument.value, words[i]) == 0)
            return i;
        const size_t used = strlen(choices);
        const char *joint = words[i + 1] ? ", " : " or ";
        format_into(choices + used, sizeof choices - used, "%s%s", i ? joint : "", words[i]);
    }
    refuse_value(argument, "use %s", choices);
}

uint32_t parse_set(struct argument list, const char *const *words)
{
    uint32_t set = 0;
    for (struct argument item; next_item(&list, &item);)
        set |= 1U << parse_word(item, words);
    return set;
}
