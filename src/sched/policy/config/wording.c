#include "inject/dice.h"
#include "sched/policy/config/parts.h"
#include "tool/words.h"
#include "util/spelling.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>

bool policy_complain(const struct complaint *complaint, size_t line, const char *format, ...)
{
    const int used =
        snprintf(complaint->why, POLICY_WHY_SIZE, "%.200s:%zu: ", complaint->origin, line);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(complaint->why + used, POLICY_WHY_SIZE - (size_t)used, format, arguments);
    va_end(arguments);
    make_printable(complaint->why);
    return false;
}

struct words policy_hint(const struct av_guess *guess)
{
    return guess->best ? say("; did you mean '%s'?", guess->best) : (struct words){""};
}

static int plain_letter(char letter)
{
    return letter == '_' ? '-' : tolower((unsigned char)letter);
}

bool is_same_word(const char *a, const char *b)
{
    for (; plain_letter(*a) == plain_letter(*b); a++, b++)
        if (*a == '\0')
            return true;
    return false;
}

const char *layer_name(enum anyverbs_layer layer)
{
    return layer == ANYVERBS_PROBE ? "probe" : layer == ANYVERBS_ANALYZER ? "analyzer" : "manager";
}

uint64_t hash_text(const char *text)
{
    uint64_t hash = 0;
    for (; *text != '\0'; text++)
        hash = av_scramble(hash ^ (uint8_t)*text);
    return hash;
}
