#include "base/basics.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>

struct timespec as_timespec(uint64_t duration)
{
    return (struct timespec){(time_t)(duration / SECOND), (long)(duration % SECOND)};
}

void sleep_for(uint64_t duration)
{
    struct timespec left = as_timespec(duration);
    while (nanosleep(&left, &left) < 0 && errno == EINTR)
        continue;
}

__attribute__((format(printf, 1, 0))) static void print_message(const char *format,
                                                                va_list arguments)
{
    char line[2 * REASON_SIZE];
    vsnprintf(line, sizeof line, format, arguments);
    /* It may quote the command line, which can hold line ends and a terminal's escapes. */
    for (char *next = line; *next; next++)
        if (iscntrl((unsigned char)*next))
            *next = '?';
    fflush(stdout);
    fprintf(stderr, "anyverbs: %s\n", line);
}

void die(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    print_message(format, arguments);
    va_end(arguments);
    exit(EXIT_OWN_ERROR);
}

void notify(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    print_message(format, arguments);
    va_end(arguments);
}

void format_into(char *text, size_t size, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, size, format, arguments);
    va_end(arguments);
}

bool explain(struct reason *why, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(why->text, sizeof why->text, format, arguments);
    va_end(arguments);
    return false;
}

void make_printable(char *text)
{
    char *end = text;
    for (char *next = text; *next; next++) {
        if (*next == '\n' || *next == '\t')
            *next = ' ';
        else if (*next < ' ' || *next > '~')
            *next = '?';
        if (*next != ' ')
            end = next + 1;
    }
    *end = '\0';
}

void *resize_array(void *array, size_t count, size_t size)
{
    void *resized = reallocarray(array, GREATER(count, 1), size);
    if (!resized)
        die("out of memory");
    return resized;
}

struct size_text format_size(uint64_t bytes)
{
    static const char *const suffixes[] = {"", "K", "M", "G"};
    size_t unit = 0;
    for (; bytes && bytes % KIB == 0 && unit + 1 < COUNT(suffixes); unit++)
        bytes /= KIB;
    struct size_text size;
    SET_TEXT(size.text, "%" PRIu64 "%s", bytes, suffixes[unit]);
    return size;
}
