/* The fuzzer's bytes, read as a row of choices. Low bytes give what is valid, so that most inputs
 * get past sessions, keys and checksums. Past the end, every byte is 0. */
#ifndef TESTS_FUZZ_INPUT_H
#define TESTS_FUZZ_INPUT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define ONE_OF(array) ((array)[input_below(COUNT_OF(array))])

enum {
    INPUT_RARE_FROM = 0xf0,
    INPUT_MOST_BYTES = 4096,
};

void input_start(const uint8_t *bytes, size_t length);
bool input_has_more(void);

uint8_t input_byte(void);
void input_bytes(void *to, size_t length);
uint64_t input_number(unsigned bytes);
uint32_t input_below(size_t limit);
bool input_either(void);
bool input_rarely(void);

/* A neighbour of `usual`, a limit of some width, or any number. */
uint64_t input_instead_of(uint64_t usual);
/* Mostly `usual`. */
uint64_t input_near(uint64_t usual);

/* Changes a few bytes, or a whole number among them. */
void input_spoil(void *bytes, size_t length);
/* Rarely does that, or cuts them short. Returns the length. */
size_t input_garble(void *bytes, size_t length);

/* Appends a few of `words`, which NULL ends, or numbers, or any bytes. Returns the new length,
 * at which it puts a zero. */
size_t input_text(char *text, size_t length, size_t size, const char *const *words);

#endif
