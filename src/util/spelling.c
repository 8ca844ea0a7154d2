#include "util/spelling.h"

#include <stdbool.h>
#include <string.h>
#include <strings.h>

enum {
    LONGEST_WORD = 47,
    SHORTEST_ABBREVIATION = 3,
    LETTERS_PER_SLIP = 4,
    MOST_SLIPS = 3
};

/* Case, and the choice between a dash and an underscore, don't count as slips. */
static bool same_letter(char a, char b)
{
    const bool both_join_words = (a == '-' || a == '_') && (b == '-' || b == '_');
    return both_join_words || strncasecmp(&a, &b, 1) == 0;
}

static size_t least(size_t a, size_t b)
{
    return a < b ? a : b;
}

/* Counts insertions, deletions, changed letters and swapped neighbours. */
static size_t count_slips(const char *a, size_t a_length, const char *b, size_t b_length)
{
    unsigned char slips[LONGEST_WORD + 1][LONGEST_WORD + 1] = {{0}};
    for (size_t i = 0; i <= a_length; i++) {
        for (size_t j = 0; j <= b_length; j++) {
            size_t best = i + j;
            if (i > 0 && j > 0) {
                best = least(slips[i - 1][j], slips[i][j - 1]) + 1;
                best =
                    least(best, slips[i - 1][j - 1] + (same_letter(a[i - 1], b[j - 1]) ? 0U : 1U));
            }
            if (i > 1 && j > 1 && same_letter(a[i - 1], b[j - 2]) &&
                same_letter(a[i - 2], b[j - 1]))
                best = least(best, slips[i - 2][j - 2] + 1U);
            slips[i][j] = (unsigned char)best;
        }
    }
    return slips[a_length][b_length];
}

void av_guess_offer(struct av_guess *guess, const char *word)
{
    const size_t length = strlen(word);
    if (length > LONGEST_WORD || guess->typed_length > LONGEST_WORD)
        return;

    const size_t distance = count_slips(guess->typed, guess->typed_length, word, length);
    const size_t shorter = least(length, guess->typed_length);
    const bool starts_alike =
        shorter >= SHORTEST_ABBREVIATION && count_slips(guess->typed, shorter, word, shorter) == 0;
    const bool is_close = distance <= least(1 + length / LETTERS_PER_SLIP, MOST_SLIPS);
    if ((is_close || starts_alike) && (!guess->best || distance < guess->best_distance)) {
        guess->best = word;
        guess->best_distance = distance;
    }
}
