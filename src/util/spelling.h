/* Finding the word that somebody meant to type. */
#ifndef AV_UTIL_SPELLING_H
#define AV_UTIL_SPELLING_H

#include <stddef.h>

/* Set `typed` and `typed_length`, offer every valid word, then read `best`. */
struct av_guess {
    const char *typed;
    size_t typed_length;
    const char *best; /* NULL while no word is close */
    size_t best_distance;
};

void av_guess_offer(struct av_guess *guess, const char *word);

#endif
