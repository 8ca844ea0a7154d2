#include "probe/names.h"

#include "probe/messages.h"
#include "tool/arrays.h"
#include "tool/ending.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define DIGITS "0123456789"

enum {
    MOST_DIGITS = 18
};

bool is_host_name(const char *name)
{
    static const char allowed[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ" DIGITS "._-:";
    const size_t length = strspn(name, allowed);
    return length > 0 && length < NAME_SIZE && name[length] == '\0' && name[0] != '-' &&
           strcmp(name, "link") != 0 && strcmp(name, "version") != 0;
}

static void append(struct names *names, const char *name)
{
    names->at = grow(names->at, names->count, sizeof *names->at);
    names->at[names->count++] = format_text("%s", name);
}

void names_add(struct names *names, const char *name)
{
    for (size_t i = names->count; i-- > 0;)
        if (strcmp(names->at[i], name) == 0)
            return;
    append(names, name);
}

void names_free(struct names *names)
{
    for (size_t i = 0; i < names->count; i++)
        free(names->at[i]);
    free(names->at);
    *names = (struct names){0};
}

/* Returns what follows the number, or NULL if there is none. */
static const char *read_digits(const char *text, unsigned long long *number)
{
    const size_t length = strspn(text, DIGITS);
    *number = strtoull(text, NULL, 10);
    return length > 0 && length <= MOST_DIGITS ? text + length : NULL;
}

/* Adds `stem` with each number of the ranges, which a ']' ends. */
static bool add_numbered(const char *stem, const char *ranges, size_t most, struct names *names)
{
    for (const char *next = ranges;; next++) {
        const int width = (int)strspn(next, DIGITS);
        unsigned long long first = 0;
        next = read_digits(next, &first);
        unsigned long long last = first;
        if (next && *next == '-')
            next = read_digits(next + 1, &last);
        if (!next || last < first || (*next != ',' && *next != ']'))
            return false;
        for (unsigned long long number = first; number <= last && names->count <= most; number++) {
            char name[NAME_SIZE];
            if (snprintf(name, sizeof name, "%s%0*llu", stem, width, number) >= NAME_SIZE)
                return false;
            append(names, name);
        }
        if (*next == ']')
            return true;
    }
}

/* Lengthens each name by the text up to a bracket or a comma, and by that bracket's numbers.
 * Returns what follows, or NULL for a mistake. */
static const char *lengthen(struct names *stems, const char *text, size_t most)
{
    const size_t length = strcspn(text, "[,");
    const char *rest = text + length;
    struct names longer = {0};
    bool is_sound = true;
    for (size_t i = 0; i < stems->count && is_sound; i++) {
        char *stem = format_text("%s%.*s", stems->at[i], (int)length, text);
        if (*rest == '[')
            is_sound = add_numbered(stem, rest + 1, most, &longer);
        else
            append(&longer, stem);
        free(stem);
    }
    names_free(stems);
    *stems = longer;
    return !is_sound ? NULL : *rest == '[' ? strchr(rest, ']') + 1 : rest;
}

bool expand_node_list(const char *list, size_t most, struct names *names)
{
    for (const char *next = list;; next++) {
        struct names stems = {0};
        append(&stems, "");
        while (next && *next != ',' && *next != '\0')
            next = lengthen(&stems, next, most);
        for (size_t i = 0; next && i < stems.count && names->count <= most; i++) {
            if (is_host_name(stems.at[i]))
                names_add(names, stems.at[i]);
            else
                next = NULL;
        }
        names_free(&stems);
        if (!next || *next == '\0' || names->count > most)
            return next != NULL;
    }
}
