#include "place/dag/cost_lists.h"

#include "tool/arrays.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define SPACES " \t\n"
#define DIGITS "0123456789"
/* A token is a string of this and the list's number. A text that has it is left alone. */
#define TOKEN_MARK "\\u0000"

enum {
    SHORTEST_LIST = 24 /* in bytes; no token is longer */
};

/* The end of a number as JSON spells it, with no sign; or NULL. */
static const char *skip_number(const char *text)
{
    size_t digits = strspn(text, DIGITS);
    if (digits == 0 || (digits > 1 && *text == '0'))
        return NULL;
    text += digits;
    if (*text == '.') {
        digits = strspn(++text, DIGITS);
        text += digits;
    }
    if (digits > 0 && (*text == 'e' || *text == 'E')) {
        text += text[1] == '+' || text[1] == '-' ? 2 : 1;
        digits = strspn(text, DIGITS);
        text += digits;
    }
    return digits > 0 ? text : NULL;
}

/* Begins at the bracket. Returns the end, or NULL if the list is anything but costs. */
static const char *read_list(const char *text, struct cost_list *list)
{
    do {
        const char *number = text + 1 + strspn(text + 1, SPACES);
        text = skip_number(number);
        if (!text)
            return NULL;
        const double cost = strtod(number, NULL);
        if (cost > LARGEST_AMOUNT)
            return NULL;
        list->costs = grow(list->costs, list->count, sizeof *list->costs);
        list->costs[list->count++] = cost;
        text += strspn(text, SPACES);
    } while (*text == ',');
    return *text == ']' ? text + 1 : NULL;
}

/* The bracket of the next list under the key "cost", or NULL. */
static const char *find_list(const char *text)
{
    static const char key[] = "\"cost\"";
    for (; *text != '\0'; text++) {
        if (*text != '"' || strncmp(text, key, strlen(key)) != 0)
            continue;
        const char *colon = text + strlen(key) + strspn(text + strlen(key), SPACES);
        const char *value = *colon == ':' ? colon + 1 + strspn(colon + 1, SPACES) : "";
        if (*value == '[')
            return value;
    }
    return NULL;
}

char *lift_cost_lists(const char *text, struct cost_lists *lists)
{
    if (strstr(text, TOKEN_MARK))
        return NULL;
    char *lifted = allocate(strlen(text) + 1, 1);
    char *next = lifted;
    for (const char *list_start = text; (list_start = find_list(list_start));) {
        struct cost_list list = {0};
        const char *end = read_list(list_start, &list);
        if (!end || end - list_start < SHORTEST_LIST) {
            free(list.costs);
            continue;
        }
        next = mempcpy(next, text, (size_t)(list_start - text));
        next += snprintf(next, SHORTEST_LIST, "\"" TOKEN_MARK "%u\"", (unsigned)lists->count);
        lists->all = grow(lists->all, lists->count, sizeof *lists->all);
        lists->all[lists->count++] = list;
        text = list_start = end;
    }
    if (lists->count == 0) {
        free(lifted);
        return NULL;
    }
    memcpy(next, text, strlen(text) + 1);
    return lifted;
}

void cost_lists_free(struct cost_lists *lists)
{
    for (size_t i = 0; i < lists->count; i++)
        free(lists->all[i].costs);
    free(lists->all);
    *lists = (struct cost_lists){0};
}

bool is_cost_token(const json_t *value)
{
    return json_string_length(value) > 0 && json_string_value(value)[0] == '\0';
}

struct cost_list *cost_list_of(const struct cost_lists *lists, const json_t *value)
{
    return is_cost_token(value) ? &lists->all[strtoul(json_string_value(value) + 1, NULL, 10)]
                                : NULL;
}
