/* Numbers by name. */
#ifndef AV_PLACE_NAME_INDEX_H
#define AV_PLACE_NAME_INDEX_H

#include "tool/words.h"

#define NOT_INDEXED UINT32_MAX

/* Begins as zeroes. */
struct name_index {
    struct json_t *numbers;
};

void name_index_put(struct name_index *index, const char *name, uint32_t number);
uint32_t name_index_find(const struct name_index *index, const char *name);
void name_index_free(struct name_index *index);

/* "; did you mean 'NAME'?", or nothing. */
struct words name_index_guess(const struct name_index *index, const char *typed);
/* The same for a word that was found by other means, or NULL. */
struct words say_guess(const char *word);

#endif
