/* The values of options. Each call dies on a bad one, and says what is allowed. */
#ifndef BENCH_VALUES_H
#define BENCH_VALUES_H

#include "base/basics.h"

struct argument {
    const char *option; /* without its dashes */
    char *value;
};

PRINTF_LIKE(2) noreturn void refuse_value(struct argument argument, const char *format, ...);

uint32_t parse_count(struct argument argument, uint32_t least, uint32_t most);
/* With an optional K or M. */
uint32_t parse_bytes(struct argument argument, uint32_t least, uint32_t most);
double parse_percent(struct argument argument, double most);

/* Takes the first item off a list. False after the last. */
bool next_item(struct argument *list, struct argument *item);

/* Returns the value's place among the words, in any case of letters. NULL ends them. */
size_t parse_word(struct argument argument, const char *const *words);
/* Returns the set of the places of a list's items. */
uint32_t parse_set(struct argument list, const char *const *words);

#endif
