#include "place/name_index.h"

#include "tool/ending.h"
#include "util/spelling.h"

#include <jansson.h>
#include <string.h>

void name_index_put(struct name_index *index, const char *name, uint32_t number)
{
    if (!index->numbers)
        index->numbers = json_object();
    if (json_object_set_new_nocheck(index->numbers, name, json_integer(number)) < 0)
        die(EXIT_OWN_ERROR, "out of memory");
}

uint32_t name_index_find(const struct name_index *index, const char *name)
{
    const json_t *number = json_object_get(index->numbers, name);
    return number ? (uint32_t)json_integer_value(number) : NOT_INDEXED;
}

void name_index_free(struct name_index *index)
{
    json_decref(index->numbers);
    index->numbers = NULL;
}

struct words name_index_guess(const struct name_index *index, const char *typed)
{
    struct av_guess guess = {.typed = typed, .typed_length = strlen(typed)};
    for (void *entry = json_object_iter(index->numbers); entry;
         entry = json_object_iter_next(index->numbers, entry))
        av_guess_offer(&guess, json_object_iter_key(entry));
    return say_guess(guess.best);
}

struct words say_guess(const char *word)
{
    return word ? say("; did you mean '%s'?", word) : (struct words){""};
}
