/* Sets of ranges of numbers, which may overlap. Single numbers make it a map. Every call takes
 * logarithmic time and allocates nothing. */
#ifndef AV_CHECK_RANGES_H
#define AV_CHECK_RANGES_H

#include <stdbool.h>
#include <stdint.h>

struct av_range {
    uint64_t first;
    uint64_t last;
    uint64_t serial; /* grows with each addition to any set; 0 while it is in none */
    uint64_t reach;  /* the greatest `last` from here down */
    struct av_range *sides[2];
};

struct av_ranges {
    struct av_range *root;
};

typedef bool av_range_filter(const struct av_range *range, const void *argument);

void av_ranges_add(struct av_ranges *set, struct av_range *range, uint64_t first, uint64_t last);
/* Does nothing if the range is in no set. */
void av_ranges_remove(struct av_ranges *set, struct av_range *range);

/* The lowest that overlaps first..last and passes the filter, which may be NULL. Of those that
 * start alike, the oldest. */
struct av_range *av_ranges_find(const struct av_ranges *set, uint64_t first, uint64_t last,
                                av_range_filter *filter, const void *argument);

static inline struct av_range *av_ranges_at(const struct av_ranges *set, uint64_t number)
{
    return av_ranges_find(set, number, number, 0, 0);
}

/* Needs no lock. */
uint64_t av_ranges_newest_serial(void);

static inline uint64_t av_stir(uint64_t value)
{
    value *= 0x9e3779b97f4a7c15U;
    return value ^ value >> 32;
}

#endif
