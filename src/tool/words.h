/* Figures and names, as people read them. */
#ifndef AV_TOOL_WORDS_H
#define AV_TOOL_WORDS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* What stands for a figure that is unknown or undefined. */
#define NO_FIGURE "-"

struct words {
    char text[80];
};

__attribute__((format(printf, 1, 2))) struct words say(const char *format, ...);

/* These take NAN for no figure. */
struct words say_time(double nanoseconds);
struct words say_bytes(double bytes);
struct words say_ratio(double ratio);
struct words say_percent(double ratio);

struct words say_number(uint64_t number);
/* "1 rank", "2 ranks". */
struct words say_count(uint64_t count, const char *one, const char *many);
/* In local time. */
struct words say_date(uint64_t nanoseconds);

/* Puts '?' for each byte that is no part of a character. */
void mend_utf8(char *text);
/* Takes one whole character. */
uint32_t decode_utf8(const char *text, size_t length);
/* What a terminal would obey, and what turns the direction of the text around it. */
bool is_control(uint32_t code);
/* Mends the text, and puts '?' for each of those. */
void make_printable(char *text);
/* The columns that printable text takes. */
size_t text_width(const char *text);

/* Prints "anyverbs: ..." as one line on stderr. */
__attribute__((format(printf, 1, 2))) void remark(const char *format, ...);

#endif
