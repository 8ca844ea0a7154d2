/* The clock, messages to the user, and small helpers. */
#ifndef BENCH_BASE_BASICS_H
#define BENCH_BASE_BASICS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdnoreturn.h>
#include <time.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))
#define LESSER(a, b) ((a) < (b) ? (a) : (b))
#define GREATER(a, b) ((a) > (b) ? (a) : (b))
#define PRINTF_LIKE(position) __attribute__((format(printf, position, (position) + 1)))
/* Formats into an array, and cuts what doesn't fit. */
#define SET_TEXT(array, ...) format_into(array, sizeof(array), __VA_ARGS__)

#define MICROSECOND UINT64_C(1000)
#define MILLISECOND (1000 * MICROSECOND)
#define SECOND (1000 * MILLISECOND)

enum {
    KIB = 1024,
    MIB = KIB * KIB,
    GIB = KIB * MIB,
    REASON_SIZE = 600,
    EXIT_OWN_ERROR = 125, /* as for the other commands of anyverbs */
};

struct reason {
    char text[REASON_SIZE];
};

struct size_text {
    char text[24];
};

static inline uint64_t read_clock(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return (uint64_t)time.tv_sec * SECOND + (uint64_t)time.tv_nsec;
}

static inline uint64_t now(void)
{
    return read_clock(CLOCK_MONOTONIC);
}

static inline double in_units(uint64_t amount, uint64_t unit)
{
    return (double)amount / (double)unit;
}

struct timespec as_timespec(uint64_t duration);
void sleep_for(uint64_t duration);

PRINTF_LIKE(1) noreturn void die(const char *format, ...);
PRINTF_LIKE(1) void notify(const char *format, ...);
PRINTF_LIKE(3) void format_into(char *text, size_t size, const char *format, ...);
/* Returns false, for `return explain(...)`. */
PRINTF_LIKE(2) bool explain(struct reason *why, const char *format, ...);
/* Makes text from another program or host safe for a terminal, as one line. */
void make_printable(char *text);

/* As realloc, but dies if there is no memory. */
__attribute__((returns_nonnull)) void *resize_array(void *array, size_t count, size_t size);

/* "0", "1000", "4K" or "1M". */
struct size_text format_size(uint64_t bytes);

#endif
